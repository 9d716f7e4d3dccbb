"""A check of anyone's allocation."""

from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from osa.certificate.record import FEASIBLE, Certificate, Prices, relative_gap
from osa.data.aligning import read_quantities
from osa.data.arrays import Floats
from osa.data.errors import InputError
from osa.data.ids import Ids
from osa.data.numbers import FINITE
from osa.problems.problem import Problem, check_problem
from osa.solution.solution import Solution
from osa.solving import solve
from osa.sweeps.allocation import Allocation, Explicit
from osa.sweeps.workers import Threads

_TOL = 1e-8  # of the solve whose prices give the bound, so that the gap is the allocation's own


@dataclass(frozen=True)
class Verification:
    """What an allocation achieves, and the most that any feasible one could.

    The gap of an allocation that is not `feasible` proves nothing. `oversold` lists the ids of
    the items that it gives out more of than there is.
    """

    feasible: bool
    violation: float
    objective: float
    bound: float
    gap: float
    oversold: list[Any] = field(repr=False)

    def __str__(self) -> str:
        figures = f"objective {self.objective:.10g}, bound {self.bound:.10g}"
        if self.feasible:
            return f"Feasible: {figures}, gap {self.gap:.1e}."
        oversold = ""
        if self.oversold:
            items = Ids.from_index("item", self.oversold, "oversold")
            oversold = f" It oversells {items.describe(np.arange(len(items)))}."
        return (
            f"Not feasible: a limit is broken by {100 * self.violation:.3g}%; {figures}.{oversold}"
        )


def verify(problem: Problem, allocation: Any) -> Verification:
    """Work out an allocation's objective and violation from its quantities alone.

    `allocation` is pair data of quantities, or a `Solution`, whose own claims are ignored.
    """
    check_problem(problem)
    given = read_allocation(problem, allocation, "allocation")
    if isinstance(allocation, Solution) and allocation.problem is problem:
        certificate = certify(problem, given, allocation.answer.prices)
        if allocation.status == "optimal" and certificate.proves(1e-6):
            return _verification(problem, certificate)
    best = solve(problem, tol=_TOL)
    found = certify(problem, given, best.answer.prices)
    if problem.family == "linear" and (best.bound < found.bound) == (problem.sense == "maximize"):
        # A sweep lists as many pairs as the allocation holds, too few to bound a poor one tightly.
        scale = max(abs(best.bound), np.abs(found.user_surplus).sum())
        if (gap := relative_gap(found.objective, best.bound, scale)) < found.gap:
            found = replace(found, bound=best.bound, gap=gap)
    return _verification(problem, found)


def certify(problem: Problem, allocation: Allocation, prices: Prices) -> Certificate:
    """The certificate of the problem's family, from a pass over the allocation's own blocks."""
    with closing(Threads()) as workers:
        return problem.served_by("osa.certificate").certify(problem, allocation, prices, workers)


def read_allocation(problem: Problem, given: Any, name: str) -> Allocation:
    """Quantities by the problem's positions and in its lots. A negative one is a violation."""
    if isinstance(given, Solution):
        own = given.problem
        same_ids = own.users.index.equals(problem.users.index) and own.items.index.equals(
            problem.items.index
        )
        if same_ids and np.array_equal(own.lot, problem.lot):
            return given.answer.allocation
        given = given.allocation
    if given is None:
        raise InputError(f"{name} is None; give pair data of quantities, or a Solution")
    units = read_quantities(given, name, problem.users, problem.items, FINITE)
    return Explicit(units.with_values(units.value / problem.lot[units.item]))


def _verification(problem: Problem, certificate: Certificate) -> Verification:
    oversold = certificate.allocated * (1 - FEASIBLE) > _supply_of(problem)
    return Verification(
        bool(certificate.feasible),
        float(certificate.violation),
        float(certificate.objective),
        float(certificate.bound),
        float(certificate.gap),
        problem.items.index[oversold].tolist(),
    )


def _supply_of(problem: Any) -> Floats:
    """Each item's supply, in lots."""
    return problem.market.items.capacity if problem.family == "linear" else problem.shop.supply
