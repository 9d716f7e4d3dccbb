"""The inner loop of Algorithm 1: L-BFGS on the logarithms of the unknowns.

Logarithms keep every quantity positive, which the paper's fixed step does not.
"""

from collections import deque
from collections.abc import Callable

import numpy as np

from osa.backends.penalty.loss import Loss
from osa.backends.penalty.trial import Sums, Trial
from osa.data.arrays import Floats
from osa.data.pairs import DensePairs, FactorPairs
from osa.problems.shop import Shop

SWEEPS_A_STEP = 2

_MEMORY = 6
_LONGEST = 2.0  # no logarithm moves further in one step
_LEAST = 1e-60
_BACKTRACKS = 12


def trial_of(shop: Shop, unknowns: Floats) -> Trial:
    """Free unknowns have a row for each item. Factors have one for each user after those."""
    n = shop.shape[1]
    free = len(unknowns) == n
    return Trial.of(shop, DensePairs(unknowns) if free else FactorPairs(unknowns[n:], unknowns[:n]))


def descend(
    loss: Loss, unknowns: Floats, sums: Sums, steps: int, no_time_for: Callable[[int], bool]
) -> tuple[Floats, Sums]:
    """Up to `steps` steps from `unknowns`, whose totals are `sums`.

    `no_time_for` is asked about the number of sweeps that it takes to get any further.
    """
    shop, value = loss.problem.shop, loss.value(sums)
    stiffness = unknowns * np.abs(loss.lift(trial_of(shop, unknowns), sums))
    ease = np.divide(1, stiffness, out=np.zeros_like(stiffness), where=stiffness > 1e-200)
    history: deque[tuple[Floats, Floats]] = deque(maxlen=_MEMORY)
    move = gradient = np.zeros_like(unknowns)
    for _ in range(steps):
        if no_time_for(SWEEPS_A_STEP):
            break
        before, gradient = gradient, unknowns * loss.gradient(trial_of(shop, unknowns), sums)
        if np.vdot(move, gradient - before) > 0:
            history.append((move, gradient - before))
        direction = _direction(gradient, ease, history)
        for _ in range(_BACKTRACKS):
            move = direction.clip(-_LONGEST, _LONGEST)
            tried = np.maximum(unknowns * np.exp(move), _LEAST)
            new_sums = trial_of(shop, tried).sums(loss.workers)
            new_value = loss.value(new_sums)
            if new_value < value + 1e-4 * min(float(np.vdot(gradient, move)), 0):
                break
            if no_time_for(1):
                return unknowns, sums
            direction /= 4
        else:
            break
        unknowns, sums, value = tried, new_sums, new_value
    return unknowns, sums


def _direction(gradient: Floats, ease: Floats, history: deque[tuple[Floats, Floats]]) -> Floats:
    """The two-loop recursion, from the diagonal `ease`."""
    direction, amounts = -gradient, []
    for move, change in reversed(history):
        amounts.append(np.vdot(move, direction) / np.vdot(move, change))
        direction -= amounts[-1] * change
    direction *= ease
    if history:
        move, change = history[-1]
        direction *= np.vdot(move, change) / np.vdot(change, ease * change)
    for (move, change), amount in zip(history, reversed(amounts), strict=True):
        direction += (amount - np.vdot(change, direction) / np.vdot(move, change)) * move
    return direction
