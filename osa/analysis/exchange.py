"""Local search over whole units of a PER or PIP: hand a unit to the user who gains most from it."""

from typing import NamedTuple

import numpy as np

from osa.data.arrays import Floats, Mask, Positions
from osa.economics.welfare import MaxMin, Shortfall, Welfare
from osa.sweeps.compiler import bare_kernel

_LEVEL_POWER = -20.0  # the power mean that stands in for the least share
_RESCUE = 1e300  # what it is worth to reach a floor
_MOST_PASSES = 30


class Units(NamedTuple):
    """The pairs that may hold units, sorted by item, with prices and limits for one unit."""

    starts: Positions
    user: Positions
    a: Floats
    capacity: Floats
    price: Floats
    lot: Floats
    supply: Floats


class Curves(NamedTuple):
    """A user's welfare is `height (x ** power - 1) / power`, at `x = (surplus - origin) / scale`.

    That is exact for the quadratic, linear and alpha-fair rules, and fits any other near `scale`.
    """

    origin: Floats
    scale: Floats
    power: Floats
    height: Floats
    floor: Floats


def curves_of(
    welfare: Welfare, weights: Floats, utopia: Floats, surplus: Floats, floor: Floats
) -> Curves:
    """Fit each user's term around the `surplus` that they have before rounding."""
    top, zero = np.where(utopia > 0, utopia, 1.0), np.zeros(len(utopia))
    worth = welfare.worth(weights, top)
    if isinstance(welfare, Shortfall):
        return Curves(utopia, -top, zero + 2, -2 * worth * top**2, floor)
    scale = np.where(surplus > 0, surplus, top)
    if isinstance(welfare, MaxMin):
        level = (worth * scale / top).min(initial=np.inf)
        return Curves(zero, level * top / worth, zero + _LEVEL_POWER, zero + 1, floor)
    slope, before = welfare.marginal(scale, top), welfare.marginal(0.99 * scale, top)
    with np.errstate(all="ignore"):  # a rule of the user's own may be flat at utopia
        power = np.nan_to_num(1 + np.log(before / slope) / np.log(0.99), posinf=1).round(6)
    return Curves(zero, scale, power, worth * slope * scale, floor)


@bare_kernel
def worth_of(curves: Curves, surplus: Floats) -> float:
    total = 0.0
    for i in range(len(surplus)):
        total += _curve(curves, i, surplus[i])
    return total


def exchange(pairs: Units, curves: Curves, frozen: Mask, units: Floats, surplus: Floats) -> None:
    """Improve `units` and `surplus` until no move of one unit helps. `frozen` pairs keep theirs.

    No move takes a user below their floor, and a user who is below it is served first.
    """
    _passes(pairs, curves, frozen, units, surplus, *np.empty((2, len(surplus) + 1)))


@bare_kernel
def _passes(
    pairs: Units,
    curves: Curves,
    frozen: Mask,
    units: Floats,
    surplus: Floats,
    gain: Floats,
    loss: Floats,
) -> None:
    for _ in range(_MOST_PASSES):
        moves = 0
        for j in range(len(pairs.price)):
            moves += _trade(pairs, curves, frozen, units, surplus, j, gain, loss)
        if moves == 0:
            break


@bare_kernel
def _trade(
    pairs: Units,
    curves: Curves,
    frozen: Mask,
    units: Floats,
    surplus: Floats,
    j: int,
    gain: Floats,
    loss: Floats,
) -> int:
    """Move units of item `j`. After its pairs comes the shelf, which holds the unsold units."""
    first = pairs.starts[j]
    shelf, unsold, moves = pairs.starts[j + 1] - first, pairs.supply[j], 0
    for k in range(shelf):
        unsold -= units[first + k]
        gain[k] = _effect(pairs, curves, frozen, units, surplus, j, first + k, 1.0)
        loss[k] = -_effect(pairs, curves, frozen, units, surplus, j, first + k, -1.0)
    while moves <= 2 * shelf:
        gain[shelf], loss[shelf] = 0.0, 0.0 if unsold >= 1 else np.inf
        taker = giver = shelf
        for k in range(shelf):
            taker = k if gain[k] > gain[taker] else taker
        for k in range(shelf):
            giver = k if k != taker and loss[k] < loss[giver] else giver
        if taker == giver or not gain[taker] - loss[giver] > 1e-12 * abs(gain[taker]):
            break
        moves += 1
        for k, step in ((taker, 1.0), (giver, -1.0)):
            if k == shelf:
                unsold += step
                continue
            pair = first + k
            surplus[pairs.user[pair]] += _surplus_step(pairs, j, pair, units[pair], step)
            units[pair] += step
            gain[k] = _effect(pairs, curves, frozen, units, surplus, j, pair, 1.0)
            loss[k] = -_effect(pairs, curves, frozen, units, surplus, j, pair, -1.0)
    return moves


@bare_kernel
def _surplus_step(pairs: Units, j: int, pair: int, held: float, step: float) -> float:
    """What `step` more units add to the surplus of a pair that holds `held`."""
    return pairs.a[pair] * np.log1p(step / (pairs.lot[j] + held)) - pairs.price[j] * step


@bare_kernel
def _effect(
    pairs: Units,
    curves: Curves,
    frozen: Mask,
    units: Floats,
    surplus: Floats,
    j: int,
    pair: int,
    step: float,
) -> float:
    """What `step` more units add to welfare, or minus infinity if that is not allowed."""
    i = pairs.user[pair]
    if frozen[pair] or not 0 <= units[pair] + step <= pairs.capacity[pair]:
        return -np.inf
    before, floor = surplus[i], curves.floor[i]
    after = before + _surplus_step(pairs, j, pair, units[pair], step)
    if after < floor and after <= before:
        return -np.inf
    if before < floor:
        return _RESCUE * min((after - before) / (floor - before), 1.0)
    return _curve(curves, i, after) - _curve(curves, i, before)


@bare_kernel
def _curve(curves: Curves, i: int, surplus: float) -> float:
    x, power = (surplus - curves.origin[i]) / curves.scale[i], curves.power[i]
    if power == 2:
        return curves.height[i] * (x * x - 1) / 2
    # A fair rule falls to minus infinity, so below `edge` it goes on along its tangent.
    edge = max(x, np.exp(-60 / max(1 - power, 5)))
    raised = edge**power
    value = (raised - 1) / power if power else np.log(edge)
    return curves.height[i] * (value + raised / edge * (x - edge))
