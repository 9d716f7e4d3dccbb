"""From the ratings of past jobs to the predictions that `osa.Freelancing` takes."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from osa.data.arrays import Floats, Positions
from osa.data.errors import InputError
from osa.data.forms import Factors
from osa.data.ids import Ids
from osa.data.pairs import FactorPairs
from osa.learning.factorisation import least_squares
from osa.learning.orders import numbers, require_columns


class Predictions(NamedTuple):
    """The first two arguments of `osa.Freelancing`."""

    rating: Factors
    employer_rating: pd.Series


def predict_ratings(
    history: pd.DataFrame, employer: Any, *, rank: int = 20, reg: float = 10, seed: int = 0
) -> Predictions:
    """Predict how each freelancer would rate each open job, and how its employer would.

    `history` has a row for each past job: the `user` who did it, its `employer`, that user's
    `rating` and the `employer_rating`, either of which may be missing. `employer` maps each open
    job to its employer, as a Series or a dict. An open job has no ratings of its own, so it takes
    its employer's factors, and those of an average employer if its own has no history.
    """
    require_columns(history, "history", ["user", "employer", "rating", "employer_rating"])
    if not isinstance(employer, pd.Series | dict):
        raise InputError("employer must be a Series or a dict from each open job to its employer")
    employer = pd.Series(employer)
    users, user = Ids.from_column("user", history["user"], "history")
    employers, posted_by = Ids.from_column("employer", history["employer"], "history")
    posting = employers.find(employer)

    def fitted(column: str, rater: Positions, raters: int) -> FactorPairs:
        rating = numbers(history, "history", column)
        given = ~np.isnan(rating)
        if not given.any() or np.isinf(rating).any():
            raise InputError(f"history needs some ratings in {column!r}, and all of them finite")
        shape = raters, len(employers)
        return least_squares(rater[given], posted_by[given], rating[given], shape, rank, reg, seed)

    def by_job(factors: Floats) -> Floats:
        return np.vstack([factors, factors.mean(axis=0)])[posting]

    rating = fitted("rating", user, len(users))
    # The employer's rating does not depend on who is hired, so all freelancers count as one.
    verdict = fitted("employer_rating", np.zeros_like(user), 1)
    return Predictions(
        Factors(
            pd.DataFrame(rating.user_factors, users.index),
            pd.DataFrame(by_job(rating.item_factors), employer.index),
        ),
        pd.Series(by_job(verdict.item_factors) @ verdict.user_factors[0], employer.index),
    )
