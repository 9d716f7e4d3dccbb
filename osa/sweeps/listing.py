"""The pairs of a linear market as flat arrays, each with a finite capacity."""

from typing import NamedTuple

import numpy as np

from osa.compiler import kernel
from osa.data.arrays import Floats, Positions
from osa.problems.market import Limits, Market

NOISE = 2.0**-48
"""A few roundings of a margin, as a share of the value and the price that it is made of."""


class Listing(NamedTuple):
    """Item `j` owns the pairs `starts[j]:starts[j + 1]`."""

    starts: Positions
    user: Positions
    value: Floats
    capacity: Floats

    def of_items(self, items: Positions) -> "Listing":
        counts = self.starts[items + 1] - self.starts[items]
        starts = np.append(0, np.cumsum(counts))
        places = np.repeat(self.starts[items] - starts[:-1], counts) + np.arange(starts[-1])
        return Listing(starts, self.user[places], self.value[places], self.capacity[places])


def listing_of(market: Market) -> Listing:
    """All pairs of a market, with their own capacities."""
    pairs, capacity = market.every_pair()
    return Listing(pairs.starts, pairs.user, pairs.value, capacity)


def limited(listing: Listing, users: Limits, items: Limits) -> Listing:
    """The same pairs, each with a finite capacity that some optimum respects."""
    capacity = np.empty(len(listing.user))
    _limit(listing, users.minimum, users.capacity, items.minimum, items.capacity, capacity)
    return listing._replace(capacity=capacity)


@kernel
def _limit(
    listing: Listing, need: Floats, room: Floats, demand: Floats, supply: Floats, out: Floats
) -> None:
    starts, user, value, capacity = listing
    for j in range(len(supply)):
        for k in range(starts[j], starts[j + 1]):
            out[k] = min(capacity[k], room[user[k]], supply[j])
            # A pair of no value serves only a minimum. At twice that, this limit never binds.
            if value[k] <= 0:
                out[k] = min(out[k], 2 * max(need[user[k]], demand[j]))
