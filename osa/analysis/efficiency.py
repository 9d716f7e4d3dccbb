"""How much surplus an allocation leaves that could be had at nobody's expense."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from osa.certificate.record import Certificate
from osa.data.pairs import SparsePairs
from osa.economics.welfare import Utilitarian
from osa.problems.problem import Problem
from osa.solution.solution import MOST_ROWS
from osa.solving import solve
from osa.sweeps.allocation import Allocation, gathered

_TOL = 1e-7  # of the total surplus; a smaller gap is reported as 0
_ENOUGH = 1e-4  # a solve that stalls further off than this has not found the gap


def pareto_gap(problem: Problem, allocation: Allocation, certificate: Certificate) -> float:
    """The most that total surplus can rise while nobody's falls.

    It is NaN if the allocation is infeasible, or if the problem is too large or too hard to tell.
    """
    if not certificate.feasible:
        return np.nan
    find = _by_floors if problem.family == "concave" else _by_model
    gap = find(problem, allocation, certificate)
    return 0.0 if gap <= _TOL * np.abs(certificate.user_surplus).sum() else float(gap)


def _by_floors(problem: Any, allocation: Allocation, certificate: Certificate) -> float:
    """It is itself a PIP: utilitarian, with the allocation as its baseline."""
    if (given := gathered(allocation, MOST_ROWS)) is None:
        return np.nan
    improvement = problem.with_fields(
        welfare=Utilitarian(),
        weights=np.ones(len(problem.users)),
        floor=certificate.user_surplus,
        baseline=SparsePairs.from_columns(*given, problem.shop.shape),
    )
    best = solve(improvement, tol=_TOL)
    return best.objective - certificate.user_surplus.sum() if best.gap <= _ENOUGH else np.nan


def _by_model(problem: Any, allocation: Allocation, certificate: Certificate) -> float:
    """A floor for each user is a side constraint, which only the cvxpy model can take."""
    surplus, sign = certificate.user_surplus, getattr(problem, "sign", 1)
    linear = problem.family == "linear"
    if linear or not problem.shop.eta:
        # The objective is everybody's total surplus, so its own gap bounds this one.
        most = sign * (solve(problem, tol=_TOL / 10).bound - certificate.objective)
        if most <= _TOL * np.abs(surplus).sum():
            return most
    if problem.n_pairs > problem.served_by("osa.backends.exact").MOST_PAIRS:
        return np.nan
    if not problem.n_pairs:
        return 0.0

    import cvxpy as cp
    from scipy.sparse import csr_array

    from osa.backends.exact import formulate

    program = formulate(problem if linear else _with_every_pair(problem, certificate))
    unit = np.abs(surplus).max() or 1.0
    gains = sign * (program.surplus - surplus) / unit
    if not linear and (margin := problem.shop.price - problem.shop.cost).any():
        # Selling less hurts a producer, so each one is a party too.
        item = problem.items.find(program.pairs["item"])
        lots = csr_array(
            (1 / problem.lot[item], (item, np.arange(len(item)))), (len(margin), len(item))
        )
        more = lots @ program.quantity - certificate.allocated
        gains = cp.hstack([gains, cp.multiply(margin / unit, more)])
    unhurt = gains >= (-1e-10 if linear else -1e-8)  # the accuracy of the model
    improvement = cp.Problem(cp.Maximize(cp.sum(gains)), [*program.constraints, unhurt])
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the status is read below
            improvement.solve(solver="HIGHS" if linear else "CLARABEL")
    except cp.SolverError:
        return np.nan
    # Floors leave little or no interior. Clarabel's "inaccurate" is still within `_ENOUGH`.
    found = improvement.status in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE)
    return improvement.value * unit if found else np.nan


def _with_every_pair(problem: Any, certificate: Certificate) -> Problem:
    """A TSM's model drops pairs that are not worth their cost, but a producer may live on them.

    It keeps those that are observed, with room for that much, and with no pull nothing else moves.
    """
    shop, pairs = problem.shop, problem.shop.coefficients
    if not isinstance(pairs, SparsePairs):
        item, user = np.divmod(np.arange(pairs.size), shop.shape[0])
        pairs = SparsePairs.from_columns(user, item, np.zeros(pairs.size), shop.shape)
    kept = pairs.where(shop.coefficients_at(pairs.user, pairs.item) >= 0)
    room = kept.with_values(certificate.allocated[kept.item])
    return problem.with_fields(shop=replace(shop, observed=room, eta=0.0))
