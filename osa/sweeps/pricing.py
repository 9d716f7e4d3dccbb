"""Run the sweep for offers over many items, each of which asks for its own number."""

from typing import Any, NamedTuple

import numpy as np

from osa.data.arrays import Floats, Positions
from osa.problems.market import Market
from osa.sweeps.listing import Listing, limited
from osa.sweeps.offers import best_offers
from osa.sweeps.workers import Workers


class Offers(NamedTuple):
    """The pairs found, each item's `best` margin, and the most that one of its others can have."""

    listing: Listing
    best: Floats
    unlisted: Floats


def sweep(
    market: Market,
    shared: Any,
    workers: Workers,
    items: Positions,
    user_price: Floats,
    floor: Floats,
    counts: Positions,
) -> Offers:
    """About `counts[k]` offers above `floor[k]` for `items[k]`, which is item `k` of the result.

    `shared` is the workers' handle on the market.
    """
    m, n = market.shape
    user_price = np.where(market.users.capacity > 0, user_price, np.inf)
    floors = np.zeros(n)
    floors[items] = floor
    # Few distinct counts keep the sweep in few pieces.
    counts = np.minimum(2 ** np.ceil(np.log2(counts)).astype(np.int64), m)
    starts = np.append(0, np.cumsum(counts))
    user, value = np.empty(starts[-1], np.int32), np.empty(starts[-1])
    for count in np.unique(counts).tolist():
        group = np.flatnonzero(counts == count)
        chunks = workers.split(items[group], m)
        done = 0
        for found in workers.map(best_offers, shared, chunks, user_price, floors, count):
            places = starts[group[done : done + len(found[0])], None] + np.arange(count)
            user[places], value[places] = found
            done += len(places)
    offered = user >= 0
    margin = np.where(offered, value - user_price[user], -np.inf)
    best = np.maximum.reduceat(margin, starts[:-1])
    least = np.where(counts < m, np.minimum.reduceat(margin, starts[:-1]), -np.inf)
    starts = np.append(0, np.cumsum(offered))[starts]
    listing = listing_of(market, items, starts, user[offered], value[offered])
    return Offers(listing, np.maximum(best, floor), np.maximum(least, floor))


def listing_of(
    market: Market, items: Positions, starts: Positions, user: Positions, value: Floats
) -> Listing:
    """Add to some pairs of `items` their capacities."""
    capacity = market.capacity.at(user, np.repeat(items, np.diff(starts)))
    return limited(Listing(starts, user, value, capacity), market.users, market.items.take(items))
