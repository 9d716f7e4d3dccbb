"""Damped Newton steps on the dual, in the logarithm of the users' weights.

The dual's gradient there is `weight * (surplus - target)`.
"""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from osa.backends.concave.contest import Clearing
from osa.backends.concave.reply import Needs, reply
from osa.data.arrays import Floats
from osa.economics.goal import Goal, LevelGoal

_EPSILON = float(np.finfo(np.float64).eps)
_LONGEST = 2.0  # step in the logarithm of one weight
_MEMORY = 8
import os

E = lambda k, d: float(os.environ.get(k, d))


class Balance(NamedTuple):
    """How far each user's surplus is from their target.

    `residual` is the worst imbalance as a share of the user's own scale; `unit` is that scale
    times the weight. Only `free` users may change their weight.
    """

    imbalance: Floats
    curvature: Floats
    unit: Floats
    free: Floats
    residual: float


def balance(goal: Goal, floor: Floats, point: Clearing, ceiling) -> Balance:
    weight, surplus = point.weight, point.surplus
    targets = goal.targets(weight, floor, surplus)
    target, flexibility = targets.surplus, targets.fall
    free = (goal.at_stake > 0) & ((weight > goal.least_weight) | (surplus < target))
    free &= (weight < ceiling * 0.99) | (surplus > target)
    own = np.where(flexibility > 0, flexibility, np.abs(target) + goal.sure)
    unit = weight * np.where(own > 0, np.minimum(own, goal.at_stake), goal.at_stake)
    rounding = 8 * _EPSILON * (point.hessian.diagonal + weight * (surplus + goal.origin))
    excess = weight * goal.excess(surplus, target, floor) - rounding
    residual = (excess[free] / unit[free]).max(initial=0.0)
    return Balance((surplus - target) * free, weight * flexibility, unit, free, float(residual))


def rescaled(goal: Goal, floor: Floats, point: Clearing) -> Clearing:
    """The best common multiple of the weights. It needs no new clearing."""
    factor = 1.0
    for _ in range(30):
        target, flexibility, _ = goal.targets(point.weight * factor, floor, point.surplus)
        live = point.weight * (goal.at_stake > 0)
        if not (curvature := live @ flexibility) > 0 or goal.least_weight.any():
            break
        step = np.clip(live @ (target - point.surplus) / curvature, -_LONGEST, _LONGEST)
        factor *= np.exp(step)
        if abs(step) < 1e-2:
            break
    return point.scaled(factor, goal.at_stake > 0)


class Newton:
    """The state that carries from step to step.

    Where the Hessian is only a sketch, the last few steps correct it, as in L-BFGS.
    """

    def __init__(self, goal: Goal, clear: Callable[[Floats, Floats], Clearing]) -> None:
        self.goal, self.clear = goal, clear
        self.damping = np.ones(len(goal.sure))
        self.history: deque[tuple[Floats, Floats]] = deque(maxlen=_MEMORY)

    def step(
        self, point: Clearing, floor: Floats, now: Balance, sketched: bool, replies: bool
    ) -> Clearing:
        """A point with a lower dual, or one that is no worse but for rounding."""
        goal, weight = self.goal, point.weight
        gradient = weight * now.imbalance
        # Damping in proportion to a user's own gradient vanishes at the optimum.
        shift = now.curvature + self.damping * np.abs(gradient) + 1e-14 * now.unit
        direction = self._direction(point, now, gradient, shift)
        dual = goal.bound(weight, floor, point.surplus, point.unsold)
        noise = goal.rounding(dual, weight, point.surplus) * (1e10 if point.rough else 10)
        length, overshot = 1.0, np.zeros(len(weight), bool)
        while True:
            move = np.clip(length * direction, -_LONGEST, _LONGEST)
            trial = self.clear(*self._moved(point, floor, move, replies and length > 0.01))
            imbalance = trial.surplus - goal.targets(trial.weight, floor, trial.surplus).surplus
            overshot |= imbalance * np.sign(gradient) < -0.5 * np.abs(now.imbalance)
            lower = goal.bound(trial.weight, floor, trial.surplus, trial.unsold) <= dual + noise
            if (
                lower
                or (weight > self.ceiling(point.shadow_price) * 0.99).any()
                and length < 0.2
                or length < E("LEN", 1e-7)
            ):
                break
            length /= 3
        self.damping = np.clip(
            self.damping * np.where(overshot, E("UP", 4), E("DOWN", 0.5)),
            E("DMIN", 0.25),
            E("DMAX", 1e12),
        )
        self.length = length
        move = np.log(np.divide(trial.weight, weight, out=np.ones(len(move)), where=weight > 0))
        change = weight * (imbalance - now.imbalance) * now.free
        if sketched and move @ change > 0 and np.abs(move).max() < 0.5:
            self.history.append((move, change))
        return trial

    def _direction(self, point: Clearing, now: Balance, gradient: Floats, shift: Floats) -> Floats:
        right, shares = -gradient, []
        for move, change in reversed(self.history):
            shares.append(move @ right / (move @ change))
            right = right - shares[-1] * change
        enough = min(E("CG", 0.1), now.residual**0.5) * min(now.residual, 1) * now.unit
        direction = point.hessian.solve(shift, right, now.free, enough)
        for (move, change), share in zip(self.history, reversed(shares), strict=True):
            direction += (share - change @ direction / (move @ change)) * move
        return direction * now.free

    def _moved(
        self, point: Clearing, floor: Floats, move: Floats, replies: bool
    ) -> tuple[Floats, Floats]:
        """New weights, and a guess at the shadow prices, which follow their buyers' weights."""
        goal = self.goal
        weight = np.maximum(point.weight * np.exp(move), goal.least_weight)
        drift, common = point.drift(
            np.log(np.divide(weight, point.weight, out=np.ones(len(move)), where=weight > 0))
        )
        shadow_price = point.shadow_price * np.exp(drift)
        if replies:
            weight = self.replied(
                point, point.working_set, floor, weight, shadow_price, move - common
            )
        return np.minimum(
            weight, np.maximum(self.ceiling(shadow_price), point.weight * 0)
        ), shadow_price

    def replied(self, point, stored, floor, weight, shadow_price, lead):
        goal = self.goal
        targets = goal.targets(
            point.weight if isinstance(goal, LevelGoal) else weight, floor, point.surplus
        )
        rise = point.streamed_links / point.weight.clip(min=1e-300)
        needs = Needs(
            weight * (goal.at_stake > 0), *targets, point.streamed_surplus + rise * lead, rise
        )
        move = reply(stored, shadow_price, needs, point.hessian.threads)
        return np.maximum(weight * np.exp(move), goal.least_weight)
