"""From a clearing, or from the lack of one, to an allocation with its certificate."""

from dataclasses import replace

import numpy as np

from osa.backends.answer import Answer
from osa.backends.concave.contest import Clearing, Contest
from osa.certificate.concave import Totals, conclude, totals_of
from osa.certificate.record import Prices
from osa.data.arrays import Floats
from osa.data.pairs import SparsePairs
from osa.economics.goal import Goal
from osa.economics.logarithmic import demand
from osa.problems.per import PER
from osa.problems.shop import Shop, user_surplus
from osa.sweeps.allocation import Explicit
from osa.sweeps.priced import Priced
from osa.sweeps.utopia import Utopia
from osa.sweeps.workers import Workers

_MOST_ROUNDS = 30


def cleared(problem: PER, utopia: Utopia, goal: Goal, point: Clearing, bound: float) -> Answer:
    """The working set's quantities are stored. All others follow from the prices."""
    explicit = _stored(point)
    priced = np.union1d(np.flatnonzero(~utopia.contested), point.streamed)
    allocation = Priced(problem.shop, point.weight, point.shadow_price, priced, explicit)
    totals = _totals(problem, utopia, explicit)
    totals.allocated[point.streamed] = point.sold[point.streamed]
    totals.surplus[:] += point.streamed_surplus
    totals.user_quantity[:] += point.streamed_quantity
    prices = Prices(point.weight, point.shadow_price)
    return Answer(allocation, prices, conclude(problem, goal, totals, bound))


def restored(
    problem: PER, utopia: Utopia, goal: Goal, point: Clearing | None, prices: Prices, bound: float
) -> Answer:
    """Users whom `point` leaves below their floor keep their baseline, and the others make way.

    This is the optimum for a group that has no room above its floors, which weights can only
    approach. Without a stored `point`, everybody keeps their baseline on the contested items.
    """
    shop = problem.shop
    explicit = _worth_keeping(problem, utopia)
    if point is not None and not len(point.streamed):
        explicit = _make_way(shop, _stored(point), explicit, problem.floor - goal.sure)
    free = np.flatnonzero(~utopia.contested)
    allocation = Priced(shop, prices.user, np.zeros(shop.shape[1]), free, explicit)
    certificate = conclude(problem, goal, _totals(problem, utopia, explicit), bound)
    return Answer(allocation, prices, certificate)


def with_sold_out_prices(answer: Answer, problem: PER, utopia: Utopia, workers: Workers) -> Answer:
    """Price the items that nobody contests, yet that run out: those with one buyer, or no stock."""
    shop, prices = problem.shop, answer.prices
    items = np.flatnonzero(~utopia.contested & (utopia.demand >= shop.supply))
    if not len(items) or not prices.user.any():
        return answer
    found = Contest(shop, items, workers).open(prices.user).shadow_price
    found[found < 1e-250] = 0  # the bids of users with no weight
    return replace(answer, prices=Prices(prices.user, prices.item + found))


def _stored(point: Clearing) -> SparsePairs:
    quantity = np.concatenate(point.quantities)
    return point.working_set.pairs.with_values(quantity).where(quantity > 0)


def _worth_keeping(problem: PER, utopia: Utopia) -> SparsePairs:
    """The baseline on contested items, less what is not worth its price, which only helps."""
    shop, baseline = problem.shop, problem.baseline
    if baseline is None:
        return SparsePairs.empty(shop.shape)
    a = shop.coefficients.at(baseline.user, baseline.item)
    quantity = demand(a, shop.price[baseline.item], 0.0, baseline.value)
    return baseline.with_values(quantity).where((quantity > 0) & utopia.contested[baseline.item])


def _make_way(shop: Shop, found: SparsePairs, baseline: SparsePairs, need: Floats) -> SparsePairs:
    keeps, rest = np.zeros(shop.shape[0], bool), found
    for _ in range(_MOST_ROUNDS):
        short = ~keeps & (user_surplus(shop, rest) < need * (1 - 1e-13))
        if not short.any():
            return rest.updated(baseline.where(keeps[baseline.user]))
        keeps |= short
        rest = found.where(~keeps[found.user])
        left = (shop.supply - baseline.where(keeps[baseline.user]).item_totals()).clip(min=0)
        share = left[rest.item] / rest.item_totals()[rest.item]
        rest = rest.with_values(rest.value * share.clip(max=1))
    return baseline


def _totals(problem: PER, utopia: Utopia, explicit: SparsePairs) -> Totals:
    nothing = np.zeros(problem.shop.shape[0])
    totals = totals_of(problem.shop, Explicit(explicit), utopia.contested, nothing)
    return totals._replace(
        user_quantity=totals.user_quantity + utopia.sure_quantity,
        allocated=np.where(utopia.contested, totals.allocated, utopia.demand),
    )
