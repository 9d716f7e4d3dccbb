"""The kernels that turn pairs' values into bids, and offer them to their users' lists."""

from typing import NamedTuple

import numpy as np

from osa.compiler import bare_kernel, inlined
from osa.data.arrays import Floats, Mask, Positions
from osa.sweeps.bits import WORD, lowest_bit
from osa.sweeps.lists.shortlist import BID, LOTS, offer, rounded
from osa.sweeps.product import Tiles, read_tile

_LAST_BIT = 1 << 20  # of a miss's ratio, which keeps 32 of its 52
TINY = 1e-300
"""Stands for a cost of 0, for which any positive value bids without limit."""
SLACK = 1e-9
"""More than that rounding can add to a bid, as a share of its terms."""


class Goods(NamedTuple):
    """Some items in order, with the terms of their bids and each one's default capacity.

    If they are `priced`, a pair gets its bid in lots, up to its capacity. If not, it gets nothing.
    `low_offset` is `offset` less its `SLACK`.
    """

    priced: bool
    item: Positions
    base: Floats
    slope: Floats
    offset: Floats
    low_offset: Floats
    capacity: Floats


class Bidders(NamedTuple):
    """Some users, each with the `row` of their list.

    `item[first[i]:last[i]]` are those of which user `i` has another `capacity`; 0 bars the pair.
    The kernels move `first` on as they pass each item.
    """

    row: Positions
    rate: Floats
    first: Positions
    last: Positions
    item: Positions
    capacity: Floats


def bid_of(ratio: Floats) -> Floats:
    """The bid that each ratio of a value to its cost makes, at an offset of 1."""
    return np.where(ratio < 1, rounded(ratio, _LAST_BIT), ratio) - 1


@bare_kernel
def fill_bids(
    terms: tuple[Floats, ...], user: Positions, item: Positions, value: Floats, bid: Floats
) -> None:
    base, slope, offset, rate = terms
    for pair in range(len(bid)):
        i, j = user[pair], item[pair]
        bid[pair] = _bid(value[pair] / (max(base[j], TINY) + slope[j] * rate[i]), offset[j])


@bare_kernel
def offer_tiles(lists: Floats, goods: Goods, bidders: Bidders, tiles: Tiles, tile: Floats) -> None:
    """Offer every pair. Here the users of `tiles` are the goods, and its items are the bidders."""
    height, width = tile.shape
    for left in range(0, len(goods.item), width):
        for top in range(0, len(bidders.row), height):
            read_tile(tiles, top, left, tile)
            for i in range(top, min(top + height, len(bidders.row))):
                for start in range(left, min(left + width, len(goods.item)), WORD):
                    value, least = tile[i - top, start - left :], _least(lists, goods, bidders, i)
                    # Few pairs are good enough, and finding them needs no division or branch.
                    good, rate, at = 0, bidders.rate[i], np.uint64(start)
                    for j in range(np.uint64(WORD)):
                        cost = goods.base[at + j] + goods.slope[at + j] * rate
                        good |= int(value[j] >= (least + goods.low_offset[at + j]) * cost) << int(j)
                    while good:
                        first = lowest_bit(good)
                        good &= good - 1
                        _offer_pair(lists, goods, bidders, i, start + first, value[first])


@bare_kernel
def offer_listed(
    lists: Floats, goods: Goods, bidders: Bidders, starts: Positions, good: Positions, value: Floats
) -> None:
    """Offer the pairs `starts[i]:starts[i + 1]` of each bidder `i`."""
    for i in range(len(bidders.row)):
        for pair in range(starts[i], starts[i + 1]):
            _offer_pair(lists, goods, bidders, i, good[pair], value[pair])


@bare_kernel
def offer_given(lists: Floats, row: Positions, item: Positions, lots: Floats, bid: Floats) -> None:
    """Offer pairs whose lots are known."""
    for pair in range(len(row)):
        offer(lists, row[pair], item[pair], lots[pair], bid[pair])


@bare_kernel
def mark_contenders(starts: Positions, lots: Floats, peaks: Floats, contends: Mask) -> None:
    """Mark a few of each row's pairs, among them the `len(peaks)` with the most lots.

    A row is dealt into that many hands, and no pair below the best of every hand can be one.
    """
    for row in range(len(starts) - 1):
        own, least = lots[starts[row] : starts[row + 1]], 0.0
        if len(own) > 2 * len(peaks):
            for hand in range(len(peaks)):
                peaks[hand] = own[hand]
            for first in range(len(peaks), len(own) - len(peaks) + 1, len(peaks)):
                for hand in range(len(peaks)):
                    peaks[hand] = max(peaks[hand], own[first + hand])
            least = np.inf
            for peak in peaks:
                least = min(least, peak * (1 - 10 * SLACK))  # a little less has the same score
        for pair in range(len(own)):
            contends[starts[row] + pair] = own[pair] > least


@inlined
def _bid(ratio: float, offset: float) -> float:
    """A miss is rounded, so that equal ones tie in any currency and are not ranked by noise."""
    missed = ratio < offset and offset != 0  # with nothing to reach, a bid is a value as it came
    return (min(rounded(ratio, _LAST_BIT), offset) if missed else ratio) - offset


@inlined
def _least(lists: Floats, goods: Goods, bidders: Bidders, i: int) -> float:
    """A bid below which no pair can take a place on the list of bidder `i`."""
    lots, bid = lists[bidders.row[i], 0, LOTS], lists[bidders.row[i], 0, BID]
    least = bid if not goods.priced else lots if lots > 0 else min(bid, 0.0)
    return least * (1 - SLACK if least > 0 else 1 + SLACK)


@inlined
def _offer_pair(
    lists: Floats, goods: Goods, bidders: Bidders, i: int, j: int, value: float
) -> None:
    item, capacity, offset, rate = (
        goods.item[j],
        goods.capacity[j],
        goods.offset[j],
        bidders.rate[i],
    )
    cost = goods.base[j] + goods.slope[j] * rate
    if not value >= (_least(lists, goods, bidders, i) + goods.low_offset[j]) * cost:
        return
    while bidders.first[i] < bidders.last[i] and bidders.item[bidders.first[i]] <= item:
        if bidders.item[bidders.first[i]] == item:
            capacity = bidders.capacity[bidders.first[i]]
        bidders.first[i] += 1
    bid = _bid(value / cost, offset)
    served = goods.priced and bid > 0 and (rate > 0 or goods.slope[j] == 0)
    if capacity > 0 and bid > -np.inf:
        offer(lists, bidders.row[i], item, min(bid, capacity) if served else 0.0, bid)
