"""Each user's best few items, from one sweep over all pairs."""

from dataclasses import dataclass

import numpy as np

from osa.data.arrays import Floats, Positions
from osa.data.pairs import DensePairs, FactorPairs, PairCapacity, PairValues, SparsePairs
from osa.sweeps.product import Tiles, aligned, tiles_of
from osa.sweeps.shortlist import MINUS_ITEM, bid_of, empty_lists, offer_all, offer_tiles
from osa.sweeps.workers import Workers

_TILE = 16, 128  # users by items: half of the first-level cache
_STORED_AT_ONCE = 1 << 21  # pairs, where they cannot be made inside the kernel
_TINY = 1e-300  # stands for a cost of 0, for which any positive value bids without limit


@dataclass(frozen=True, eq=False)
class Bids:
    """User `i` bids `values[i, j] / (base[j] + slope[j] * rate[i]) - offset[j]` for item `j`."""

    values: PairValues
    capacity: PairCapacity
    base: Floats
    slope: Floats
    offset: Floats
    rate: Floats

    def of(self, value: Floats, user: Positions, item: Positions) -> Floats:
        """The bids of the pairs with these values."""
        cost = np.maximum(self.base[item], _TINY) + self.slope[item] * self.rate[user]
        with np.errstate(over="ignore"):
            return bid_of(value / cost, self.offset[item])


class Shelf:
    """Some of the items, laid out once so that any user's best among them are quickly found.

    A pair's score is its bid, cut to its capacity if `capped`. A capacity of 0 bars it.
    """

    def __init__(self, bids: Bids, items: Positions, capped: bool) -> None:
        self._bids, self._items, self._capped = bids, items, capped
        self._terms = np.array(
            [np.maximum(bids.base, _TINY), bids.slope, bids.offset, bids.capacity.default]
        ).take(items, axis=1)
        self._terms[3] = self._cap(self._terms[3])
        self._place = np.full(len(bids.base), -1, np.int32)
        self._place[items] = np.arange(len(items))
        self._exceptions = bids.capacity.exceptions.of_items(items).transposed()
        # With the two sides swapped, a block is a user's row, and it is items that are packed.
        self._swapped: PairValues | None = None
        if isinstance(bids.values, FactorPairs):
            self._swapped = FactorPairs(bids.values.item_factors[items], bids.values.user_factors)
        elif isinstance(bids.values, SparsePairs):
            self._swapped = bids.values.of_items(items).transposed()

    def best(
        self, users: Positions, k: int, least: float, barred: SparsePairs, workers: Workers
    ) -> Floats:
        """The lists of `users`, of scores above `least`. `barred` has a column for each of them."""
        limits = self._exceptions.of_items(users)
        if barred.size:
            place = self._place[barred.user]
            barred = barred.where(place >= 0)
            place, zeros = place[place >= 0], np.zeros(barred.size)
            limits = limits.updated(SparsePairs(barred.starts, place, zeros, len(self._items)))
        limits = limits.with_values(self._cap(limits.value))
        lists = empty_lists(len(users), min(k, len(self._items)), least)
        rows = np.arange(len(users))
        chunks = [rows] if 0 < len(rows) <= _TILE[0] else workers.split(rows, len(self._items))
        for _ in workers.map(Shelf._fill, self, chunks, users, limits, lists):
            pass
        found = lists[..., MINUS_ITEM] <= 0
        lists[found, MINUS_ITEM] = -self._items[-lists[found, MINUS_ITEM].astype(np.intp)]
        return lists

    def _cap(self, capacity: Floats) -> Floats:
        return capacity if self._capped else np.where(capacity > 0, np.inf, 0.0)

    def _fill(self, rows: Positions, users: Positions, limits: SparsePairs, lists: Floats) -> None:
        if isinstance(self._swapped, SparsePairs):
            pairs = self._swapped.of_items(users[rows])
            row, place = rows[pairs.item], pairs.user
            bid = self._bids.of(pairs.value, users[row], self._items[place])
            capacity = limits.at(place, row, self._terms[3, place])
            score = np.where(capacity > 0, np.minimum(bid, capacity), -np.inf)
            offer_all(lists, row, place, score, bid)
            return
        step = len(rows) if self._swapped else max(_STORED_AT_ONCE // len(self._place), 1)
        for first in range(rows[0], rows[-1] + 1, step):
            part = slice(first, min(first + step, rows[-1] + 1))
            offer_tiles(
                self._tiles(users[part]),
                self._terms,
                self._bids.rate[users[part]],
                limits.starts[first:],
                limits.user,
                limits.value,
                aligned(_TILE),
                lists[part],
            )

    def _tiles(self, users: Positions) -> Tiles:
        if isinstance(self._swapped, FactorPairs):
            return tiles_of(self._swapped, users)
        values = self._bids.values.rows(users).take(self._items, axis=1)  # type: ignore[union-attr]
        return tiles_of(DensePairs(values), np.arange(len(users)))
