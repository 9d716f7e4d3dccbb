"""The linear engine: exact allocations and shadow prices for Assignment, Lending and Freelancing."""

import numpy as np

from osa.backends.answer import Answer, Settings
from osa.backends.linear.filling import fill
from osa.backends.linear.listed import solve_listed
from osa.backends.linear.balancing import Shortage
from osa.backends.linear.swept import rounds
from osa.backends.linear.working_set import WorkingSet, item_margins, shadow_prices, trim
from osa.certificate.linear import judge, listed_bound, swept_bound
from osa.certificate.record import Prices
from osa.data.arrays import Floats
from osa.data.errors import InfeasibleError, SolverError
from osa.data.pairs import SparsePairs
from osa.problems.lending import Lending
from osa.problems.linear import LinearProblem
from osa.sweeps.allocation import Explicit
from osa.sweeps.listing import Listing, limited, turned
from osa.sweeps.pricing import Sweeper

_EXACT = 1 << 22  # with no more pairs than this, sweeps are so cheap that they go on to the optimum


def solve(problem: LinearProblem, settings: Settings) -> Answer:
    """The optimum, or a feasible allocation if time runs out."""
    market = problem.market
    try:
        if isinstance(problem, Lending) and isinstance(market.values, SparsePairs):
            answer = _filled(problem, settings)
        else:
            answer = (_swept if market.listed is None else _listed)(problem, settings)
    except Shortage as shortage:
        raise _explained(problem, shortage) from None
    if not answer.certificate.feasible:
        raise SolverError(
            "time ran out before any allocation met the minimums; allow a longer time_limit"
            if settings.out_of_time()
            else "rounding kept the allocation from meeting its limits, which differ too much in "
            "size; give inf in place of a huge limit"
        )
    return answer


def _filled(problem: Lending, settings: Settings) -> Answer:
    market = problem.market
    bids, spread = market.capacity.exceptions, problem.max_rate - problem.risk_free_rate
    lent, prices = fill(bids, spread, market.users.capacity, market.items.capacity, settings)
    allocation = Explicit(bids.with_values(lent))
    certificate = judge(problem, allocation, listed_bound(market, prices))
    settings.report(certificate.gap)
    return Answer(allocation, prices, certificate)


def _listed(problem: LinearProblem, settings: Settings) -> Answer:
    market = problem.market
    assert market.listed is not None
    stored, capacity = market.listed
    users, items = market.users, market.items
    listing = limited(Listing(stored.starts, stored.user, stored.value, capacity), users, items)
    if market.turns:
        listing, users, items = turned(listing, stored.n_users), items, users
    pairs = solve_listed(listing, users, items, _warm(problem, settings), settings)
    prices = Prices(pairs.user_price, item_margins(pairs, noise=0).item_price())
    allocation, prices = _read(problem, pairs, prices, settings)
    certificate = judge(problem, allocation, listed_bound(market, prices))
    settings.report(certificate.gap)
    return Answer(allocation, prices, certificate)


def _swept(problem: LinearProblem, settings: Settings) -> Answer:
    market = problem.market.turned if problem.market.turns else problem.market
    workers = settings.workers
    sweeper = Sweeper(market, workers.share(market), workers, np.arange(market.shape[1]))
    tol = settings.tol if problem.n_pairs > _EXACT else 0
    for pairs, item_price, offers in rounds(sweeper, _warm(problem, settings), settings):
        bound, item_price = swept_bound(market, item_price, offers)
        allocation, prices = _read(problem, pairs, Prices(offers.user_price, item_price), settings)
        answer = Answer(allocation, prices, judge(problem, allocation, bound))
        settings.report(answer.certificate.gap)
        if answer.certificate.proves(tol) or settings.out_of_time():
            break
    return answer


def _warm(problem: LinearProblem, settings: Settings) -> Floats | None:
    """The earlier prices of the side that the engine calls users."""
    if settings.warm_start is None:
        return None
    price = settings.warm_start.item if problem.market.turns else settings.warm_start.user
    known = np.isfinite(price)
    return np.where(known, price, np.median(price[known])) if known.any() else None


def _read(problem: LinearProblem, pairs: WorkingSet, prices: Prices, settings: Settings) -> tuple[Explicit, Prices]:
    """The allocation and the prices, turned back if the market was turned."""
    if settings.out_of_time():
        trim(pairs)
    places = np.flatnonzero(pairs.quantity)
    sides = pairs.user[places], pairs.item_of(places)
    prices = shadow_prices(pairs, prices)
    if problem.market.turns:
        sides, prices = sides[::-1], Prices(prices.item, prices.user)
    quantities = SparsePairs.from_columns(*sides, pairs.quantity[places], problem.market.shape)
    return Explicit(quantities), prices


def _explained(problem: LinearProblem, shortage: Shortage) -> InfeasibleError:
    market = problem.market
    users, items = (shortage.users, shortage.items)[:: -1 if market.turns else 1]
    sides = (problem.users, users, market.users), (problem.items, items, market.items)
    (ids, lacking, limits), (other_ids, full, _) = sides[:: -1 if market.turns == shortage.users_lack else 1]
    need = limits.minimum[lacking].sum()
    reach = max(need - shortage.amount, 0)
    because = f", with {other_ids.describe(full)} at capacity" if len(full) else ""
    return InfeasibleError(
        f"the problem is infeasible: {ids.describe(lacking)} must have {need:.12g} in all, but the "
        f"allowed pairs reach at most {reach:.12g}{because}; lower a minimum, raise a capacity or "
        "allow more pairs",
        problem.users.index[users].tolist(),
        problem.items.index[items].tolist(),
    )
