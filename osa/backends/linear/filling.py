"""Lending: when a pair's value depends on its item alone, filling items best first is optimal.

An item may reroute the money of those before it, so long as each keeps its total. If its search
finds no lender with money left, then nothing later can draw on any lender or item that the search
met. They are closed, and one more unit of money among them is worth this item's value.
"""

from typing import NamedTuple

import numpy as np

from osa.backends.answer import Settings
from osa.backends.linear.pushing import DUST
from osa.certificate.record import Prices
from osa.data.arrays import Floats, Positions
from osa.data.pairs import SparsePairs
from osa.sweeps.compiler import kernel

_CLOSED = np.iinfo(np.int64).max
_LONGEST_CALL = 1 << 24  # bids that the kernel reads before Python may look at the clock


class _Book(NamedTuple):
    """The bids, what each has lent, and what each lender and listing has left."""

    starts: Positions
    user: Positions
    amount: Floats
    lent: Floats
    money: Floats
    need: Floats


class _Search(NamedTuple):
    """Each lender's loans, and the tree of the latest search.

    Lender `i` owns `loans[first[i]:last[i]]`: rows of a bid and its listing. A node's `seen` is
    the latest search that met it, and its `path` is the bid and the node that led there.
    """

    first: Positions
    last: Positions
    turn: Positions
    loans: Positions
    listed: Positions
    user_seen: Positions
    item_seen: Positions
    user_path: Positions
    item_path: Positions
    met_users: Positions
    met_items: Positions
    user_level: Floats
    item_level: Floats


def fill(
    bids: SparsePairs, value: Floats, budget: Floats, size: Floats, settings: Settings
) -> tuple[Floats, Prices]:
    """The quantity of each bid, and the prices, for items of the given `value` and `size`."""
    (m, n), count = bids.shape, len(bids.user)
    order = np.argsort(-value, kind="stable")[: np.count_nonzero(value > 0)]
    book = _Book(bids.starts, bids.user, bids.value, np.zeros(count), budget.copy(), size.copy())
    # The items that the money would reach if bids were no obstacle.
    funded = order[: np.searchsorted(np.cumsum(size[order]), budget.sum()) + 1]
    ahead, first = np.zeros(m), np.zeros(m + 1, np.int64)
    _tally(book, funded, ahead, first[1:])
    first = np.cumsum(first)
    search = _Search(
        first,
        first[:-1].copy(),
        first[:-1].copy(),
        np.empty((count, 2), np.int32),
        np.zeros(count, np.uint8),
        *(np.zeros(length, np.int64) for length in (m, n)),
        *(np.empty((length, 2), np.int32) for length in (m, n)),
        *(np.empty(length, np.int32) for length in (m, n)),
        np.zeros(m),
        np.zeros(n),
    )
    done = searches = 0
    while done < len(order) and not settings.out_of_time():
        done, searches = _fill(book, search, order, value, size, ahead, done, searches)
    return book.lent, Prices(search.user_level, np.maximum(value - search.item_level, 0))


@kernel
def _tally(book: _Book, funded: Positions, ahead: Floats, degree: Positions) -> None:
    for i in book.user:
        degree[i] += 1
    for j in funded:
        for k in range(book.starts[j], book.starts[j + 1]):
            ahead[book.user[k]] += min(book.amount[k], book.need[j])


@kernel
def _fill(
    book: _Book,
    search: _Search,
    order: Positions,
    value: Floats,
    size: Floats,
    ahead: Floats,
    done: int,
    searches: int,
) -> tuple[int, int]:
    starts, user, amount, lent, money, need = book
    first, last, turn, loans, listed, user_seen, item_seen, user_path, item_path = search[:9]
    met_users, met_items, user_level, item_level = search[9:]
    work = 0
    while done < len(order) and work < _LONGEST_CALL:
        s = order[done]
        if item_seen[s] == 0:
            # Lenders with much money for the bids still ahead go first, which saves rerouting.
            for share in 1.0, 0.75, 0.55, 0.4, 0.25:
                for k in range(starts[s], starts[s + 1]):
                    i = user[k]
                    if (money[i] > share * ahead[i]) & (lent[k] == 0) & (money[i] > 0):
                        lent[k] = min(amount[k], money[i], need[s])
                        money[i] -= lent[k]
                        need[s] -= lent[k]
                        if need[s] == 0:
                            break
                if need[s] == 0:
                    break
            for k in range(starts[s], starts[s + 1]):
                i = user[k]
                ahead[i] -= min(amount[k], size[s])
                if lent[k] > 0:
                    loans[last[i], 0], loans[last[i], 1], listed[k] = k, s, 1
                    last[i] += 1
            work += starts[s + 1] - starts[s]
        dust = DUST * size[s]
        searches += 1
        item_seen[s], met_items[0] = searches, s
        n_users, n_items, at, left, j, found = 0, 1, -1, 0, s, False
        while need[s] > dust:
            work += starts[j + 1] - starts[j]
            for k in range(starts[j], starts[j + 1]):
                i = user[k]
                if not ((lent[k] < amount[k]) & (user_seen[i] < searches)):
                    continue
                user_path[i, 0], user_path[i, 1] = k, j
                if money[i] > 0:
                    found = True
                    moved, w = min(need[s], money[i]), i
                    while True:
                        b, v = user_path[w, 0], user_path[w, 1]
                        moved = min(moved, amount[b] - lent[b])
                        if v == s:
                            break
                        moved, w = min(moved, lent[item_path[v, 0]]), item_path[v, 1]
                    w = i
                    while moved > 0:
                        b, v = user_path[w, 0], user_path[w, 1]
                        lent[b] = amount[b] if moved == amount[b] - lent[b] else lent[b] + moved
                        if not listed[b]:
                            loans[last[w], 0], loans[last[w], 1], listed[b] = b, v, 1
                            last[w] += 1
                        if v == s:
                            break
                        lent[item_path[v, 0]] -= moved
                        w = item_path[v, 1]
                    money[i] -= moved
                    need[s] -= moved
                    if need[s] <= dust:
                        break
                if money[i] <= 0 and lent[k] < amount[k]:
                    user_seen[i], met_users[n_users] = searches, i
                    n_users += 1
            # The next listing to search is one that a lender already met has lent to.
            j = -1
            while j < 0 and need[s] > dust:
                if left and found:
                    # Once a path is used up, nothing below it is worth reading.
                    w = met_users[at]
                    while lent[user_path[w, 0]] < amount[user_path[w, 0]] and user_path[w, 1] != s and lent[item_path[user_path[w, 1], 0]] > 0:
                        w = item_path[user_path[w, 1], 1]
                    if user_path[w, 1] != s or lent[user_path[w, 0]] >= amount[user_path[w, 0]]:
                        left = 0
                if not left:
                    at += 1
                    if at == n_users:
                        break
                    left = last[met_users[at]] - first[met_users[at]]
                    continue
                i = met_users[at]
                left -= 1
                turn[i] = turn[i] + 1 if turn[i] + 1 < last[i] else first[i]
                b, v = loans[turn[i], 0], loans[turn[i], 1]
                if item_seen[v] < searches and lent[b] > 0:
                    item_seen[v], item_path[v, 0], item_path[v, 1] = searches, b, i
                    met_items[n_items], j = v, v
                    n_items += 1
            if j < 0:
                break
        if need[s] > dust and not found:
            for i in met_users[:n_users]:
                user_seen[i], user_level[i] = _CLOSED, value[s]
            for j in met_items[:n_items]:
                item_seen[j], item_level[j] = _CLOSED, value[s]
        done += need[s] <= dust or not found
    return done, searches
