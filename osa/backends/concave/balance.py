"""How far a point is from the optimum, user by user."""

from typing import NamedTuple

import numpy as np

from osa.backends.concave.clearing import Clearing
from osa.data.arrays import Floats, Mask
from osa.economics.goal import Goal

_EPSILON = float(np.finfo(np.float64).eps)
_CALM = 0.015  # the mean strain


class Balance(NamedTuple):
    """Each user's surplus less their target, given these floors.

    `strain` is that imbalance as a share of the user's own scale, and `residual` is the worst
    strain. `unit` is the scale times the weight. Only `free` users may change their weight, and
    a point is `capped` if a ceiling holds any down.
    """

    floor: Floats
    imbalance: Floats
    curvature: Floats
    unit: Floats
    free: Mask
    strain: Floats
    residual: float
    capped: bool

    @property
    def calm(self) -> bool:
        """Whether all but a few users are near their targets."""
        return bool(np.abs(self.strain).mean() < _CALM)


def balance(goal: Goal, floor: Floats, point: Clearing, ceiling: Floats | float) -> Balance:
    weight, surplus = point.weight, point.surplus
    targets = goal.targets(weight, floor, surplus)
    target, fall = targets.surplus, targets.fall
    short = surplus < target
    capped = short & (weight > 0.99 * ceiling)
    free = (goal.at_stake > 0) & ((weight > goal.least_weight) | short) & ~capped
    own = np.where(fall > 0, fall, np.abs(target) + goal.sure)
    unit = weight * np.where(own > 0, np.minimum(own, goal.at_stake), goal.at_stake)
    rounding = 8 * _EPSILON * (point.hessian.diagonal + weight * (surplus + goal.origin))
    excess = weight * goal.excess(surplus, targets) - rounding
    strain = np.divide(excess, unit, out=np.zeros(len(unit)), where=free)
    imbalance, residual = (surplus - target) * free, float(strain.max(initial=0.0))
    return Balance(
        floor, imbalance, weight * fall, unit, free, strain, residual, bool(capped.any())
    )
