"""Each user's list, in order of quantity, then of bid, then of item."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from osa.data.arrays import Floats, Mask, Positions
from osa.data.pairs import SparsePairs
from osa.sweeps.allocation import Allocation
from osa.sweeps.ranking import Bids, Shelf
from osa.sweeps.shortlist import BID, MINUS_ITEM, SCORE, empty_lists, offer_all, sort_lists
from osa.sweeps.workers import Workers

_STEPS = 2.0**30


class Places(NamedTuple):
    """The places on some lists: the row of the list, the rank from 0, the item and its lots."""

    row: Positions
    rank: Positions
    item: Positions
    quantity: Floats


@dataclass(frozen=True, eq=False)
class Ranking:
    """What a family of problems says about the order of a list.

    `stored` holds the explicit quantities, in lots. On the items in `priced`, any other pair's
    quantity rises with `min(bid, capacity)` and is 0 unless that is positive. A list is only
    filled up with items that are `in_stock`.
    """

    bids: Bids
    stored: SparsePairs
    priced: Positions
    in_stock: Mask

    def top(
        self,
        allocation: Allocation,
        users: Positions,
        k: int,
        excluded: SparsePairs | None,
        fill: bool,
        workers: Workers,
    ) -> Places:
        """The best `k` places of each of `users`. With `fill`, near misses may take a place."""
        seen = stored = self._stored_by_user.of_items(users)
        if excluded is not None:
            excluded = excluded.transposed().of_items(users)
            seen = stored.updated(excluded)
            stored = stored.where(~excluded.find(stored.user, stored.item)[1])
        longest = np.diff(stored.starts).max(initial=0) + len(self.priced)
        k = max(min(k, len(self.in_stock) if fill else longest), 1)
        least = -np.inf if fill else 0.0
        lists = empty_lists(len(users), k, least)

        row, item = stored.item, stored.user
        bid = self.bids.of(self.bids.values.at(users[row], item), users[row], item)
        offer_all(lists, row, item, _blunted(stored.value), bid)
        if self._priced_shelf:
            found = self._priced_shelf.best(users, k, least, seen, workers)
            row, _, item, bid = _places(found)
            offer_all(lists, row, item, _blunted(allocation.at(users[row], item)), bid)
        short = np.flatnonzero(lists[:, 0, SCORE] <= 0)
        if fill and len(short) and self._other_shelf:
            found = self._other_shelf.best(users[short], k, least, seen.of_items(short), workers)
            row, _, item, bid = _places(found)
            offer_all(lists, short[row], item, np.zeros(len(row)), bid)
        sort_lists(lists)
        row, rank, item, _ = _places(lists)
        return Places(row, rank, item, allocation.at(users[row], item))

    @cached_property
    def _stored_by_user(self) -> SparsePairs:
        return self.stored.where(self.stored.value > 0).transposed()

    @cached_property
    def _priced_shelf(self) -> Shelf | None:
        items = np.sort(self.priced[self.in_stock[self.priced]])
        return Shelf(self.bids, items, capped=True) if len(items) else None

    @cached_property
    def _other_shelf(self) -> Shelf | None:
        items = np.setdiff1d(np.flatnonzero(self.in_stock), self.priced)
        return Shelf(self.bids, items, capped=False) if len(items) else None


def _blunted(lots: Floats) -> Floats:
    """Rounded, so that quantities which are at one capacity but for their last digits tie."""
    fraction, exponent = np.frexp(lots)
    return np.ldexp(np.rint(fraction * _STEPS) / _STEPS, exponent)


def _places(lists: Floats) -> tuple[Positions, Positions, Positions, Floats]:
    """The row, rank, item and bid of each place that is taken."""
    row, rank = np.nonzero(lists[..., MINUS_ITEM] <= 0)
    places = lists[row, rank]
    return row, rank, -places[:, MINUS_ITEM].astype(np.intp), places[:, BID]
