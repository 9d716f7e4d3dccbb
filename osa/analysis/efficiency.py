"""How much surplus an allocation leaves that could be had at nobody's expense."""

import warnings
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from osa.certificate.concave import bound_at, goal_for
from osa.certificate.record import Certificate, Prices
from osa.data.pairs import SparsePairs, listed
from osa.economics.welfare import Utilitarian
from osa.problems.problem import Problem
from osa.solution.solution import MOST_ROWS
from osa.solving import solve
from osa.sweeps.allocation import Allocation, gathered
from osa.sweeps.workers import Threads

_TOL = 1e-7  # of the total surplus; a smaller gap is reported as 0
_ENOUGH = 1e-4  # a solve that stalls further off than this has not found the gap


def pareto_gap(
    problem: Problem, allocation: Allocation, certificate: Certificate, prices: Prices | None
) -> float:
    """The most that total surplus can rise while nobody's falls.

    It is NaN if the allocation is infeasible, or if the problem is too large or too hard to tell.
    Any `prices` that came with the allocation may spare a solve.
    """
    if not certificate.feasible:
        return np.nan
    if problem.family == "concave":
        gap = _by_floors(problem, allocation, certificate, prices)
    else:
        gap = _by_model(problem, certificate)
    return 0.0 if _is_nothing(gap, certificate) else float(gap)


def _is_nothing(gap: float, certificate: Certificate) -> bool:
    return bool(gap <= _TOL * np.abs(certificate.user_surplus).sum())


def _by_floors(
    problem: Any, allocation: Allocation, certificate: Certificate, prices: Prices | None
) -> float:
    """It is itself a PIP: utilitarian, with the allocation as its baseline."""
    surplus = certificate.user_surplus
    improvement = problem.with_fields(
        welfare=Utilitarian(), weights=np.ones(len(surplus)), floor=surplus
    )
    if prices is not None and (prices.user > 0).any():
        # The best for some positive weights is efficient. Scaled to 1 or more, they prove it.
        least = prices.user[prices.user > 0].min()
        with np.errstate(all="ignore"), closing(Threads()) as workers:
            scaled = Prices(np.maximum(prices.user / least, 1), prices.item / least)
            bound = bound_at(improvement, goal_for(improvement, workers), scaled, workers)
        if _is_nothing(bound - surplus.sum(), certificate):
            return 0.0
    if (given := gathered(allocation, MOST_ROWS)) is None:
        return np.nan
    baseline = SparsePairs.from_columns(*given, problem.shop.shape)
    best = solve(improvement.with_fields(baseline=baseline), tol=_TOL)
    return best.objective - surplus.sum() if best.gap <= _ENOUGH else np.nan


def _by_model(problem: Any, certificate: Certificate) -> float:
    """A floor for each user is a side constraint, which only the cvxpy model can take."""
    surplus, sign = certificate.user_surplus, getattr(problem, "sign", 1)
    linear = problem.family == "linear"
    if linear or not problem.shop.eta:
        # The objective is everybody's total surplus, so its own gap bounds this one.
        most = sign * (solve(problem, tol=_TOL / 10).bound - certificate.objective)
        if _is_nothing(most, certificate):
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
    shop, pairs = problem.shop, listed(problem.shop.coefficients)
    kept = pairs.where(shop.coefficients_at(pairs.user, pairs.item) >= 0)
    room = kept.with_values(certificate.allocated[kept.item])
    return problem.with_fields(shop=replace(shop, observed=room, eta=0.0))
