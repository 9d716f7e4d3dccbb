"""The certificate of a linear problem.

For any prices `u` and `p`, no allocation is worth more than

    sum_i u_i limit_i  +  sum_j p_j limit_j  +  sum_ij capacity_ij max(0, value_ij - u_i - p_j)

where a positive price pays for a capacity and a negative one for a minimum.
"""

from typing import NamedTuple

import numpy as np

from osa.certificate.record import FEASIBLE, Certificate, Prices, relative_excess, relative_gap
from osa.compiler import kernel
from osa.data.arrays import Floats
from osa.data.pairs import SparsePairs
from osa.problems.linear import LinearProblem
from osa.problems.market import Limits, Market
from osa.sweeps.allocation import Allocation, Block
from osa.sweeps.listing import NOISE, Listing, limited, listing_of
from osa.sweeps.pricing import Offers, Sweeper
from osa.sweeps.workers import Workers


class Bound(NamedTuple):
    """A bound on the market's value, the most that rounding moved it, and the values it read."""

    value: float
    rounding: float
    values: Floats


def certify(
    problem: LinearProblem, allocation: Allocation, prices: Prices, workers: Workers
) -> Certificate:
    """Check any allocation against every limit, and bound the optimum by any prices."""
    market = problem.market
    if isinstance(market.values, SparsePairs) or not market.is_swept:
        return judge(problem, allocation, _listed_bound(market, prices))
    held = np.zeros(max(market.shape) if market.turns else market.shape[1], np.int64)
    for block in allocation.blocks():
        held += np.bincount(block.user if market.turns else block.item, minlength=len(held))
    if market.turns:
        market, prices = market.turned, Prices(prices.item, prices.user)
    prices = _payable(market, prices)
    sweeper = Sweeper.of(market, workers)
    offers = sweeper.offers(prices.user, prices.item, held + 1)
    return judge(problem, allocation, swept_bound(market, prices.item, offers)[0])


def judge(problem: LinearProblem, allocation: Allocation, bound: Bound) -> Certificate:
    """The certificate of an allocation, given a bound."""
    market, (m, n) = problem.market, problem.market.shape
    surplus, taken, allocated = np.zeros(m), np.zeros(m), np.zeros(n)
    size = violation = 0.0
    for block in allocation.blocks():
        value, capacity = _terms(market, block)
        size += _add_up(block, value, surplus, taken, allocated)
        violation = max(violation, relative_excess(block.quantity, capacity))
        violation = max(violation, float(block.quantity.min(initial=0) < 0))
    for load, limits in (taken, market.users), (allocated, market.items):
        over, under = relative_excess(load, limits.capacity), relative_excess(limits.minimum, load)
        violation = max(violation, over, under)
    total = float(surplus.sum())
    # Prices far larger than any value could hide a real gap in their rounding, so that counts.
    excused = min(bound.rounding, FEASIBLE * (size or _least(bound.values) * allocated.sum()))
    best = bound.value + (bound.rounding - excused)
    gap = relative_gap(total, best, max(abs(best), size), excused + 4 * NOISE * size)
    best = best if gap else total
    sign = problem.sign
    objective, best = sign * total + 0.0, sign * best + 0.0
    return Certificate(objective, best, gap, violation, sign * surplus + 0.0, taken, allocated)


def _listed_bound(market: Market, prices: Prices) -> Bound:
    listing, prices = listing_of(market), _payable(market, prices)
    users, items = _reachable(market)
    rents = _rents(limited(listing, market.users, market.items), prices.user, prices.item)
    return _total(listing, _paid(prices.user, users), _paid(prices.item, items) + rents)


def swept_bound(market: Market, item_price: Floats, offers: Offers) -> tuple[Bound, Floats]:
    """The bound from a sweep, and the item prices that attain it.

    No pair that the sweep left out may gain, so an item's price is raised to cover those, or to
    cover every pair if that is cheaper.
    """
    users, items = _reachable(market)
    covering = np.maximum(item_price, offers.unlisted), np.maximum(item_price, offers.best)
    partly, wholly = (
        _paid(price, items) + _rents(offers.listing, offers.user_price, price) for price in covering
    )
    bound = _total(offers.listing, _paid(offers.user_price, users), np.minimum(partly, wholly))
    return bound, np.where(partly < wholly, *covering)


def _payable(market: Market, prices: Prices) -> Prices:
    return Prices(market.users.payable(prices.user), market.items.payable(prices.item))


def _reachable(market: Market) -> tuple[Limits, Limits]:
    """Capacities cut to what the other side could supply, so that a huge one adds no error."""
    most = market.most_a_pair
    users, items = market.users, market.items
    for_user, for_item = (np.minimum(side.capacity, most).sum() for side in (items, users))
    return (
        Limits(users.minimum, np.minimum(users.capacity, for_user)),
        Limits(items.minimum, np.minimum(items.capacity, for_item)),
    )


def _paid(price: Floats, limits: Limits) -> Floats:
    return price * np.where(price > 0, limits.capacity, limits.minimum)


def _total(listing: Listing, *parts: Floats) -> Bound:
    terms = np.concatenate(parts)
    return Bound(float(terms.sum()), 4 * NOISE * float(np.abs(terms).sum()), listing.value)


def _least(values: Floats) -> float:
    """The smallest value that is not 0, which gives a scale to an allocation that has none."""
    return float(np.abs(values[values != 0]).min()) if values.any() else 1.0


@kernel
def _rents(listing: Listing, user_price: Floats, item_price: Floats) -> Floats:
    """What each item's pairs would gain at these prices if they were full."""
    starts, user, value, capacity = listing
    rents = np.zeros(len(item_price))
    for j in range(len(item_price)):
        total = 0.0
        for k in range(starts[j], starts[j + 1]):
            price = user_price[user[k]]
            gain = value[k] - price - item_price[j]
            total += capacity[k] * gain if gain > NOISE * (abs(value[k]) + abs(price)) else 0.0
        rents[j] = total
    return rents


def _terms(market: Market, block: Block) -> tuple[Floats, Floats]:
    """The value and the capacity of each pair of a block. Both are 0 for an absent pair."""
    values, capacity = market.values, market.capacity.at(block.user, block.item)
    if not isinstance(values, SparsePairs):
        return values.at(block.user, block.item), capacity
    value = values.at(block.user, block.item, np.nan)
    absent = np.isnan(value)
    value[absent] = capacity[absent] = 0
    return value, capacity


@kernel
def _add_up(
    block: Block, value: Floats, surplus: Floats, taken: Floats, allocated: Floats
) -> float:
    size = 0.0
    for k in range(len(value)):
        quantity = block.quantity[k]
        surplus[block.user[k]] += value[k] * quantity
        taken[block.user[k]] += quantity
        allocated[block.item[k]] += quantity
        size += abs(value[k] * quantity)
    return size
