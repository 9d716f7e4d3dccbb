"""The passes over an order log: screen its lines, group them by item, and net each pair."""

from contextlib import closing
from typing import NamedTuple

import numpy as np

from osa.data.arrays import Floats, Mask, Positions
from osa.data.pairs import SparsePairs
from osa.learning.products import transpose
from osa.sweeps.compiler import kernel
from osa.sweeps.workers import Threads

REASONS = (
    "no item",
    "excluded item",
    "no customer",
    "no quantity",
    "no positive price",
    "bought and returned in full",
    "return with no purchase",
)
_NO_ITEM, _EXCLUDED, _NO_USER, _NO_QUANTITY, _NO_PRICE, _CANCELLED, _UNMATCHED, _NETTED = range(8)
_ROUNDING = 1e-12  # 0.1 + 0.2 - 0.3 is a full return
_LINES_PER_THREAD = 1 << 17


class Lines(NamedTuple):
    """A log's columns. Ids are codes, and -1 where they are missing."""

    user: Positions
    item: Positions
    quantity: Floats
    price: Floats


class Netted(NamedTuple):
    """`users` and `items` are the codes left. `pairs` is by user, and numbers them anew."""

    users: Positions
    items: Positions
    pairs: SparsePairs
    price: Floats
    dropped: Positions
    netted: int


def net(lines: Lines, user_order: Positions, item_order: Positions, excluded: Mask) -> Netted:
    """Net a log. The orders list the codes as the result should number them."""
    columns = [_read_only(c, t) for c, t in zip(lines, ("i4", "i4", "f8", "f8"), strict=True)]
    user_place, item_place = (np.argsort(order).astype("i4") for order in (user_order, item_order))
    with closing(Threads()) as threads:
        count = min(threads.count, 1 + len(lines.user) // _LINES_PER_THREAD)
        cuts = np.linspace(0, len(lines.user), count + 1).astype(int)
        parts = [[column[cuts[k] : cuts[k + 1]] for column in columns] for k in range(count)]
        tallies = np.zeros((count, 16), np.int64)  # wide enough not to share a cache line
        sizes = np.zeros((count, len(item_order)), np.int64)
        place = [np.empty(len(part[0]), np.int32) for part in parts]

        def screen(_: None, k: int) -> None:
            _screen(*parts[k], item_place, excluded.copy(), place[k], sizes[k], tallies[k])

        list(threads.map(screen, None, range(count)))
        # Within an item, each thread's lines follow those of the thread before.
        ends = sizes.T.cumsum().reshape(-1, count).T
        starts = np.append(0, ends[-1])
        free = np.ascontiguousarray(ends - sizes)
        grouped = np.empty((starts[-1], 3))

        def group(_: None, k: int) -> None:
            user, _item, quantity, price = parts[k]
            _group(user, place[k], quantity, price, user_place, free[k], grouped)

        list(threads.map(group, None, range(count)))
        shares = np.searchsorted(starts, np.linspace(0, starts[-1], count + 1))
        buyers, price = np.zeros(len(item_order), np.int64), np.zeros(len(item_order))
        user, quantity = np.empty(starts[-1], np.int32), np.empty(starts[-1])

        def settle(_: None, k: int) -> slice:
            first, last = shares[k], shares[k + 1]
            ledger, paid = np.zeros((len(user_order), 2)), np.empty(np.diff(starts).max(initial=0))
            results = user, quantity, buyers, price, tallies[k]
            end = _settle(first, last, starts, grouped, ledger, paid, *results)
            return slice(starts[first], end)

        filled = list(threads.map(settle, None, range(count)))
    user, quantity = (np.concatenate([column[s] for s in filled]) for column in (user, quantity))
    sold = buyers > 0
    pairs = transpose(SparsePairs.from_counts(buyers[sold], user, quantity, len(user_order)))
    baskets = np.diff(pairs.starts)
    pairs = SparsePairs.from_counts(baskets[baskets > 0], pairs.user, pairs.value, pairs.n_users)
    tally = tallies.sum(axis=0)
    users, items = user_order[baskets > 0], item_order[sold]
    return Netted(users, items, pairs, price[sold], tally[:_NETTED], int(tally[_NETTED]))


def _read_only(column: np.ndarray, dtype: str) -> np.ndarray:
    """pandas lends out read-only arrays, and Numba would compile again for writable ones."""
    view = np.ascontiguousarray(column, dtype).view()
    view.flags.writeable = False
    return view


@kernel
def _screen(
    user: Positions,
    item: Positions,
    quantity: Floats,
    price: Floats,
    item_place: Positions,
    excluded: Mask,
    place: Positions,
    sizes: Positions,
    tally: Positions,
) -> None:
    """Note the place of each line's item, or -1 and the first reason to drop the line."""
    for line in range(len(user)):
        place[line] = -1
        if item[line] < 0:
            tally[_NO_ITEM] += 1
        elif excluded[item[line]]:
            tally[_EXCLUDED] += 1
        elif user[line] < 0:
            tally[_NO_USER] += 1
        elif not 0 < abs(quantity[line]) < np.inf:
            tally[_NO_QUANTITY] += 1
        elif not 0 < price[line] < np.inf:
            tally[_NO_PRICE] += 1
        else:
            place[line] = item_place[item[line]]
            sizes[place[line]] += 1


@kernel
def _group(
    user: Positions,
    place: Positions,
    quantity: Floats,
    price: Floats,
    user_place: Positions,
    free: Positions,
    grouped: Floats,
) -> None:
    """A counting sort by item. A line's fields lie together, so moving it misses the cache once."""
    for line in range(len(user)):
        j = place[line]
        if j >= 0:
            row = free[j]
            free[j] = row + 1
            grouped[row, 0] = user_place[user[line]]
            grouped[row, 1] = quantity[line]
            grouped[row, 2] = price[line]


@kernel
def _settle(
    first: int,
    last: int,
    starts: Positions,
    grouped: Floats,
    ledger: Floats,
    paid: Floats,
    user: Positions,
    quantity: Floats,
    buyers: Positions,
    price: Floats,
    tally: Positions,
) -> int:
    """Write the net purchases of a run of items from `starts[first]`, and return where they end.

    `ledger` holds what each user bought and returned of the item at hand.
    """
    end = starts[first]
    for j in range(first, last):
        for row in range(starts[j], starts[j + 1]):
            ledger[int(grouped[row, 0]), int(grouped[row, 1] < 0)] += abs(grouped[row, 1])
        sales = 0
        for row in range(starts[j], starts[j + 1]):
            i = int(grouped[row, 0])
            if ledger[i, 0] * (1 - _ROUNDING) <= ledger[i, 1]:
                tally[_CANCELLED if ledger[i, 0] > 0 else _UNMATCHED] += 1
            elif grouped[row, 1] < 0:
                tally[_NETTED] += 1
            else:
                paid[sales] = grouped[row, 2]
                sales += 1
        before = end
        for row in range(starts[j], starts[j + 1]):
            i = int(grouped[row, 0])
            user[end], quantity[end] = i, ledger[i, 0] - ledger[i, 1]
            end += ledger[i, 0] * (1 - _ROUNDING) > ledger[i, 1]
            ledger[i, 0] = ledger[i, 1] = 0
        buyers[j] = end - before
        if sales:
            price[j] = _median(paid, sales)
    return end


@kernel
def _median(values: Floats, count: int) -> float:
    """The median of `values[:count]` by Hoare's selection, which is quick on repeated prices."""
    middle, low, high = count // 2, 0, count - 1
    while low < high:
        pivot, left, right = values[middle], low, high
        while left <= right:
            while values[left] < pivot:
                left += 1
            while values[right] > pivot:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                left, right = left + 1, right - 1
        if right < middle:
            low = left
        if middle < left:
            high = right
    if count % 2:
        return values[middle]
    below = values[0]
    for k in range(middle):
        below = max(below, values[k])
    return (below + values[middle]) / 2
