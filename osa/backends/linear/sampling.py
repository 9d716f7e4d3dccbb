"""Smaller markets, whose optima price the users roughly at a fraction of the cost."""

from typing import NamedTuple

import numpy as np

from osa.data.arrays import Floats, Positions
from osa.problems.market import Limits, Market

_THINNING = 5
_FEWEST = 4096
_MERGED = 4
_PROBES = 16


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


def coarsened(market: Market) -> tuple[Market, Positions]:
    """A market in which one user or item stands for a few of like worth, and the items kept.

    Where everyone ranks the other side alike, it has nearly the prices of the whole.
    """
    m, n = market.shape
    rng = np.random.default_rng(0)
    user, item = np.indices((m, _PROBES), np.int32).reshape(2, -1)
    user_worth = market.values.at(user, rng.integers(0, n, _PROBES)[item])
    item, user = np.indices((n, _PROBES), np.int32).reshape(2, -1)
    item_worth = market.values.at(rng.integers(0, m, _PROBES)[user], item)
    users, user_limits = _merged(user_worth, market.users)
    items, item_limits = _merged(item_worth, market.items)
    values, capacity = market.values.take(users, items), market.capacity.take(users, items)
    return Market(values, capacity, user_limits, item_limits), items


def _merged(worth: Floats, limits: Limits) -> tuple[Positions, Limits]:
    order = np.argsort(worth.reshape(-1, _PROBES).sum(axis=1))
    firsts = np.arange(0, len(order), _MERGED)
    totals = (np.add.reduceat(limit[order], firsts) for limit in (limits.minimum, limits.capacity))
    middles = np.minimum(firsts + _MERGED // 2, len(order) - 1)
    return order[middles], Limits(*totals).times(1 / _MERGED)


def _rounded(amounts: Floats) -> Floats:
    """Whole numbers, each within 1 of its amount, whose total is no smaller."""
    finite = amounts < np.inf
    totals = np.ceil(np.cumsum(np.where(finite, amounts, 0)))
    return np.where(finite, np.diff(totals, prepend=0), np.inf)
