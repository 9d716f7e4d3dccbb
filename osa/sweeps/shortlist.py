"""Lists that keep the best `k` items offered to them.

A list is a `(k, 3)` array whose places hold a score, a bid and minus the item, so that the
better of two places is the greater in dictionary order. It is a heap, worst on top, until sorted.
"""

import numpy as np

from osa.data.arrays import Floats, Positions
from osa.sweeps.compiler import kernel, vector_kernel
from osa.sweeps.product import Tiles, read_tile

SCORE, BID, MINUS_ITEM = range(3)

_LAST_BIT = 1 << 20  # of a miss's ratio, which keeps 32 of its 52


def bid_of(ratio: Floats, offset: Floats | float) -> Floats:
    """A miss is rounded, so that equal ones tie in any currency and are not ranked by noise."""
    rounded = ((ratio.view(np.int64) + _LAST_BIT // 2) & -_LAST_BIT).view(np.float64)
    return np.where(ratio < offset, np.minimum(rounded, offset), ratio) - offset


def empty_lists(count: int, k: int, least: float) -> Floats:
    """Lists that take any score above `least`. An empty place has the item -1."""
    return np.full((count, k, 3), [least, np.inf, 1.0])


def offer_all(lists: Floats, row: Positions, item: Positions, score: Floats, bid: Floats) -> None:
    """Offer each item to the list in its row."""
    row, item = row.astype(np.int32), item.astype(np.int32)
    _offer_each(lists, row, item, np.ascontiguousarray(score), np.ascontiguousarray(bid))


@kernel
def sort_lists(lists: Floats) -> None:
    """Turn each heap into a list, best first."""
    for heap in lists:
        for last in range(len(heap) - 1, 0, -1):
            place = _place(heap, last)
            heap[last, 0], heap[last, 1], heap[last, 2] = _place(heap, 0)
            _replace_worst(heap, last, place)


@kernel
def _offer_each(lists: Floats, row: Positions, item: Positions, score: Floats, bid: Floats) -> None:
    for pair in range(len(row)):
        heap, place = lists[row[pair]], (score[pair], bid[pair], -float(item[pair]))
        if _beats(place, heap, 0):
            _replace_worst(heap, len(heap), place)


@vector_kernel
def offer_tiles(
    tiles: Tiles,
    terms: Floats,
    rate: Floats,
    starts: Positions,
    limited: Positions,
    limit: Floats,
    tile: Floats,
    lists: Floats,
) -> None:
    """Here the users of `tiles` are the shelf's items, and its items are the users."""
    height, width = tile.shape
    next_limit = starts[: len(lists)].copy()
    for left in range(0, tiles.n_users, width):
        base, slope, offset = terms[0, left:], terms[1, left:], terms[2, left:]
        count = min(width, tiles.n_users - left)
        for top in range(0, len(lists), height):
            read_tile(tiles, top, left, tile)
            for i in range(top, min(top + height, len(lists))):
                # Few rows hold a better bid, and counting them needs no division or branch.
                better, worst, own = 0, lists[i, 0, 0], rate[i]
                for j in range(count):
                    better += tile[i - top, j] > (worst + offset[j]) * (base[j] + slope[j] * own)
                for j in range(count):
                    if not better:
                        break
                    value, cost = tile[i - top, j], base[j] + slope[j] * own
                    if not value > (worst + offset[j]) * cost:
                        continue
                    better -= 1
                    capacity, item = terms[3, left + j], left + j
                    while next_limit[i] < starts[i + 1] and limited[next_limit[i]] <= item:
                        if limited[next_limit[i]] == item:
                            capacity = limit[next_limit[i]]
                        next_limit[i] += 1
                    bid = _bid_of(value / cost, offset[j])
                    place = min(bid, capacity), bid, -float(item)
                    if capacity > 0 and _beats(place, lists[i], 0):
                        _replace_worst(lists[i], lists.shape[1], place)


@kernel
def _bid_of(ratio: float, offset: float) -> float:
    """`bid_of` for one pair."""
    if ratio < offset:
        bits = (np.float64(ratio).view(np.int64) + _LAST_BIT // 2) & -_LAST_BIT
        ratio = min(np.int64(bits).view(np.float64), offset)
    return ratio - offset


@kernel
def _place(heap: Floats, node: int) -> tuple[float, float, float]:
    return heap[node, 0], heap[node, 1], heap[node, 2]


@kernel
def _beats(place: tuple[float, float, float], heap: Floats, node: int) -> bool:
    if place[0] != heap[node, 0]:
        return place[0] > heap[node, 0]
    return place[1] > heap[node, 1] or (place[1] == heap[node, 1] and place[2] > heap[node, 2])


@kernel
def _replace_worst(heap: Floats, size: int, place: tuple[float, float, float]) -> None:
    node = 0
    while 2 * node + 1 < size:
        child = 2 * node + 1
        if child + 1 < size and _beats(_place(heap, child), heap, child + 1):
            child += 1
        if not _beats(place, heap, child):
            break
        heap[node, 0], heap[node, 1], heap[node, 2] = _place(heap, child)
        node = child
    heap[node, 0], heap[node, 1], heap[node, 2] = place
