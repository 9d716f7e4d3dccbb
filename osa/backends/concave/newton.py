"""Damped Newton steps on the dual, in the logarithm of the users' weights.

The dual's gradient there is `weight * (surplus - target)`.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from osa.backends.concave.clearing import Clearing
from osa.backends.concave.contest import Contest
from osa.backends.concave.reply import Needs, Wishlists
from osa.data.arrays import Floats, Mask
from osa.economics.goal import Goal, LevelGoal

_EPSILON = float(np.finfo(np.float64).eps)
_LONGEST = 2.0  # step in the logarithm of one weight
_LEAST_DAMPING = 0.25
_LIGHTEST = 1e-22  # of the heaviest weight
_SHORTEST = 1e-7  # share of a step that the line search tries


class Balance(NamedTuple):
    """How far each user's surplus is from their target, given these floors.

    `residual` is the worst imbalance as a share of the user's own scale; `unit` is that scale
    times the weight. Only `free` users may change their weight.
    """

    floor: Floats
    imbalance: Floats
    curvature: Floats
    unit: Floats
    free: Mask
    residual: float
    capped: bool
    hungry: Mask


def balance(goal: Goal, floor: Floats, point: Clearing, ceiling: Floats | float) -> Balance:
    weight, surplus = point.weight, point.surplus
    targets = goal.targets(weight, floor, surplus)
    target, fall = targets.surplus, targets.fall
    capped = (surplus < target) & (weight > 0.99 * ceiling)
    free = (goal.at_stake > 0) & ((weight > goal.least_weight) | (surplus < target)) & ~capped
    own = np.where(fall > 0, fall, np.abs(target) + goal.sure)
    unit = weight * np.where(own > 0, np.minimum(own, goal.at_stake), goal.at_stake)
    rounding = 8 * _EPSILON * (point.hessian.diagonal + weight * (surplus + goal.origin))
    excess = weight * goal.excess(surplus, targets) - rounding
    residual = float((excess[free] / unit[free]).max(initial=0.0))
    imbalance = (surplus - target) * free
    return Balance(
        floor,
        imbalance,
        weight * fall,
        unit,
        free,
        residual,
        bool(capped.any()),
        surplus < target / 2,
    )


def rescaled(goal: Goal, point: Clearing) -> Clearing:
    """The best common multiple of the weights, floors aside. It needs no new clearing."""
    factor, bidders = 1.0, goal.at_stake > 0
    weight, no_floor = point.weight * bidders, np.full(len(bidders), -np.inf)
    for _ in range(30):
        target, flexibility, _ = goal.targets(point.weight * factor, no_floor, point.surplus)
        if not (curvature := weight @ flexibility) > 0:
            break
        step = np.clip(weight @ (target - point.surplus) / curvature, -_LONGEST, _LONGEST)
        factor *= float(np.exp(step))
        if abs(step) < 1e-2:
            break
    return point if goal.least_weight.any() else point.scaled(factor, bidders)


class Newton:
    """The state that carries from step to step.

    Where the Hessian is only a sketch, the last few steps correct it, as in L-BFGS.
    """

    def __init__(self, goal: Goal, contest: Contest) -> None:
        self.goal, self.contest = goal, contest
        self.damping = np.full(len(goal.sure), _LEAST_DAMPING)
        self._wishlists: Wishlists | None = None
        self.history: deque[tuple[Floats, Floats]] = deque(maxlen=8)

    def step(self, point: Clearing, now: Balance, *, replies: bool, rough: bool) -> Clearing:
        """A point with a lower dual, or one that is no worse but for rounding.

        With `replies`, the step sets the prices, and each user's weight is their reply to them.
        """
        goal, weight = self.goal, point.weight
        direction = self._direction(point, now)
        dual = goal.bound(weight, now.floor, point.surplus, point.unsold)
        noise = goal.rounding(dual, weight, point.surplus) * (1e10 if point.rough else 10)
        length, overshot = 1.0, np.zeros(len(weight), bool)
        while True:
            move = np.clip(length * direction, -_LONGEST, _LONGEST)
            moved, guess = self._moved(point, now.floor, move, replies and length > 0.01)
            trial = self.contest.clear(moved, guess, rough)
            imbalance = trial.surplus - goal.targets(moved, now.floor, trial.surplus).surplus
            overshot |= imbalance * np.sign(now.imbalance) < -0.5 * np.abs(now.imbalance)
            lower = goal.bound(moved, now.floor, trial.surplus, trial.unsold) <= dual + noise
            # A ceiling moves with the prices, and can push weights down at any length of step.
            if lower or length < (0.2 if now.capped else _SHORTEST):
                break
            length /= 3
        self.damping = np.clip(self.damping * np.where(overshot, 4, 0.5), _LEAST_DAMPING, 1e12)
        if trial.streamed.links.sum() > 0.1 * trial.hessian.diagonal.sum():
            move, change = (
                _log_ratio(moved, weight),
                weight * (imbalance - now.imbalance) * now.free,
            )
            if move @ change > 0 and np.abs(move).max() < 0.5:
                self.history.append((move, change))
        return trial

    def _direction(self, point: Clearing, now: Balance) -> Floats:
        right, shares = -point.weight * now.imbalance, []
        # Damping in proportion to a user's own gradient vanishes at the optimum.
        shift = now.curvature + self.damping * np.abs(right) + 1e-14 * now.unit
        for move, change in reversed(self.history):
            shares.append(move @ right / (move @ change))
            right = right - shares[-1] * change
        # A starving user has the worst residual, but can only be fed once the rest have settled.
        typical = np.abs(point.weight * now.imbalance).sum() / (now.unit @ now.free or 1.0)
        typical = max(min(typical * 10, now.residual), 1e-13)
        enough = min(0.1, typical**0.5) * min(typical, 1) * now.unit
        direction = point.hessian.solve(shift, right, now.free, enough)
        for (move, change), share in zip(self.history, reversed(shares), strict=True):
            direction += (share - change @ direction / (move @ change)) * move
        return direction * now.free

    def _moved(
        self, point: Clearing, floor: Floats, move: Floats, replies: bool
    ) -> tuple[Floats, Floats]:
        """New weights, and a guess at the shadow prices, which follow their buyers' weights."""
        goal, streamed = self.goal, point.streamed
        weight = np.maximum(point.weight * np.exp(move), goal.least_weight)
        drift, common = point.drift(_log_ratio(weight, point.weight))
        shadow_price = point.shadow_price * np.exp(drift)
        if replies:
            wish, flexibility, floor = goal.targets(weight, floor, point.surplus)
            later = goal.targets(2 * weight, floor, point.surplus).flexibility
            bend = _log_ratio(later, flexibility * (later > 0)) / np.log(2)
            rise = streamed.links / point.weight.clip(min=1e-300)
            needs = Needs(
                weight * (goal.at_stake > 0),
                wish,
                flexibility,
                np.where(bend == 0, 1e-9, bend),
                floor,
                streamed.surplus + rise * (move - common),
                rise,
            )
            if self._wishlists is None or self._wishlists.stored is not point.working_set:
                self._wishlists = None  # free the old lists first
                self._wishlists = Wishlists(point.working_set, point.hessian.threads)
            more = self._wishlists.reply(shadow_price, needs)
            weight = np.maximum(weight * np.exp(more), goal.least_weight)
        # Under max-min, the weight of a user who has more than the level would fall for ever,
        # and out of the range that screening can tell apart.
        if isinstance(goal, LevelGoal) and self.contest.screened:
            weight = np.maximum(weight, np.minimum(point.weight, _LIGHTEST * weight.max()))
        ceiling = np.maximum(self.contest.ceiling(shadow_price), goal.least_weight)
        return np.minimum(weight, ceiling), shadow_price


def _log_ratio(weight: Floats, before: Floats) -> Floats:
    return np.log(np.divide(weight, before, out=np.ones(len(weight)), where=before > 0))
