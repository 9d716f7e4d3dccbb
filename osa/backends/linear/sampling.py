"""A sample of the items, whose optimum prices the users roughly at a fraction of the cost."""

from typing import NamedTuple

import numpy as np

from osa.data.arrays import Floats, Positions
from osa.problems.market import Limits

_THINNING = 5
_FEWEST = 4096


class Sample(NamedTuple):
    """Some items with their limits, and the users' limits cut in proportion."""

    positions: Positions
    users: Limits
    items: Limits


def sample_of(users: Limits, items: Limits) -> Sample | None:
    """None if the market is small, or if a sample would leave too few items for each user."""
    m, n = len(users.capacity), len(items.capacity)
    if n < max(4 * m, _FEWEST):
        return None
    count = max(n // _THINNING, 3 * m // 2)
    positions = np.sort(np.random.default_rng(0).choice(n, count, replace=False))
    total = items.capacity.sum()
    share = items.capacity[positions].sum() / total if 0 < total < np.inf else count / n
    part = users.times(share)
    if (items.capacity == np.floor(items.capacity)).all() and (items.capacity > 0).any():
        # Whole limits keep items from being split, which makes a phase several times as quick.
        capacity = _rounded(np.minimum(part.capacity, items.capacity[positions].sum() + 1))
        capacity = np.maximum(capacity, users.capacity > 0)
        part = Limits(np.minimum(np.floor(part.minimum), capacity), capacity)
    return Sample(positions, part, items.take(positions))


def _rounded(amounts: Floats) -> Floats:
    """Whole numbers, each within 1 of its amount, whose total is no smaller."""
    finite = amounts < np.inf
    totals = np.ceil(np.cumsum(np.where(finite, amounts, 0)))
    return np.where(finite, np.diff(totals, prepend=0), np.inf)
