"""From a clearing, or from the lack of one, to an allocation with its certificate."""

from dataclasses import replace

import numpy as np

from osa.backends.answer import Answer
from osa.backends.concave.contest import Clearing, Contest
from osa.certificate.concave import Totals, conclude, totals_of
from osa.certificate.record import Prices
from osa.data.pairs import SparsePairs
from osa.economics.goal import Goal
from osa.economics.logarithmic import demand
from osa.problems.per import PER
from osa.sweeps.allocation import Explicit
from osa.sweeps.priced import Priced
from osa.sweeps.utopia import Utopia
from osa.sweeps.workers import Workers


def cleared(problem: PER, utopia: Utopia, goal: Goal, point: Clearing, bound: float) -> Answer:
    """The working set's quantities are stored. All others follow from the prices."""
    pairs = point.working_set.pairs
    quantity = np.concatenate(point.quantities)
    explicit = pairs.with_values(quantity).where(quantity > 0)
    priced = np.union1d(np.flatnonzero(~utopia.contested), point.streamed)
    allocation = Priced(problem.shop, point.weight, point.shadow_price, priced, explicit)
    totals = _totals(problem, utopia, explicit)
    totals.allocated[point.streamed] = point.sold[point.streamed]
    totals.surplus[:] += point.streamed_surplus
    totals.user_quantity[:] += point.streamed_quantity
    prices = Prices(point.weight, point.shadow_price)
    return Answer(allocation, prices, conclude(problem, goal, totals, bound))


def fallback(problem: PER, utopia: Utopia, goal: Goal, prices: Prices, bound: float) -> Answer:
    """The baseline, or nothing, on contested items. Everybody has their utopia on the others."""
    shop = problem.shop
    explicit = SparsePairs.empty(shop.shape)
    if (baseline := problem.baseline) is not None:
        # Giving up what is not worth its price only helps.
        a, price = shop.coefficients.at(baseline.user, baseline.item), shop.price[baseline.item]
        quantity = demand(a, price, 0.0, baseline.value)
        explicit = baseline.with_values(quantity)
        explicit = explicit.where((quantity > 0) & utopia.contested[baseline.item])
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


def _totals(problem: PER, utopia: Utopia, explicit: SparsePairs) -> Totals:
    nothing = np.zeros(problem.shop.shape[0])
    totals = totals_of(problem.shop, Explicit(explicit), utopia.contested, nothing)
    return totals._replace(
        user_quantity=totals.user_quantity + utopia.sure_quantity,
        allocated=np.where(utopia.contested, totals.allocated, utopia.demand),
    )
