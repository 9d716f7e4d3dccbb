"""The listed pairs that the engine works on, and the passes over them."""

from typing import NamedTuple

import numpy as np

from osa.certificate.record import Prices
from osa.data.arrays import Floats, Positions
from osa.problems.market import Limits
from osa.sweeps.compiler import kernel
from osa.sweeps.listing import NOISE, Listing

MET = 1e-10
"""A load within a few times this share of a limit is at that limit."""
_BIDS = 16  # an item that needs more pairs than this finds the rest in the network


class WorkingSet(NamedTuple):
    """A listing with its limits, and the quantities and users' prices reached so far.

    A minimum of 0 is stored as `-inf`: no quantity can break it, so it never earns a price.
    """

    starts: Positions
    user: Positions
    value: Floats
    capacity: Floats
    quantity: Floats
    user_price: Floats
    user_minimum: Floats
    user_capacity: Floats
    item_minimum: Floats
    item_capacity: Floats

    @classmethod
    def of(
        cls, listing: Listing, users: Limits, items: Limits, user_price: Floats | None
    ) -> "WorkingSet":
        """With nothing allocated."""
        return cls(
            *listing,
            np.zeros(len(listing.user)),
            np.zeros(len(users.capacity)) if user_price is None else users.payable(user_price),
            np.where(users.minimum > 0, users.minimum, -np.inf),
            users.capacity,
            np.where(items.minimum > 0, items.minimum, -np.inf),
            items.capacity,
        )

    def item_of(self, places: Positions) -> Positions:
        return np.searchsorted(self.starts, places, "right") - 1


class Margins(NamedTuple):
    """Each item's best margin where it could take more, and its worst where it could take less.

    A margin is a pair's value less its user's price. Leaving the item unused has a margin of 0,
    or of `-inf` if that breaks its minimum.
    """

    wanted: Floats
    held: Floats

    def regrets(self) -> Floats:
        """What one unit would gain by moving, for each item that would rather move one."""
        moving = self.wanted > self.held
        return self.wanted[moving] - self.held[moving]

    def item_price(self) -> Floats:
        """The price nearest to 0 at which each item wants no more than it has."""
        return np.where(self.held == 0, 0, np.maximum(np.minimum(self.held, 0), self.wanted))


def item_margins(pairs: WorkingSet, noise: float = NOISE) -> Margins:
    """By default, margins that differ only by rounding do not count as a regret."""
    margins = Margins(*np.empty((2, len(pairs.item_capacity))))
    _margins(pairs, float(noise), margins)
    return margins


@kernel
def _margins(pairs: WorkingSet, noise: float, margins: Margins) -> None:
    starts, user, value, capacity, quantity, user_price = pairs[:6]
    for j in range(len(starts) - 1):
        best, worst, load = -np.inf, np.inf, 0.0
        for k in range(starts[j], starts[j + 1]):
            price = user_price[user[k]]
            margin, doubt = value[k] - price, noise * (abs(value[k]) + abs(price))
            best = max(best, margin - doubt if quantity[k] < capacity[k] else -np.inf)
            worst = min(worst, margin + doubt if quantity[k] > 0 else np.inf)
            load += quantity[k]
        if load * (1 - 5 * MET) > pairs.item_minimum[j]:
            best = max(best, 0.0)
        if load * (1 + 5 * MET) < pairs.item_capacity[j]:
            worst = min(worst, 0.0 if load * (1 + 5 * MET) >= pairs.item_minimum[j] else -np.inf)
        margins.wanted[j], margins.held[j] = best, worst


@kernel
def bid(pairs: WorkingSet, user_load: Floats) -> None:
    """Let each empty item take its best pairs at the users' prices, whatever the users' limits."""
    starts, user, value, capacity, quantity, user_price = pairs[:6]
    for j in range(len(starts) - 1):
        load = 0.0
        for _ in range(_BIDS):
            best, place = -np.inf, -1
            for k in range(starts[j], starts[j + 1]):
                margin = value[k] - user_price[user[k]] if quantity[k] < capacity[k] else -np.inf
                best, place = (margin, k) if margin > best else (best, place)
            target = pairs.item_capacity[j] if best > 0 else pairs.item_minimum[j]
            if place < 0 or load >= target * (1 - MET):
                break
            amount = min(capacity[place] - quantity[place], target - load)
            quantity[place] += amount
            user_load[user[place]] += amount
            load += amount
            if load >= target:
                break


@kernel
def trim(pairs: WorkingSet) -> None:
    """Cut quantities until no user is over capacity."""
    room = pairs.user_capacity.copy()
    for k in range(len(pairs.user)):
        pairs.quantity[k] = min(pairs.quantity[k], room[pairs.user[k]])
        room[pairs.user[k]] -= pairs.quantity[k]


def extended(pairs: WorkingSet, more: Listing, floor: Floats | None = None) -> WorkingSet:
    """Add the new pairs among `more`, and drop the empty ones with a margin under `floor`."""
    size = len(pairs.user) + len(more.user)
    floor = np.full(len(pairs.item_capacity), -np.inf) if floor is None else floor
    starts, user = np.zeros_like(pairs.starts), np.empty(size, np.int32)
    value, capacity, quantity = np.empty(size), np.empty(size), np.zeros(size)
    _merge(pairs, more, floor, Listing(starts, user, value, capacity), quantity)
    kept = slice(starts[-1])
    return WorkingSet(starts, user[kept], value[kept], capacity[kept], quantity[kept], *pairs[5:])


@kernel
def _merge(pairs: WorkingSet, more: Listing, floor: Floats, out: Listing, quantity: Floats) -> None:
    listed_by, count = np.full(len(pairs.user_price), -1), 0
    for j in range(len(floor)):
        for k in range(pairs.starts[j], pairs.starts[j + 1]):
            i = pairs.user[k]
            if pairs.capacity[k] > 0 and (
                pairs.quantity[k] > 0 or pairs.value[k] - pairs.user_price[i] >= floor[j]
            ):
                out.user[count], out.value[count] = i, pairs.value[k]
                out.capacity[count], quantity[count] = pairs.capacity[k], pairs.quantity[k]
                listed_by[i], count = j, count + 1
        for k in range(more.starts[j], more.starts[j + 1]):
            if more.capacity[k] > 0 and listed_by[more.user[k]] != j:
                out.user[count], out.value[count] = more.user[k], more.value[k]
                out.capacity[count], count = more.capacity[k], count + 1
        out.starts[j + 1] = count


def shadow_prices(pairs: WorkingSet, prices: Prices) -> Prices:
    """Prices at which a pair that holds all of its user, or all of its item, gains nothing.

    Such a pair is limited by that side's capacity, so its gain is part of that side's price.
    """
    prices = Prices(prices.user + 0.0, prices.item + 0.0)  # copies, without negative zeros
    _move_gains(pairs, prices.user, prices.item)
    return prices


@kernel
def _move_gains(pairs: WorkingSet, user_price: Floats, item_price: Floats) -> None:
    for j in range(len(item_price)):
        for k in range(pairs.starts[j], pairs.starts[j + 1]):
            i = pairs.user[k]
            if pairs.quantity[k] == pairs.user_capacity[i]:
                user_price[i] = max(user_price[i], pairs.value[k] - item_price[j])
            elif pairs.quantity[k] == pairs.item_capacity[j]:
                item_price[j] = max(item_price[j], pairs.value[k] - user_price[i])
