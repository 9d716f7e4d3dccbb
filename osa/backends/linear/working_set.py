"""The listed pairs that the engine works on, and the passes over them."""

from typing import NamedTuple

import numpy as np

from osa.data.arrays import Floats, Positions
from osa.problems.market import Limits
from osa.sweeps.compiler import kernel
from osa.sweeps.listing import NOISE, Listing

MET = 1e-10
"""A load within this share of a limit is at that limit."""
_BIDS = 16  # an item that needs more pairs than this finds the rest in the network


class WorkingSet(NamedTuple):
    """A listing with its limits, and the quantities and prices reached so far.

    A minimum of 0 is stored as `-inf`: no quantity can break it, so it never earns a price.
    """

    starts: Positions
    user: Positions
    value: Floats
    capacity: Floats
    quantity: Floats
    user_price: Floats
    item_price: Floats
    user_minimum: Floats
    user_capacity: Floats
    item_minimum: Floats
    item_capacity: Floats

    @classmethod
    def of(cls, listing: Listing, users: Limits, items: Limits) -> "WorkingSet":
        """Nothing is allocated, and every price is 0."""
        return cls(
            *listing,
            np.zeros(len(listing.user)),
            np.zeros(len(users.capacity)),
            np.zeros(len(items.capacity)),
            np.where(users.minimum > 0, users.minimum, -np.inf),
            users.capacity,
            np.where(items.minimum > 0, items.minimum, -np.inf),
            items.capacity,
        )

    def start_from(self, user_price: Floats) -> None:
        """Take the nearest prices that pay only for limits that exist."""
        low = np.where(self.user_minimum > 0, -np.inf, 0)
        self.user_price[:] = user_price.clip(low, np.where(self.user_capacity < np.inf, np.inf, 0))

    def held_counts(self) -> Positions:
        return np.diff(np.searchsorted(np.flatnonzero(self.quantity), self.starts))

    def item_of(self, places: Positions) -> Positions:
        return np.searchsorted(self.starts, places, "right") - 1


@kernel
def bid(pairs: WorkingSet, user_load: Floats) -> None:
    """Let each item take its best pairs at the users' prices, whatever the users' limits."""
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
def margins(pairs: WorkingSet, wanted: Floats, held: Floats) -> None:
    """Each item's best margin where it could take more, and its worst where it could take less.

    A margin is a pair's value less its user's price; leaving the item unused has a margin of 0.
    No item would choose otherwise if `wanted <= held`.
    """
    starts, user, value, capacity, quantity, user_price = pairs[:6]
    for j in range(len(wanted)):
        best, worst, load = -np.inf, np.inf, 0.0
        for k in range(starts[j], starts[j + 1]):
            price = user_price[user[k]]
            margin, noise = value[k] - price, NOISE * (abs(value[k]) + abs(price))
            best = max(best, margin - noise if quantity[k] < capacity[k] else -np.inf)
            worst = min(worst, margin + noise if quantity[k] > 0 else np.inf)
            load += quantity[k]
        if load * (1 - 5 * MET) > pairs.item_minimum[j]:
            best = max(best, 0.0)
        if load * (1 + 5 * MET) < pairs.item_capacity[j]:
            worst = min(worst, 0.0 if load * (1 + 5 * MET) >= pairs.item_minimum[j] else -np.inf)
        wanted[j], held[j] = best, worst


@kernel
def trim(pairs: WorkingSet) -> None:
    """Cut quantities until no user is over capacity."""
    room = pairs.user_capacity.copy()
    for k in range(len(pairs.user)):
        pairs.quantity[k] = min(pairs.quantity[k], room[pairs.user[k]])
        room[pairs.user[k]] -= pairs.quantity[k]


def item_margins(pairs: WorkingSet) -> tuple[Floats, Floats]:
    wanted, held = np.empty((2, len(pairs.item_price)))
    margins(pairs, wanted, held)
    return wanted, held


def extended(pairs: WorkingSet, more: Listing, floor: Floats) -> WorkingSet:
    """Add the new pairs among `more`, and drop the empty ones with a margin under `floor`."""
    size = len(pairs.user) + len(more.user)
    starts, user = np.zeros_like(pairs.starts), np.empty(size, np.int32)
    value, capacity, quantity = np.empty(size), np.empty(size), np.zeros(size)
    _merge(pairs, more, floor, Listing(starts, user, value, capacity), quantity)
    columns = (column[: starts[-1]] for column in (user, value, capacity, quantity))
    return WorkingSet(starts, *columns, *pairs[5:])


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


@kernel
def move_rents(pairs: WorkingSet) -> tuple[Floats, Floats]:
    """Prices in which a pair that holds all of its item, or all of its user, gains nothing.

    Such a pair is limited by that side's capacity, so its gain is that side's shadow price.
    """
    user_price, item_price = pairs.user_price.copy(), pairs.item_price.copy()
    for j in range(len(item_price)):
        for k in range(pairs.starts[j], pairs.starts[j + 1]):
            i = pairs.user[k]
            if pairs.quantity[k] == pairs.item_capacity[j]:
                item_price[j] = max(item_price[j], pairs.value[k] - user_price[i])
            elif pairs.quantity[k] == pairs.user_capacity[i]:
                user_price[i] = max(user_price[i], pairs.value[k] - item_price[j])
    return user_price, item_price
