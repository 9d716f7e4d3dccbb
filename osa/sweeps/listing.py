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
    """All pairs of a market that is listed, with their own capacities."""
    assert market.listed is not None
    pairs, capacity = market.listed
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


def turned(listing: Listing, n_users: int) -> Listing:
    """The same pairs with users and items exchanged."""
    user, value, capacity = np.empty_like(listing.user), *np.empty((2, len(listing.user)))
    other = Listing(np.zeros(n_users + 1, np.int64), user, value, capacity)
    _turn(listing, other)
    return other


@kernel
def _turn(listing: Listing, other: Listing) -> None:
    starts, user, value, capacity = listing
    free = other.starts[1:]  # each entry moves from its user's start to the next user's
    for i in user:
        free[i] += 1
    total = 0
    for i in range(len(free)):
        free[i], total = total, total + free[i]
    for j in range(len(starts) - 1):
        for k in range(starts[j], starts[j + 1]):
            place = free[user[k]]
            free[user[k]] += 1
            other.user[place], other.value[place], other.capacity[place] = j, value[k], capacity[k]
