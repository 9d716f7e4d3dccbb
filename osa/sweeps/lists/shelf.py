"""What users bid for items, and the sweep that offers every pair to its user's list."""

from dataclasses import dataclass

import numpy as np

from osa.data.arrays import Floats, Positions
from osa.data.pairs import DensePairs, FactorPairs, PairCapacity, PairValues, SparsePairs
from osa.sweeps.bits import WORD
from osa.sweeps.lists.bidding import (
    SLACK,
    TINY,
    Bidders,
    Goods,
    fill_bids,
    offer_listed,
    offer_tiles,
)
from osa.sweeps.product import aligned, panels_of, tiles_against, tiles_of

_TILE = 16, 2 * WORD  # users by items: half of the first-level cache
_STORED_AT_ONCE = 1 << 21  # pairs, where they cannot be made inside the kernel


@dataclass(frozen=True, eq=False)
class Bids:
    """User `i` bids `values[i, j] / (base[j] + slope[j] * rate[i]) - offset[j]` for item `j`."""

    values: PairValues
    capacity: PairCapacity
    base: Floats
    slope: Floats
    offset: Floats
    rate: Floats

    @classmethod
    def plain(cls, values: PairValues, capacity: PairCapacity) -> "Bids":
        """Each pair bids its value."""
        m, n = values.shape
        return cls(values, capacity, np.ones(n), np.zeros(n), np.zeros(n), np.zeros(m))

    def of(self, value: Floats, user: Positions, item: Positions) -> Floats:
        """The bids of the pairs with these values."""
        bid, terms = np.empty(len(value)), (self.base, self.slope, self.offset, self.rate)
        user, item = user.astype(np.int32, copy=False), item.astype(np.int32, copy=False)
        fill_bids(terms, user, item, value, bid)
        return bid


class Shelf:
    """Some of the items, laid out once so that any user's best among them are quickly found."""

    def __init__(self, bids: Bids, items: Positions, priced: bool) -> None:
        self._bids, self._items = bids, items
        # The kernel reads whole words, and no value is at least NaN.
        terms = np.full((5, len(items) + WORD), np.nan)
        base, slope, offset, low_offset, capacity = terms[:, : len(items)]
        base[:], slope[:] = np.maximum(bids.base[items], TINY), bids.slope[items]
        offset[:], capacity[:] = bids.offset[items], bids.capacity.default[items]
        low_offset[:] = offset - SLACK * np.abs(offset)
        self._goods = Goods(priced, items.astype(np.int32), *terms)
        # The two sides are swapped: a block is a user's row, and it is items that are packed.
        if isinstance(bids.values, FactorPairs):
            self._panels = panels_of(bids.values.item_factors, items)
        elif isinstance(bids.values, SparsePairs):
            self._by_user = bids.values.of_items(items).transposed()

    def offer(self, lists: Floats, rows: Positions, users: Positions, limits: SparsePairs) -> None:
        """Offer the items to the lists in `rows`, which are those of `users`.

        `limits` has a column for each list, of the capacities that differ from the default.
        """
        goods, values = self._goods, self._bids.values

        def bidders(part: slice = slice(None)) -> Bidders:
            row, rate = rows[part], self._bids.rate[users[part]]
            span = limits.starts[row], limits.starts[row + 1]
            return Bidders(row, rate, *span, limits.user, limits.value)

        if isinstance(values, SparsePairs):
            pairs = self._by_user.of_items(users)
            offer_listed(lists, goods, bidders(), pairs.starts, pairs.user, pairs.value)
        elif isinstance(values, FactorPairs):
            tiles = tiles_against(values.user_factors[users], self._panels, len(self._items))
            offer_tiles(lists, goods, bidders(), tiles, aligned(_TILE))
        else:
            step = max(_STORED_AT_ONCE // len(self._bids.base), 1)
            for first in range(0, len(users), step):
                part = slice(first, first + step)
                block = values.rows(users[part]).take(self._items, axis=1)
                tiles = tiles_of(DensePairs(block), np.arange(len(block)))
                offer_tiles(lists, goods, bidders(part), tiles, aligned(_TILE))
