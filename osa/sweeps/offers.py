"""The sweep over every pair of a dense or factored linear market: each item's best offers."""

from typing import NamedTuple

import numpy as np

from osa.data.arrays import Floats, Positions
from osa.data.pairs import DensePairs, FactorPairs, SparsePairs
from osa.problems.market import Market, RatedPairs
from osa.sweeps.compiler import kernel, vector_kernel
from osa.sweeps.product import Tiles, aligned, read_tile, tiles_of

_GROUP = 32  # items that share one pass over the users' factors
_HEIGHT, _WIDTH = 8, 256  # a tile, with its users' factors, fits the first cache
_SLOP = 2.0**-21  # a few float32 roundings
_F = np.float32


class _Best(NamedTuple):
    """For each item a heap of offers, worst first, and the users barred from it."""

    margin: Floats
    user: Positions
    value: Floats
    barred_starts: Positions
    barred_user: Positions


class _Link(NamedTuple):
    """What turns a float32 rating into a bound on a value, and the float64 factors behind it."""

    scale: Floats
    offset: Floats
    error: Floats
    user_factors: Floats
    item_factors: Floats


def best_offers(
    market: Market, items: Positions, user_price: Floats, floor: Floats, count: int
) -> tuple[Positions, Floats]:
    """For each of `items`, the `count` unbarred pairs of largest margin above `floor[item]`.

    A margin is a pair's value less its user's price. Returns the users and the values, each
    `(items, count)` and in no order. A user of -1 is no offer.
    """
    values, shape = market.values, (len(items), count)
    exceptions = market.capacity.exceptions.of_items(items)
    barred = exceptions.where(exceptions.value == 0)
    margin = np.repeat(floor[items], count).reshape(shape)
    best = _Best(margin, np.full(shape, -1, np.int32), np.zeros(shape), barred.starts, barred.user)
    width = _WIDTH
    if isinstance(values, RatedPairs):
        tiles, tile = tiles_of(values.rating, items, _F), aligned((_HEIGHT, width), _F)
        with np.errstate(over="ignore"):
            low_price = (user_price * (1 - _SLOP * np.sign(user_price))).astype(_F)
        _scan_ratings(tiles, tile, _link(values, items), user_price, low_price, best)
    else:
        assert not isinstance(values, SparsePairs)
        _scan_values(tiles_of(values, items), aligned((_HEIGHT, width)), user_price, best)
    return best.user, best.value


def _link(values: RatedPairs, items: Positions) -> _Link:
    rating = values.rating
    if isinstance(rating, DensePairs):
        users, rows = np.zeros((0, 0)), rating.block(items)
        size = np.abs(rows).max(axis=1)
    else:
        assert isinstance(rating, FactorPairs)
        users, rows = rating.user_factors, rating.item_factors[items]
        size = np.abs(rows) @ values.largest_factors * rows.shape[1]
    return _Link(values.scale[items], values.offset[items], _SLOP * size, users, rows)


@kernel
def _scan_values(tiles: Tiles, tile: Floats, user_price: Floats, best: _Best) -> None:
    flags = np.zeros(tile.shape[1], np.uint8)
    words = flags.view(np.uint64)
    for first_item, first_user in _corners(len(best.user), len(user_price), tile.shape[1]):
        read_tile(tiles, first_item, first_user, tile)
        price = user_price[first_user : first_user + tile.shape[1]]
        for j in range(first_item, min(first_item + _HEIGHT, len(best.user))):
            row, least, hits = tile[j - first_item], best.margin[j, 0], False
            for i in range(len(price)):
                flags[i] = hit = row[i] - price[i] > least
                hits |= hit
            if not hits:
                continue
            for step in range(len(words)):
                word = (step + j) & (len(words) - 1)
                if words[word]:
                    for i in range(8 * word, min(8 * word + 8, len(price))):
                        if row[i] - price[i] > best.margin[j, 0]:
                            _offer(best, j, first_user + i, row[i], row[i] - price[i])


@kernel
def _scan_ratings(
    tiles: Tiles, tile: Floats, link: _Link, user_price: Floats, low_price: Floats, best: _Best
) -> None:
    """Screen in float32, and value in float64 the few pairs that pass.

    A value is `top - 2 scale / (1 + exp(rating))`, so a margin beats `least` only if
    `(top - least - price) (1 + exp(rating)) > 2 scale`. A float's bits, read as a whole number,
    are nearly its logarithm, which bounds the exponential from above with one product.
    """
    flags = np.zeros(tile.shape[1], np.uint8)
    words = flags.view(np.uint64)
    for first_item, first_user in _corners(len(best.user), len(user_price), tile.shape[1]):
        read_tile(tiles, first_item, first_user, tile)
        price = low_price[first_user : first_user + tile.shape[1]]
        for j in range(first_item, min(first_item + _HEIGHT, len(best.user))):
            row, scale, offset = tile[j - first_item], link.scale[j], link.offset[j]
            spare = scale + offset - best.margin[j, 0]
            spare, need = _F(spare + _SLOP * abs(spare)), _F(2 * scale * (1 - _SLOP))
            if not _screen(row, price, _F(link.error[j] + 1e-4), spare, need, flags):
                continue
            for step in range(len(words)):
                word = (step + j) & (len(words) - 1)
                if words[word]:
                    for i in range(8 * word, min(8 * word + 8, len(price))):
                        if flags[i]:
                            value = scale * np.tanh(_rating(link, j, first_user + i) / 2) + offset
                            margin = value - user_price[first_user + i]
                            if margin > best.margin[j, 0]:
                                _offer(best, j, first_user + i, value, margin)


@vector_kernel
def _screen(
    row: Floats, price: Floats, error: float, spare: float, need: float, flags: Positions
) -> bool:
    hits = False
    for i in range(len(price)):
        rating = row[i] + error
        rating = rating if rating < _F(80) else _F(80)
        rating = rating if rating > _F(-80) else _F(-80)
        bits = np.int32(rating * _F(2**23 / np.log(2)) + _F(127 * 2**23))
        flags[i] = hit = (spare - price[i]) * (_F(1) + np.int32(bits).view(_F)) >= need
        hits |= hit
    return hits


@vector_kernel
def _rating(link: _Link, j: int, i: int) -> float:
    if len(link.user_factors) == 0:
        return link.item_factors[j, i]
    total = 0.0
    for k in range(link.user_factors.shape[1]):
        total += link.item_factors[j, k] * link.user_factors[i, k]
    return total


@kernel
def _corners(n_items: int, n_users: int, width: int) -> list[tuple[int, int]]:
    """Every tile. Groups of items start at different users, so that ties spread over them all."""
    columns, corners = -(-n_users // width), []
    for group in range(0, n_items, _GROUP):
        for step in range(columns):
            for first_item in range(group, min(group + _GROUP, n_items), _HEIGHT):
                corners.append((first_item, (step + group // _GROUP) % columns * width))
    return corners


@kernel
def _offer(best: _Best, j: int, user: int, value: float, margin: float) -> None:
    """Put an offer in place of the item's worst, unless the pair is barred."""
    low, high = best.barred_starts[j], best.barred_starts[j + 1]
    while low < high:
        middle = (low + high) >> 1
        if best.barred_user[middle] == user:
            return
        low, high = (middle + 1, high) if best.barred_user[middle] < user else (low, middle)
    margins, users, values = best.margin, best.user, best.value
    slot, count = 0, margins.shape[1]
    while 2 * slot + 1 < count:
        child = 2 * slot + 1
        child += child + 1 < count and margins[j, child + 1] < margins[j, child]
        if margins[j, child] >= margin:
            break
        margins[j, slot], users[j, slot] = margins[j, child], users[j, child]
        values[j, slot], slot = values[j, child], child
    margins[j, slot], users[j, slot], values[j, slot] = margin, user, value
