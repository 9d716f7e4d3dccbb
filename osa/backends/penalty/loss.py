"""The loss of Algorithm 1, and its gradient.

    -welfare(S)  -  barrier sum ln Q  +  sum_j supply_j pos(allocated_j - M_j)
                                      +  sum_i floor_i pos(F_i - S_i)

Past a limit each hinge has the paper's slope. Its corner is rounded on the feasible side, since
descent stalls at a kink.
"""

from dataclasses import dataclass

import numpy as np

from osa.backends.penalty.trial import Sums, Trial
from osa.data.arrays import Floats
from osa.economics.goal import Goal, LevelGoal
from osa.problems.per import PER
from osa.sweeps.workers import Workers


@dataclass(frozen=True, eq=False)
class Loss:
    """`barrier`, `supply` and `floor` are the three penalties' weights.

    `corner` is the width over which a hinge is rounded, as a share of its limit.
    """

    problem: PER
    goal: Goal
    workers: Workers
    barrier: float
    supply: Floats
    floor: Floats
    corner: float

    def value(self, sums: Sums) -> float:
        oversold, short = self._oversold(sums)[0], self._short(sums)[0]
        penalties = self.supply @ oversold + self.floor @ short - self.barrier * sums.logs
        return float(penalties - self.welfare(sums)[0])

    def gradient(self, trial: Trial, sums: Sums) -> Floats:
        charge = self.supply * self._oversold(sums)[1]
        price = self.problem.shop.price
        return trial.slopes(self._weight(sums), price, charge, self.barrier, self.workers)

    def lift(self, trial: Trial, sums: Sums) -> Floats:
        """The part of the gradient that raises quantities, as a measure of each one's stiffness."""
        free = np.zeros(trial.shape[1])
        return -trial.slopes(self._weight(sums), free, free, self.barrier, self.workers)

    def welfare(self, sums: Sums) -> tuple[float, Floats]:
        """The welfare, and its slope in each user's surplus."""
        goal = self.goal
        with np.errstate(all="ignore"):  # a step too far leaves some user with a loss
            if not isinstance(goal, LevelGoal):
                return goal.value(sums.surplus - goal.sure), goal.marginal(sums.surplus - goal.sure)
            # The least share has a kink too, so the logarithm of a power mean stands in for it.
            surplus, slope = sums.surplus[goal.counted], np.zeros(len(sums.surplus))
            level = np.log(goal.worth * surplus / goal.utopia)
            mean = -self.corner * np.logaddexp.reduce(-level / self.corner)
            slope[goal.counted] = np.exp((mean - level) / self.corner) / surplus
            return float(mean), slope

    def _weight(self, sums: Sums) -> Floats:
        return self.welfare(sums)[1] + self.floor * self._short(sums)[1]

    def _oversold(self, sums: Sums) -> tuple[Floats, Floats]:
        supply = self.problem.shop.supply
        return _hinge(sums.allocated - supply, self.corner * supply)

    def _short(self, sums: Sums) -> tuple[Floats, Floats]:
        floor = self.problem.floor
        return _hinge(floor - sums.surplus, self.corner * np.abs(floor))


def _hinge(excess: Floats, width: Floats) -> tuple[Floats, Floats]:
    """`pos(excess)`, bent from `-width` to 0, and its slope."""
    width = np.where(width < np.inf, width, 0)
    bend = np.divide(excess, width, out=np.where(excess > 0, 0.0, -1.0), where=width > 0)
    slope = (1 + bend).clip(0, 1)
    return np.maximum(excess, 0) + width * slope**2 / 2, slope
