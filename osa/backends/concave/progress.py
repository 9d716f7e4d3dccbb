"""The best allocation and the best bound that a search has seen."""

import numpy as np

from osa.backends.concave.clearing import Clearing
from osa.certificate.concave import gap_of
from osa.certificate.record import Prices
from osa.economics.goal import Goal
from osa.problems.per import PER
from osa.sweeps.utopia import Utopia


class Progress:
    """`best` meets every floor, and `last` need not. `prices` prove `bound`."""

    def __init__(self, problem: PER, utopia: Utopia, goal: Goal) -> None:
        self.problem, self.utopia, self.goal = problem, utopia, goal
        self.best: Clearing | None = None
        self.last: Clearing | None = None
        # With no shadow prices everybody has their utopia, which bounds any welfare.
        self.prices = Prices(goal.marginal(goal.at_stake), np.zeros(len(utopia.demand)))
        self.bound = goal.value(goal.at_stake)
        self._value = -np.inf

    @property
    def gap(self) -> float:
        return np.inf if self.best is None else gap_of(self.goal, self.best.surplus, self.bound)

    def note(self, point: Clearing, bound: float, feasible: bool) -> None:
        """Keep what `point` improves on. Its `bound` holds only if it is exact."""
        if point.rough:
            return
        self.last = point
        if point.exact and bound <= self.bound:
            self.bound, self.prices = bound, self._prices(point)
        if feasible and (value := self.goal.value(point.surplus)) >= self._value:
            self.best, self._value = point, value

    def accept(self, point: Clearing, bound: float) -> None:
        """Keep a point that is right for every user, with its own prices. A sum cannot judge it."""
        self.best, self._value = point, np.inf
        self.bound, self.prices = bound, self._prices(point)

    @property
    def accepted(self) -> bool:
        return self._value == np.inf

    def _prices(self, point: Clearing) -> Prices:
        unit = self.goal.unit(point.weight, self.problem.floor - self.goal.sure, point.surplus)
        return Prices(point.weight / unit, point.shadow_price / unit)
