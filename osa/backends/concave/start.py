"""Where to begin: at an earlier solution, at that of an easier stand-in, or at a guess."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from osa.backends.concave import stand_ins
from osa.backends.concave.bidders import LARGE
from osa.backends.concave.clearing import Clearing
from osa.backends.concave.search import Rehearsal, Search, Start
from osa.certificate.record import Prices
from osa.data.arrays import Floats
from osa.data.errors import InfeasibleError
from osa.data.pairs import SparsePairs
from osa.problems.per import PER

_SLIVER = 0.01  # of a lot. A smaller purchase is all but linear in its surplus.
_LEAST_SAMPLE = 128  # items


def start_of(search: Search) -> Start:
    goal, warm = search.goal, search.settings.warm_start
    if goal.welfare.least_marginal and not len(search.floors.users):
        guess = _no_prices(search) if warm is None else np.fmax(warm.item, 0)
        return Start(goal.least_weight, guess, False, False)
    if warm is not None:
        return _from(search, warm, relative=False)
    return _from_sample(search) or _from_softer(search) or _guess(search)


def _guess(search: Search) -> Start:
    goal, contest, utopia = search.goal, search.contest, search.utopia
    bidders = goal.at_stake > 0
    weight = goal.marginal(goal.at_stake / 2)
    met = search.problem.shop.supply[contest.items] / utopia.demand[contest.items]
    if goal.insatiable.any() and np.median(met) < 0.02:
        # If everybody is to win a little of very little, their best bids must be about level.
        # A utopia grows roughly as the square of a bid.
        stake = goal.at_stake[bidders]
        weight[bidders] = np.median(weight[bidders]) * np.sqrt(np.median(stake) / stake)
    return Start(weight, _no_prices(search), True, True)


def _from(search: Search, prices: Prices, *, relative: bool) -> Start:
    """A user whom `prices` do not know starts at a guess, on the same scale as the others."""
    weight, bidders = _guess(search).weight, search.goal.at_stake > 0
    known = bidders & (prices.user > 0) & np.isfinite(prices.user)
    if known.any():
        weight[bidders] *= np.median(prices.user[known] / weight[known])
        weight[known] = prices.user[known]
    weight = np.maximum(weight, search.goal.least_weight)
    return Start(
        weight, np.fmax(prices.item, 0), relative or not known.any(), not known[bidders].all()
    )


def _from_sample(search: Search) -> Start | None:
    """Users who buy many items have nearly the same weights in a shop with a sample of them."""
    goal, contest, (n_users, n_items) = search.goal, search.contest, search.problem.shop.shape
    if isinstance(search.problem.shop.coefficients, SparsePairs):  # there are no sweeps to save
        return None
    wide, large = n_items >= 32 * n_users, len(contest.items) * n_users >= LARGE
    stride = 32 if wide or contest.bidders.dense else 8
    worthwhile = wide or (
        large and (contest.bidders.dense or len(contest.bidders.needy) > n_users / 8)
    )
    if search.rehearsal or not worthwhile or n_items < stride * _LEAST_SAMPLE:
        return None
    problem = stand_ins.sampled(
        search.problem, np.arange(0, n_items, stride), search.settings.workers
    )
    if (found := _rehearse(search, problem, Rehearsal(tol=1e-2, screenings=2))) is None:
        return None
    small, point = found
    with np.errstate(all="ignore"):
        # The same share of a larger utopia has another marginal welfare. A user's weight follows
        # that as far as their own curvature, rather than the competition, sets it.
        share = point.surplus / small.goal.at_stake
        change = goal.marginal(share * goal.at_stake) / small.goal.marginal(point.surplus)
        if not (known := np.isfinite(change) & (change > 0)).any():
            return None
        own = point.weight * small.goal.targets(point.weight, small.floors.need, point.surplus).fall
        common = np.median(change[known])
        weight = point.weight * common * (change / common) ** (own / (own + point.hessian.diagonal))
    return _from(search, Prices(weight, _no_prices(search)), relative=not len(search.floors.users))


def _from_softer(search: Search) -> Start | None:
    """Approach a market of slivers through one whose slivers are ten times as large."""
    shop, items = search.problem.shop, search.contest.items
    items = items[shop.supply[items] > 0]
    each = shop.supply[items] / max(shop.shape[0] / len(items), 1)
    # In a large market, a few odd items are not worth a rehearsal each.
    least = each.min() if shop.coefficients.size < 1e6 else np.median(each)
    if not 1e-30 < least < _SLIVER:
        return None
    size = np.ones(shop.shape[1])
    size[items] = np.minimum(each / (10 * least), 1)
    problem = stand_ins.softened(search.problem, size)
    if (found := _rehearse(search, problem, Rehearsal(tol=1e-4))) is None:
        return None
    return _from(search, Prices(found[1].weight, found[1].shadow_price / size), relative=False)


def _rehearse(search: Search, problem: PER, rehearsal: Rehearsal) -> tuple[Search, Clearing] | None:
    settings = replace(search.settings, tol=rehearsal.tol, report=lambda gap: None)
    with suppress(InfeasibleError):  # a stand-in's floors may be out of reach
        easier = Search(problem, settings, rehearsal)
        if easier.goal.at_stake.any():
            return easier, easier.run(start_of(easier))
    return None


def _no_prices(search: Search) -> Floats:
    return np.zeros(search.problem.shop.shape[1])
