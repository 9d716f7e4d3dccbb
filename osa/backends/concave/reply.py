"""Each user's best reply to given shadow prices.

Newton's method cannot see a pair that is not yet being bought, and its line search cannot see a
light user. A reply sees both.
"""

from typing import NamedTuple

import numpy as np

from osa.backends.concave.working_set import WorkingSet, runs
from osa.data.arrays import Floats, Positions
from osa.sweeps.compiler import kernel, vector_kernel
from osa.sweeps.formulas import at_most, lots, response, surplus
from osa.sweeps.rows import limit_of
from osa.sweeps.workers import Threads

_REACH = 2.0  # in the logarithm of a weight
_MOST_STEPS = 60


class Needs(NamedTuple):
    """What each user asks of the working set, if their log weight moves by `x`.

    That is `max(wish - flexibility expm1(bend x) / bend, floor)`, which is exact for each built-in
    welfare, less `other + rise x` from the streamed items.
    """

    weight: Floats
    wish: Floats
    flexibility: Floats
    bend: Floats
    floor: Floats
    other: Floats
    rise: Floats


class Wishlists:
    """The pairs of a working set, by user."""

    def __init__(self, stored: WorkingSet, threads: Threads) -> None:
        self.stored, self.threads, pairs = stored, threads, stored.pairs
        self.starts = np.zeros(pairs.n_users + 1, np.int64)
        _count(pairs.user, self.starts[1:])
        np.cumsum(self.starts, out=self.starts)
        self.chunks = runs(self.starts)
        self.item, self.a = np.empty_like(pairs.user), np.empty_like(pairs.value)
        self.limits = None if stored.limits is None else np.empty_like(self.a)
        list(threads.map(Wishlists._fill, self, self.chunks))

    def reply(self, shadow_price: Floats, needs: Needs) -> Floats:
        """The move in each log weight that brings the user near their target."""
        shop, move = self.stored.shop, np.zeros(len(needs.weight))
        most = np.minimum(shop.capacity.default, shop.supply)
        items = np.column_stack([shop.price, shadow_price, most])
        list(self.threads.map(Wishlists._reply, self, self.chunks, items, needs, move))
        return move

    def _fill(self, users: slice) -> None:
        pairs = self.stored.pairs
        for source, target in (pairs.value, self.a), (self.stored.limits, self.limits):
            if source is not None and target is not None:
                free = self.starts[users].copy()
                _transpose(pairs.starts, pairs.user, source, users.start, free, self.item, target)

    def _reply(self, users: slice, items: Floats, needs: Needs, move: Floats) -> None:
        pairs = self.starts, self.item, self.a, self.limits
        _reply(users.start, users.stop, *pairs, items, needs, move)


@kernel
def _count(user: Positions, counts: Positions) -> None:
    for i in user:
        counts[np.uint32(i)] += 1


@kernel
def _transpose(
    starts: Positions,
    user: Positions,
    value: Floats,
    first_user: int,
    free: Positions,
    item: Positions,
    moved: Floats,
) -> None:
    """Copy out the pairs of a run of users. A run's write positions all stay in the cache."""
    for j in range(len(starts) - 1):
        e, count = starts[j], starts[j + 1] - starts[j]
        while count > 0:
            half = count >> 1
            e += (count - half) * (user[e + half] < first_user)
            count = half
        while e < starts[j + 1] and user[e] - first_user < len(free):
            place = user[e] - first_user
            item[free[place]], moved[free[place]] = j, value[e]
            free[place] += 1
            e += 1


@kernel
def _reply(
    first_user: int,
    last_user: int,
    starts: Positions,
    item: Positions,
    a: Floats,
    limits: Floats | None,
    items: Floats,
    needs: Needs,
    move: Floats,
) -> None:
    scratch = np.empty((3, len(items)))
    for i in range(first_user, last_user):
        first, count = starts[i], starts[i + 1] - starts[i]
        if count == 0 or needs.weight[i] == 0:
            continue
        price, markup, most = scratch[0, :count], scratch[1, :count], scratch[2, :count]
        for e in range(count):
            j = np.uint32(item[first + e])
            price[e], markup[e] = items[j, 0], items[j, 1] / needs.weight[i]
            most[e] = at_most(limit_of(items[j, 2], limits, first + e), 1e100)
        x, low, high, enough = 0.0, -_REACH, _REACH, 0.0
        for step in range(_MOST_STEPS):
            gain, slope = _surplus(a[first : first + count], price, markup, most, np.exp(-x))
            growth = np.expm1(needs.bend[i] * x)
            wish = needs.wish[i] - needs.flexibility[i] * growth / needs.bend[i]
            other = needs.other[i] + needs.rise[i] * x
            over = gain + max(other, 0.0) - max(wish, needs.floor[i])
            slope += needs.flexibility[i] * (1 + growth) * (wish > needs.floor[i])
            slope += needs.rise[i] * (other > 0)
            if step == 0:
                enough = 0.1 * abs(over)
            near = min(enough, 0.02 * abs(max(wish, needs.floor[i])))
            if abs(over) <= max(near, 1e-15 * (gain + slope)) or high - low < 1e-15:
                break
            low, high = (x, high) if over < 0 else (low, x)
            if max(low, -high) > 0.9 * _REACH:
                break
            x -= over / slope
            if not low < x < high:
                x = (low + high) / 2
        move[i] = x


@vector_kernel
def _surplus(
    a: Floats, price: Floats, markups: Floats, most: Floats, factor: float
) -> tuple[float, float]:
    """One user's surplus, and its derivative in the logarithm of their weight."""
    gain = slope = 0.0
    for e in range(len(a)):
        markup = markups[e] * factor
        per_cost = 1 / (price[e] + markup)
        quantity = lots(a[e], price[e], markup, per_cost, most[e])
        gain += surplus(a[e], price[e], quantity)
        slope += markup * markup * response(quantity, per_cost, most[e])
    return gain, slope
