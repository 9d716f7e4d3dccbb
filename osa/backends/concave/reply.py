"""Each user's best reply to the shadow prices as they stand.

Newton's method cannot see a pair that is not yet being bought, and its line search cannot see a
light user. A reply sees both, and never raises the dual.
"""

import numpy as np

from osa.backends.concave.contest import Clearing
from osa.data.arrays import Floats, Mask, Positions
from osa.economics.goal import Goal
from osa.sweeps.compiler import kernel
from osa.sweeps.formulas import lots, response, surplus
from osa.sweeps.priced import inverse

_REACH = 3.0  # in the logarithm of a weight
_MOST_STEPS = 40


def reply(goal: Goal, floor: Floats, point: Clearing, users: Mask) -> Floats:
    """Weights at which `users` come close to their targets, with the working set to buy from."""
    shop, stored = point.working_set.shop, point.working_set
    place = np.flatnonzero(users[stored.pairs.user])
    user, item = stored.pairs.user[place], stored.pairs.item[place]
    capacity = shop.capacity.default[item] if stored.limits is None else stored.limits[place]
    pairs = user, stored.pairs.value[place], shop.price[item], point.shadow_price[item], capacity

    start = point.surplus - goal.targets(point.weight, floor, point.surplus).surplus
    low, high = np.where(start < 0, 0.0, -_REACH), np.where(start < 0, _REACH, 0.0)
    move, open_ = np.zeros(len(users)), users.copy()
    for _ in range(_MOST_STEPS):
        weight = point.weight * np.exp(move)
        gain, rise = point.streamed_surplus.copy(), np.zeros(len(users))
        _add_surplus(*pairs, open_, inverse(weight), gain, rise)
        target, flexibility = goal.targets(weight, floor, point.surplus, point.weight)
        over = gain - target
        low, high = np.where(over < 0, move, low), np.where(over < 0, high, move)
        open_ &= (np.abs(over) > 0.1 * np.abs(start)) & (high - low > 1e-15)
        open_ &= np.abs(move) < 0.9 * _REACH
        if not open_.any():
            break
        with np.errstate(all="ignore"):
            newton = move - over / (rise + flexibility)
        move[open_] = np.where((low < newton) & (newton < high), newton, (low + high) / 2)[open_]
    return move


@kernel
def _add_surplus(
    user: Positions,
    a: Floats,
    price: Floats,
    shadow_price: Floats,
    capacity: Floats,
    wanted: Mask,
    inverse: Floats,
    gain: Floats,
    rise: Floats,
) -> None:
    """Add each pair's surplus, and its derivative in the logarithm of the user's weight."""
    for e in range(len(user)):
        i = np.uint32(user[e])
        markup = shadow_price[e] * inverse[i]
        if wanted[i] and a[e] - price[e] > markup:
            per_cost = 1 / (price[e] + markup)
            quantity = min(lots(a[e], price[e], markup, per_cost, capacity[e]), 1e100)
            gain[i] += surplus(a[e], price[e], quantity)
            rise[i] += markup * markup * response(quantity, per_cost, capacity[e])
