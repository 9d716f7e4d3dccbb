"""The sweep over every pair of a dense or factored linear market: each item's best offers."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from osa.data.arrays import Floats, Positions
from osa.data.pairs import DensePairs, FactorPairs, SparsePairs
from osa.problems.market import Market, RatedPairs
from osa.sweeps.compiler import bare_kernel, kernel, vector_kernel
from osa.sweeps.product import Tiles, aligned, read_tile, tiles_of

_GROUP = 32  # items that share one pass over the users' factors
_HEIGHT, _WIDTH = 8, 512  # of a tile
_SLOP = 2.0**-21  # a few float32 roundings
_F: TypeAlias = np.float32
_PER_NAT = 2**23 / np.log(2)  # what multiplying a float32 by e adds to its bits


class _Link(NamedTuple):
    """How ratings become values. `error` bounds that of each item's float32 ratings.

    Stored ratings are the rows of `item_factors`, and then there are no `user_factors`.
    """

    scale: Floats
    offset: Floats
    error: Floats
    low_price: Floats
    user_factors: Floats
    item_factors: Floats


def best_offers(
    market: Market, items: Positions, user_price: Floats, floor: Floats, count: int
) -> tuple[Positions, Floats]:
    """For each of `items`, the `count` unbarred pairs of largest margin above `floor[item]`.

    A margin is a pair's value less its user's price. Returns the users and the values, each
    `(items, count)` and in no order. A user of -1 is no offer.
    """
    values = market.values
    exceptions = market.capacity.exceptions.of_items(items)
    barred = exceptions.where(exceptions.value == 0)
    if isinstance(values, RatedPairs):
        tiles, link = tiles_of(values.rating, items, _F), _link(values, items, user_price)
    else:
        assert not isinstance(values, SparsePairs)
        tiles, link = tiles_of(values, items), None
    tile = aligned((_HEIGHT, _WIDTH), tiles.rows.dtype)
    margin, user = np.repeat(floor[items], count), np.full(len(items) * count, -1, np.int32)
    _scan(tiles, tile, link, user_price, barred.starts, barred.user, margin, user)
    value, found = np.zeros(len(user)), np.flatnonzero(user >= 0)
    value[found] = values.at(user[found], items[found // count])
    return user.reshape(-1, count), value.reshape(-1, count)


def _link(values: RatedPairs, items: Positions, user_price: Floats) -> _Link:
    rating = values.rating
    users: Floats
    if isinstance(rating, DensePairs):
        users, rows = np.zeros((0, 0)), rating.block(items)
        size = np.abs(rows).max(axis=1)
    else:
        assert isinstance(rating, FactorPairs)
        users, rows = rating.user_factors, rating.item_factors[items]
        size = np.abs(rows) @ values.largest_factors * rows.shape[1]
    with np.errstate(over="ignore"):
        low_price = (user_price * (1 - _SLOP * np.sign(user_price))).astype(_F)
    return _Link(values.scale[items], values.offset[items], _SLOP * size, low_price, users, rows)


@vector_kernel
def _scan(
    tiles: Tiles,
    tile: Floats,
    link: _Link | None,
    user_price: Floats,
    barred_starts: Positions,
    barred_user: Positions,
    margins: Floats,
    users: Positions,
) -> None:
    """Keep a heap of offers for each item. Ratings are screened in float32, and valued in float64.

    Items start at different users, so that ties are spread over them all.
    """
    n_items, n_users = len(barred_starts) - 1, len(user_price)
    count, columns = len(users) // n_items, -(-n_users // _WIDTH)
    flags = np.zeros(_WIDTH, np.uint8)
    words = flags.view(np.uint64)
    for step in range(-(-n_items // _GROUP) * columns):
        group, first = step // columns * _GROUP, (step + step // columns) % columns * _WIDTH
        price = user_price[first : first + _WIDTH]
        n_words = -(-len(price) // 8)
        if link is not None:
            low_price = link.low_price[first : first + _WIDTH]
        for j in range(group, min(group + _GROUP, n_items)):
            if j % _HEIGHT == 0:
                read_tile(tiles, j, first, tile)
            row, heap, least, hits = j % _HEIGHT, j * count, margins[j * count], False
            if link is None:
                for i in range(len(price)):
                    hits |= tile[row, i] - price[i] > least
                for i in range(len(price) if hits else 0):
                    flags[i] = tile[row, i] - price[i] > least
            else:
                scale, top = link.scale[j], link.scale[j] + link.offset[j]
                shift = _F(127 * 2**23 + _PER_NAT * (link.error[j] + 1e-4))
                spare, need = _rounded_up(top - least), _F(2 * scale * (1 - _SLOP))
                for i in range(len(price)):
                    hits |= _may_beat(tile[row, i], low_price[i], shift, spare, need)
                for i in range(len(price) if hits else 0):
                    flags[i] = _may_beat(tile[row, i], low_price[i], shift, spare, need)
            if not hits:
                continue
            word = j * 67 % n_words
            for _ in range(n_words):
                word = word + 1 if word + 1 < n_words else 0
                for i in range(8 * word, min(8 * word + 8, len(price)) if words[word] else 0):
                    if link is None:
                        margin = tile[row, i] - price[i]
                    elif _may_beat(tile[row, i], low_price[i], shift, spare, need):
                        rating = link.item_factors[j, 0 if len(link.user_factors) else first + i]
                        if len(link.user_factors):
                            rating = 0.0
                            for k in range(link.user_factors.shape[1]):
                                rating += link.item_factors[j, k] * link.user_factors[first + i, k]
                        margin = top - 2 * scale / (1 + np.exp(rating)) - price[i]
                    else:
                        continue
                    if margin > least and not _among(
                        first + i, barred_user, barred_starts[j], barred_starts[j + 1]
                    ):
                        least = keep_best(margins, users, heap, heap + count, margin, first + i)
                        if link is not None:
                            spare = _rounded_up(top - least)


@vector_kernel
def _may_beat(rating: _F, price: _F, shift: _F, spare: _F, need: _F) -> Any:
    """A value is `top - 2 scale / (1 + exp(rating))`, so its margin beats `least` only if
    `(top - least - price) (1 + exp(rating)) > 2 scale`.

    A float's bits, read as a whole number, are nearly its logarithm. That bounds the exponential
    from above, to within 6%, with one product.
    """
    bits = rating * _F(_PER_NAT) + shift
    bits = bits if bits < _F(2e9) else _F(2e9)
    bits = bits if bits > _F(0) else _F(0)
    return (spare - price) * (_F(1) + np.int32(bits).view(_F)) >= need


@kernel
def _rounded_up(number: float) -> np.float32:
    return _F(number + _SLOP * abs(number))


@bare_kernel
def _among(user: int, users: Positions, low: int, high: int) -> bool:
    end = high
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if users[middle] < user else (low, middle)
    return low < end and users[low] == user


@bare_kernel
def keep_best(
    keys: Floats, labels: Positions, first: int, end: int, key: float, label: int
) -> float:
    """Put an entry in place of the least of the heap `first:end`. Returns the new least."""
    slot = first
    while 2 * slot - first + 1 < end:
        child = 2 * slot - first + 1
        child += keys[min(child + 1, end - 1)] < keys[child]
        if keys[child] >= key:
            break
        keys[slot], labels[slot], slot = keys[child], labels[child], child
    keys[slot], labels[slot] = key, label
    return keys[first]
