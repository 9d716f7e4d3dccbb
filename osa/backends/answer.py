"""What every backend is given, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from threading import Event

from osa.certificate.record import Certificate, Prices
from osa.compiling import clock
from osa.problems.problem import Problem
from osa.sweeps.allocation import Allocation
from osa.sweeps.workers import Threads, Workers


@dataclass(frozen=True)
class Settings:
    """How to solve.

    `deadline` is a reading of `clock`. `warm_start` is NaN for a new user or item.
    `report` is called with the gap whenever a backend learns a new one. `earlier` is the problem
    that `warm_start` solved, for a backend that can reuse its work.
    """

    tol: float = 1e-6
    deadline: float = float("inf")
    warm_start: Prices | None = None
    workers: Workers = field(default_factory=Threads)
    report: Callable[[float], None] = lambda gap: None
    earlier: Problem | None = None
    _given_up: Event = field(default_factory=Event, init=False)

    def out_of_time(self, needed: float = 0.0) -> bool:
        """Whether `needed` more seconds would pass the deadline. Once so, time stays up."""
        if clock() + needed >= self.deadline:
            self._given_up.set()
        return self._given_up.is_set()


@dataclass(frozen=True, eq=False)
class Answer:
    """A feasible allocation, the prices that bound the optimum, and what the two prove."""

    allocation: Allocation
    prices: Prices
    certificate: Certificate
