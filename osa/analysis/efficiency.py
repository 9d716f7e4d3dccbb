"""How much surplus an allocation leaves that could be had at nobody's expense."""

from typing import Any

import numpy as np

from osa.certificate.record import Certificate
from osa.data.pairs import SparsePairs
from osa.economics.welfare import Utilitarian
from osa.problems.problem import Problem
from osa.solution.solution import MOST_ROWS
from osa.solving import solve
from osa.sweeps.allocation import Allocation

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
    blocks, rows = [], 0
    for block in allocation.blocks():
        blocks.append(block)
        if (rows := rows + len(block.user)) > MOST_ROWS:
            return np.nan
    user, item, lots = map(np.concatenate, zip(*blocks, strict=True))
    improvement = problem.with_fields(
        welfare=Utilitarian(),
        weights=np.ones(len(problem.users)),
        floor=certificate.user_surplus,
        baseline=SparsePairs.from_columns(user, item, lots, problem.shop.shape),
    )
    best = solve(improvement, tol=_TOL)
    return best.objective - certificate.user_surplus.sum() if best.gap <= _ENOUGH else np.nan


def _by_model(problem: Any, allocation: Allocation, certificate: Certificate) -> float:
    """A floor for each user is a side constraint, which only the cvxpy model can take."""
    surplus, sign = certificate.user_surplus, getattr(problem, "sign", 1)
    linear = problem.family == "linear"
    if linear or (not problem.shop.eta and np.array_equal(problem.shop.price, problem.shop.cost)):
        # The objective is the users' total surplus, so its own gap bounds this one.
        most = sign * (solve(problem, tol=_TOL / 10).bound - certificate.objective)
        if most <= _TOL * np.abs(surplus).sum():
            return most
    if problem.n_pairs > problem.served_by("osa.backends.exact").MOST_PAIRS:
        return np.nan
    if not problem.n_pairs:
        return 0.0

    import cvxpy as cp

    from osa.backends.exact import formulate

    program, unit = formulate(problem), np.abs(surplus).max() or 1.0
    gains = sign * (program.surplus - surplus) / unit
    unhurt = gains >= (-1e-10 if linear else -1e-8)  # the accuracy of the model
    improvement = cp.Problem(cp.Maximize(cp.sum(gains)), [*program.constraints, unhurt])
    try:
        improvement.solve(solver="HIGHS" if linear else "CLARABEL")
    except cp.SolverError:
        return np.nan
    return improvement.value * unit if improvement.status == cp.OPTIMAL else np.nan
