"""Each user's best reply to given shadow prices.

Newton's method cannot see a pair that is not yet being bought, and its line search cannot see a
light user. A reply sees both.
"""

from typing import NamedTuple

import numpy as np

from osa.backends.concave.working_set import WorkingSet
from osa.data.arrays import Floats, Positions
from osa.sweeps.compiler import kernel, vector_kernel
from osa.sweeps.formulas import at_most, lots, response, surplus
from osa.sweeps.rows import limit_of
from osa.sweeps.workers import Threads

_REACH = 2.0  # in the logarithm of a weight
_MOST_STEPS = 60


class Needs(NamedTuple):
    """What each user asks of the working set, if their log weight moves by `x`.

    That is `max(wish - flexibility x, floor)`, less `other + rise x` from the streamed items.
    """

    weight: Floats
    wish: Floats
    flexibility: Floats
    floor: Floats
    other: Floats
    rise: Floats


def reply(stored: WorkingSet, shadow_price: Floats, needs: Needs, threads: Threads) -> Floats:
    """The move in each log weight that brings the user near their target."""
    shop, (pairs, limits, chunks) = stored.shop, stored.by_user
    most = np.minimum(shop.capacity.default, shop.supply)
    items = np.column_stack([shop.price, shadow_price, most])
    move = np.zeros(len(needs.weight))

    def task(_: None, users: slice) -> None:
        _reply(users.start, users.stop, *pairs, limits, items, needs, move)

    list(threads.map(task, None, chunks))
    return move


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
            wish, other = (
                needs.wish[i] - needs.flexibility[i] * x,
                needs.other[i] + needs.rise[i] * x,
            )
            over = gain + max(other, 0.0) - max(wish, needs.floor[i])
            slope += needs.flexibility[i] * (wish > needs.floor[i]) + needs.rise[i] * (other > 0)
            if step == 0:
                enough = 0.1 * abs(over)
            near = min(enough, 0.02 * abs(max(wish, needs.floor[i])))
            if abs(over) <= max(near, 1e-15 * (gain + slope)) or high - low < 1e-15:
                break
            low, high = (x, high) if over < 0 else (low, x)
            x -= over / slope
            if not low < x < high:
                x = (low + high) / 2
            if abs(x) > 0.9 * _REACH:
                break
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
