"""Each solver in turn, until one gives an answer that the certificate proves."""

import warnings
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np

from osa.backends.answer import Answer, Settings
from osa.backends.exact.prepared import Prepared, check_size
from osa.certificate.record import Prices
from osa.compiling import clock
from osa.data.errors import InputError, SolverError
from osa.problems.problem import Problem
from osa.sweeps.allocation import Allocation

# Far tighter than the solvers' defaults, since a limit has to hold to a relative 1e-9.
_OPTIONS: dict[str, dict[str, Any]] = {
    "HIGHS": {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10},
    "CLARABEL": {
        "tol_gap_abs": 1e-11,
        "tol_gap_rel": 1e-11,
        "tol_feas": 1e-11,
        "max_iter": 300,
        "accept_unknown": True,
    },
    "ECOS": {"abstol": 1e-10, "reltol": 1e-10, "feastol": 1e-10, "max_iters": 300},
    "SCS": {"eps_abs": 1e-9, "eps_rel": 1e-9, "max_iters": 20_000},
}
_TIME_LIMIT = {"HIGHS": "time_limit", "CLARABEL": "time_limit", "SCS": "time_limit_secs"}


def solvers_for(problem: Problem) -> list[str]:
    """The installed solvers that take this kind of problem, the most reliable first."""
    installed = cp.installed_solvers()
    return [name for name in problem.served_by("osa.backends.exact").SOLVERS if name in installed]


def solve(problem: Problem, settings: Settings, solver: str | None) -> tuple[Answer, str | None]:
    """An answer, and the solver that found it. None did if time ran out first."""
    family, solvers = problem.served_by("osa.backends.exact"), solvers_for(problem)
    check_size(problem.n_pairs, family.MOST_PAIRS)
    if solver is not None:
        if str(solver).upper() not in solvers:
            raise InputError(
                f"solver is {solver!r}; those installed that solve {type(problem).__name__} are "
                f"{', '.join(solvers)}"
            )
        solvers = [solver.upper()]
    prepared, judge = family.prepare(problem), _Judge(problem, settings)
    outcomes, feasible = [], []
    for name in solvers:
        if settings.out_of_time():
            break
        try:
            answer = judge.answer(*_attempt(prepared, name, settings))
        except _NoPoint as failure:
            outcomes.append(f"{name} {failure}")
            continue
        certificate = answer.certificate
        if certificate.proves(settings.tol):
            return answer, name
        if certificate.feasible:
            feasible.append((answer, name))
            settings.report(certificate.gap)
            outcomes.append(f"{name} left a gap of {certificate.gap:.1e}")
        else:
            outcomes.append(f"{name} broke a limit by {certificate.violation:.1e}")
    # If the problem is infeasible, the gradient backend raises the error that says why.
    fallback = judge.reference
    if settings.out_of_time():
        return min(feasible, key=lambda found: found[0].certificate.gap, default=(fallback, None))
    error = SolverError(f"no solver's answer passed the check: {'; '.join(outcomes)}")
    error.add_note(f"Use backend='gradient', or a larger tol than {settings.tol:g}.")
    raise error


class _NoPoint(Exception):
    """A solver ended with no allocation at all."""


class _Judge:
    """Certifies an allocation with its solver's prices or, failing that, the gradient backend's.

    Any prices give a valid bound, and where floors leave no room a solver's are far from tight.
    """

    def __init__(self, problem: Problem, settings: Settings) -> None:
        self._problem, self._settings = problem, settings

    def answer(self, allocation: Allocation, prices: Prices) -> Answer:
        own = self._certified(allocation, prices)
        if own.certificate.proves(self._settings.tol) or not own.certificate.feasible:
            return own
        borrowed = self._certified(allocation, self.reference.prices)
        return own if own.certificate.gap <= borrowed.certificate.gap else borrowed

    @cached_property
    def reference(self) -> Answer:
        given = self._settings
        settings = Settings(given.tol / 10, given.deadline, workers=given.workers)
        return self._problem.served_by("osa.backends").solve(self._problem, settings)

    def _certified(self, allocation: Allocation, prices: Prices) -> Answer:
        certify = self._problem.served_by("osa.certificate").certify
        certificate = certify(self._problem, allocation, prices, self._settings.workers)
        return Answer(allocation, prices, certificate)


def _attempt(prepared: Prepared, solver: str, settings: Settings) -> tuple[Allocation, Prices]:
    _run(prepared.program, solver, settings)
    found = prepared.read()
    while (rest := prepared.rest()) and not settings.out_of_time():
        try:
            _run(rest.program, solver, settings)
        except _NoPoint:
            break
        prepared, found = rest, rest.read()
    return found


def _run(program: cp.Problem | None, solver: str, settings: Settings) -> None:
    if program is None:
        return
    options = dict(_OPTIONS[solver])
    if solver in _TIME_LIMIT and np.isfinite(settings.deadline):
        options[_TIME_LIMIT[solver]] = max(settings.deadline - clock(), 1e-3)
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")  # the certificate is the judge of accuracy
            program.solve(solver=solver, warm_start=False, **options)
    except Exception as error:  # each solver fails in its own way, and the next may not
        raise _NoPoint(f"raised {type(error).__name__} ({error})") from error
    quantity = program.quantity.value
    if quantity is None or not np.isfinite(quantity).all():
        raise _NoPoint(f"ended as {program.status}")
