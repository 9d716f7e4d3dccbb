"""From a fractional solution to one in whole units."""

from contextlib import closing
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np

from osa.analysis.unit_search import search
from osa.backends.answer import Answer
from osa.data.arrays import Floats, Mask
from osa.data.errors import InfeasibleError, InputError
from osa.data.pairs import PairCapacity, SparsePairs, listed
from osa.economics.logarithmic import surplus
from osa.problems.market import Limits
from osa.problems.tsm import TSM
from osa.solution.solution import MOST_ROWS, Solution, Status
from osa.solving import solve
from osa.sweeps.allocation import Explicit, gathered
from osa.sweeps.poisson_item import expected_log
from osa.sweeps.workers import Threads, Workers

_EVERY_PAIR = 20_000  # in a market this small, any pair may get a unit
_NUDGE = 1e-12  # a whole number that went through a change of units may have missed by this
_TOL = 1e-6


def round_units(solution: Solution) -> Solution:
    """An allocation near `solution` in whole units, within every limit and above every floor.

    Its gap is measured against the bound on fractional allocations, so it includes the price of
    whole units themselves, and the status is "stalled" unless that gap is 1e-6 or less.

    Raises:
        SolverError: No whole units were found that meet the floors. That cannot happen when they
            come from a baseline in whole units.
        InfeasibleError: No whole units meet a linear problem's minimums.
    """
    if not isinstance(solution, Solution):
        raise InputError(f"round_units takes an osa.Solution, not {type(solution).__name__}")
    started, problem, prices = perf_counter(), solution.problem, solution.answer.prices
    with closing(Threads(solution.threads)) as workers:
        if problem.family == "linear":
            allocation = _linear(solution)
        else:
            allocation = Explicit(_shop(solution, workers))
        certify = problem.served_by("osa.certificate").certify
        certificate = certify(problem, allocation, prices, workers)
    seconds = solution.seconds + perf_counter() - started
    return replace(
        solution,
        answer=Answer(allocation, prices, certificate),
        status=Status.OPTIMAL if certificate.proves(_TOL) else Status.STALLED,
        seconds=seconds,
        gaps=np.vstack([solution.gaps, [seconds, certificate.gap]]),
    )


def _down(amount: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        nearest = np.rint(amount)
        return np.where(abs(amount - nearest) <= _NUDGE * abs(amount), nearest, np.floor(amount))


def _linear(solution: Solution) -> Any:
    """With whole limits every vertex is whole, so solving again gives the best whole units."""
    problem: Any = solution.problem
    market, exceptions = problem.market, problem.market.capacity.exceptions
    users, items = (
        Limits(-_down(-side.minimum), _down(side.capacity)) for side in (market.users, market.items)
    )
    for ids, side in (problem.users, users), (problem.items, items):
        for k in np.flatnonzero(side.minimum > side.capacity)[:1]:
            raise InfeasibleError(
                f"no whole number lies between the minimum and the capacity of {ids.describe(k)}; "
                "widen them",
                **{f"{ids.role}s": [ids.label(k)]},
            )
    capacity = PairCapacity(
        _down(market.capacity.default), exceptions.with_values(_down(exceptions.value))
    )
    whole = problem.with_fields(market=replace(market, capacity=capacity, users=users, items=items))
    return solve(whole, threads=solution.threads, progress=False).answer.allocation


def _shop(solution: Solution, workers: Workers) -> SparsePairs:
    """Round down, give the units left over to those who gain most, and improve on that."""
    problem: Any = solution.problem
    shop, pairs = problem.shop, _candidates(solution)
    user, item, lot = pairs.user, pairs.item, problem.lot[pairs.item]
    supply, units = _down(shop.supply * problem.lot), np.floor(pairs.value * lot)
    if isinstance(problem, TSM):
        a, observed = shop.coefficients_at(user, item), shop.observed.at(user, item)
        low, high = (
            a * expected_log(mean)
            - shop.cost[item] * mean
            - shop.eta * (observed > 0) * (mean - observed) ** 2
            for mean in (units / lot, (units + 1) / lot)
        )
        units += _winners(pairs.with_values(units), high - low, supply)
        return pairs.with_values(units / lot).where(units > 0)
    a, capacity = shop.coefficients.at(user, item), _down(shop.capacity.at(user, item) * lot)
    low, high = (surplus(a, shop.price[item], held / lot) for held in (units, units + 1))
    weight = np.maximum(solution.answer.prices.user, 1e-100)
    gain = weight[user] * (high - low) * (units < capacity)
    units += _winners(pairs.with_values(units), gain, supply)
    before = solution.answer.certificate.user_surplus
    units = search(problem, pairs.with_values(units), a, capacity, supply, before, workers)
    return pairs.with_values(units / lot).where(units > 0)


def _candidates(solution: Solution) -> SparsePairs:
    """The pairs that may get a unit, with the lots that they have."""
    problem: Any = solution.problem
    values, allocation = problem.shop.coefficients, solution.answer.allocation
    if values.size <= _EVERY_PAIR:
        pairs = listed(values)
        return pairs.with_values(allocation.at(pairs.user, pairs.item))
    given = gathered(allocation, MOST_ROWS)
    if given is None:
        raise InputError(
            f"this allocation has more than {MOST_ROWS:,} pairs, which is too many to round; "
            "osa.reserve gives whole lots to each user's best items"
        )
    pairs = SparsePairs.from_columns(*given, values.shape)
    if (baseline := getattr(problem, "baseline", None)) is None:
        return pairs
    return baseline.with_values(np.zeros(baseline.size)).updated(pairs)


def _winners(units: SparsePairs, gain: Floats, supply: Floats) -> Mask:
    """The pairs of largest positive `gain`, as many for each item as it has units left."""
    keen = np.flatnonzero(gain > 0)
    keen = keen[np.lexsort((-gain[keen], units.item[keen]))]
    item, won = units.item[keen], np.zeros(units.size, bool)
    won[keen] = (
        np.arange(len(keen)) - np.searchsorted(item, item) < (supply - units.item_totals())[item]
    )
    return won
