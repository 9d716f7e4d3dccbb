"""The list of a user who was not in the problem."""

from typing import Any

import numpy as np
import pandas as pd

from osa.data.arrays import Floats, Mask, Positions
from osa.data.errors import InputError
from osa.data.pairs import FactorPairs


def listed(ids: Any, role: str) -> Any:
    """No id, one id, any collection of them, or a table with the column `role`, as a sequence."""
    if ids is None:
        return []
    if isinstance(ids, pd.DataFrame):
        if role not in ids.columns:
            raise InputError(f"give a list of ids, or a DataFrame with the column {role!r}")
        return ids[role]
    if isinstance(ids, np.ndarray | pd.Series | pd.Index):
        return ids
    return list(ids) if pd.api.types.is_list_like(ids) else [ids]


def newcomer(problem: Any, purchases: Any) -> Floats:
    """The factors of someone who has bought these items."""
    values = problem.shop.coefficients if problem.family != "linear" else None
    if not isinstance(values, FactorPairs):
        raise InputError(
            "only a PER, PIP or TSM problem whose utility is factors can serve a new user; "
            "osa.fit makes such a utility"
        )
    if problem.fold_in is not None:
        return problem.fold_in.factors(purchases)
    if len(purchases):
        raise InputError(
            "this utility does not say how purchases bear on a user's factors; use the utility "
            "of osa.fit, or give no purchases for the list of a typical user"
        )
    return values.user_factors.mean(axis=0)


def best_items(bid: Floats, lots: Floats, shown: Mask, k: int) -> Positions:
    """The best `k` items among those `shown`: by lots, then by bid, then by position."""
    items = np.flatnonzero(shown)
    if k < len(items):
        score = np.where(lots > 0, lots, np.minimum(bid, 0))[items]
        items = items[score >= np.partition(score, -k)[-k]]
    return items[np.lexsort((-bid[items], -lots[items]))[:k]]
