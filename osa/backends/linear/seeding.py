"""Pairs that join a working set not for their value, but so that it can carry the market."""

import numpy as np

from osa.backends.linear.balancing import Shortage
from osa.backends.linear.working_set import WorkingSet, extended
from osa.data.arrays import Floats, Positions
from osa.data.pairs import SparsePairs
from osa.problems.market import Limits
from osa.sweeps.listing import Listing
from osa.sweeps.pricing import Sweeper


def seeds(
    sweeper: Sweeper, users: Limits, items: Limits, each: int, rng: np.random.Generator
) -> Listing:
    """Random pairs, `each` for a member of the larger side. Without them, prices would soar."""
    count = each * max(len(users.capacity), len(items.capacity))
    user, item = _spread(users.capacity, count), _spread(items.capacity, count)
    return _distinct(sweeper, rng.permutation(user), item)


def relieved(
    pairs: WorkingSet, shortage: Shortage, sweeper: Sweeper, rng: np.random.Generator
) -> WorkingSet:
    """Add pairs that cross the shortage's cut. If there are none to add, it is real."""
    users, items = shortage.users, shortage.items
    if shortage.users_lack:
        items = np.setdiff1d(np.arange(len(pairs.item_capacity)), items)
    else:
        users = np.setdiff1d(np.arange(len(pairs.user_capacity)), users)
    values = sweeper.market.values
    if isinstance(values, SparsePairs):
        stored = values.take(users, sweeper.items[items])
        more = extended(pairs, _distinct(sweeper, users[stored.user], items[stored.item]))
        if len(more.user) > np.count_nonzero(pairs.capacity):
            return more
        raise shortage
    known, crossing = np.count_nonzero(pairs.capacity), len(users) * len(items)
    count = known // 2 + 1
    while True:
        drawn = np.arange(crossing) if count >= crossing else rng.integers(0, crossing, count)
        item, user = np.divmod(drawn, max(len(users), 1))
        pairs = extended(pairs, _distinct(sweeper, users[user], items[item]))
        if len(pairs.user) > known:
            return pairs
        if count >= crossing:
            raise shortage
        count *= 4


def _spread(capacity: Floats, count: int) -> Positions:
    """`count` sorted positions, in rough proportion to capacity."""
    weight = np.minimum(capacity, capacity[capacity < np.inf].sum() or 1)
    ends = np.cumsum(weight + weight.mean() / 4 if weight.any() else np.ones(len(weight)))
    repeats = np.diff(np.rint(ends / ends[-1] * count).astype(np.int64), prepend=0)
    return np.repeat(np.arange(len(ends)), repeats)


def _distinct(sweeper: Sweeper, user: Positions, item: Positions) -> Listing:
    n_users = sweeper.market.shape[0]
    keys = np.sort(item.astype(np.int64) * n_users + user)
    item, user = np.divmod(keys[np.diff(keys, prepend=-1) != 0], n_users)
    values = sweeper.market.values
    if isinstance(values, SparsePairs):
        stored = values.find(user, sweeper.items[item])[1]
        user, item = user[stored], item[stored]
    starts = np.searchsorted(item, np.arange(len(sweeper.items) + 1))
    value = values.at(user, sweeper.items[item])
    return sweeper.listing(starts, user.astype(np.int32), value)
