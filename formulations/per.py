"""Pareto efficient recommendation, and with floors the Pareto improvement process.

    maximise    W(S)
    subject to  S_i <= sum_j a_ij ln(1 + Q_ij / lot_j) - P_j Q_ij
                sum_i Q_ij <= M_j,    0 <= Q_ij <= capacity_ij,    S_i >= F_i

`W` is concave and rises with each surplus. Arrays hold one entry a pair, except for `supply`,
which has one an item, and `floor`, `settled` and `reach`, which have one a user.
"""

from collections.abc import Callable

import cvxpy as cp
import numpy as np

from formulations.program import Program, totals

Welfare = Callable[[cp.Expression], cp.Expression]

_SMALL = 0.01  # lots; see `_gain`
_MARGIN = 1e-8
_MARGIN_REWARD = 1e-5


def model(
    user: np.ndarray,
    item: np.ndarray,
    coefficient: np.ndarray,
    price: np.ndarray,
    lot: np.ndarray,
    capacity: np.ndarray,
    supply: np.ndarray,
    floor: np.ndarray,
    welfare: Welfare,
    minimize: bool,
) -> Program:
    """The problem as it is stated. To `minimize` is to report the negative of the welfare."""
    quantity = cp.Variable(len(user), name="quantity", nonneg=True)
    utility = cp.multiply(coefficient, cp.log1p(quantity / lot))
    surplus = totals(user, len(floor)) @ (utility - cp.multiply(price, quantity))
    counted = cp.Variable(len(floor), name="surplus")
    stocked, capped, floored = np.isfinite(supply), np.isfinite(capacity), np.isfinite(floor)
    limits = {"surplus": counted <= surplus}
    if stocked.any():
        limits["supply"] = totals(item, len(supply))[stocked] @ quantity <= supply[stocked]
    if capped.any():
        limits["pair_capacity"] = quantity[capped] <= capacity[capped]
    if floored.any():
        limits["floor"] = counted[floored] >= floor[floored]
    objective = cp.Minimize(-welfare(counted)) if minimize else cp.Maximize(welfare(counted))
    return Program(objective, limits, quantity, surplus)


def normalised(
    user: np.ndarray,
    item: np.ndarray,
    coefficient: np.ndarray,
    price: np.ndarray,
    most: np.ndarray,
    supply: np.ndarray,
    floor: np.ndarray,
    settled: np.ndarray,
    reach: np.ndarray,
    welfare: Welfare,
) -> Program:
    """The same problem in lots, with each variable and each limit of the order of 1.

    A quantity is a part of the `most` that its pair would take. A surplus is what the user has
    `settled` outside the model, and a part of the `reach` of their pairs within it.
    """
    part = cp.Variable(len(user), name="part", nonneg=True)
    gained = cp.Variable(len(floor), name="gained")
    gain, cones = _gain(part, coefficient / reach[user], price / reach[user], most)
    limits = cones | {
        "surplus": gained <= totals(user, len(floor)) @ gain,
        "supply": totals(item, len(supply)) @ cp.multiply(most / supply[item], part) <= 1,
    }
    # Where the supply is what limits a pair, a second limit would take some of its shadow price.
    if (limited := most < supply[item]).any():
        limits["most"] = part[limited] <= 1
    surplus = settled + cp.multiply(reach, gained)
    objective = welfare(surplus)
    if (floored := floor > settled).any():
        # A solver may end just short of a floor, so it is paid to clear each by a margin. A
        # fixed margin would make the model infeasible when the floors leave no room.
        clear = cp.Variable(floored.sum(), name="clear", bounds=[0, 1])
        limits["floor"] = gained[floored] >= ((floor - settled) / reach)[floored] + _MARGIN * clear
        objective += _MARGIN_REWARD * cp.sum(clear)
    return Program(cp.Maximize(objective), limits, cp.multiply(most, part), surplus)


def _gain(
    part: cp.Variable, coefficient: np.ndarray, price: np.ndarray, most: np.ndarray
) -> tuple[cp.Expression, dict[str, cp.Constraint]]:
    """Each pair's `a ln(1 + Q) - P Q`, at `Q = most * part`.

    An exponential cone loses a small `Q` in `1 + Q`. There the logarithm is replaced by
    `Q - Q^2 / (2 + 4 Q / 3)`, which is within `Q^4 / 36` of it and is a well-scaled cone.
    """
    small, large = np.flatnonzero(most <= _SMALL), np.flatnonzero(most > _SMALL)
    slope = np.where(most <= _SMALL, coefficient - price, -price) * most
    gain, cones = cp.multiply(slope, part), {}
    if len(large):
        middle = np.sqrt(1 + most[large])
        utility = cp.log((1 + cp.multiply(most[large], part[large])) / middle) + np.log(middle)
        gain += totals(large, len(most)) @ cp.multiply(coefficient[large], utility)
    if len(small):
        bend = cp.Variable(len(small), name="bend")
        divisor = 2 + cp.multiply(4 / 3 * most[small], part[small])
        cones["bend"] = cp.SOC(bend + divisor, cp.vstack([2 * part[small], bend - divisor]))
        gain -= totals(small, len(most)) @ cp.multiply((coefficient * most**2)[small], bend)
    return gain, cones
