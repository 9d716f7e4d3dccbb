"""One item's coefficients for all users at a time, as the kernels of PER and PIP read them."""

from threading import Lock
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numba.extending import overload

from osa.compiler import bare_kernel, bare_vector_kernel
from osa.data.arrays import Floats, Positions
from osa.data.pairs import DensePairs, FactorPairs, SparsePairs
from osa.problems.shop import Shop
from osa.sweeps.formulas import at_least, at_most
from osa.sweeps.product import (
    USER_STEP,
    Tiles,
    aligned,
    factor_tiles,
    read_tile,
    round_up,
    tiles_of,
)

_HEIGHT = 16  # items a tile: enough to repay reading all the users' factors
_LONG = 1 << 18  # users. A tile is then far past any cache, and its memory is what costs.
_ROUNDING = float(np.finfo(np.float32).eps)
_scales: WeakKeyDictionary[FactorPairs, tuple[Floats, Floats]] = WeakKeyDictionary()
_lock = Lock()


class Rows(NamedTuple):
    """A chunk of items. Coefficients and `price` are in multiples of each item's `unit`.

    No coefficient is off by more than `error` units. `capacity` is each item's default, and
    `starts`, `user` and `limit` hold the pairs that have another. A row of the `tile` is padded to
    whole vectors with users who want nothing.
    """

    tiles: Tiles
    tile: Floats
    unit: Floats
    error: float
    price: Floats
    supply: Floats
    capacity: Floats
    starts: Positions
    user: Positions
    limit: Floats


def rows_of(shop: Shop, items: Positions, *, rough: bool = False) -> tuple[Rows, Floats | None]:
    """The rows of `items`, and room for one item's pair capacities if any are needed.

    Rough rows are in single precision, and twice as fast.
    """
    values = shop.coefficients
    assert not isinstance(values, SparsePairs)
    dtype = np.float32 if rough else np.float64
    tiles, unit, error = (
        _rough_tiles(values, items)
        if rough
        else (tiles_of(values, items), np.ones(len(items)), 0.0)
    )
    height = min(_HEIGHT if shop.shape[0] < _LONG else _HEIGHT // 2, round_up(len(items), 4))
    exceptions = shop.capacity.exceptions.of_items(items)
    with np.errstate(over="ignore"):  # beyond single precision, a limit is as good as none
        rows = Rows(
            tiles,
            aligned((height, round_up(shop.shape[0], USER_STEP)), dtype),
            unit,
            error,
            (shop.price[items] / unit).astype(dtype),
            shop.supply[items].astype(dtype),
            shop.capacity.default[items].astype(dtype),
            exceptions.starts,
            exceptions.user,
            exceptions.value,
        )
    return rows, np.full(rows.tile.shape[1], np.inf, dtype) if exceptions.value.any() else None


def padded(vector: Floats, rows: Rows, fill: float = 0.0) -> Floats:
    """A number for each user, as long as a row and in its precision."""
    wide = aligned(rows.tile.shape[1:], rows.tile.dtype)
    wide[: len(vector)], wide[len(vector) :] = vector, fill
    return wide


def rough_inverse(inverse: Floats) -> Floats:
    """As multiples of the least, within single precision. The cap only overstates a bid."""
    least = float(inverse.min())
    capped = np.minimum(inverse, 1e30 * least)
    return np.divide(capped, least, out=capped)


@bare_kernel
def next_row(rows: Rows, j: int, limits: Floats | None) -> int:
    """Which row of the tile holds item `j`, which must follow `j - 1`. It fills in `limits`."""
    place = j % len(rows.tile)
    if place == 0:
        read_tile(rows.tiles, j, 0, rows.tile)
    if limits is not None:
        for e in range(rows.starts[max(j - 1, 0)], rows.starts[j]):
            limits[rows.user[e]] = np.inf
    for e in range(rows.starts[j], rows.starts[j + 1]):
        if rows.limit[e] == 0:
            rows.tile[place, rows.user[e]] = -1  # worth less than any price, whatever the rounding
        elif limits is not None:
            limits[rows.user[e]] = rows.limit[e]
    return place


def limit_of(capacity: float, limits: Floats | None, place: int) -> float:
    """A pair's capacity. Without `limits`, a kernel is compiled that never looks them up."""
    raise NotImplementedError("only kernels call this")


@overload(limit_of, strict=False)
def _limit_of(capacity, limits, place):  # type: ignore[no-untyped-def]
    if hasattr(limits, "dtype"):
        return lambda capacity, limits, place: at_most(limits[place], capacity)
    return lambda capacity, limits, place: capacity


def _rough_tiles(values: DensePairs | FactorPairs, items: Positions) -> tuple[Tiles, Floats, float]:
    """Tiles scaled to at most 1, so that neither the currency nor a lot's size can overflow."""
    if isinstance(values, DensePairs):
        block = values.block(items)
        unit = _positive(np.maximum(block.max(axis=1), -block.min(axis=1)))
        block /= unit[:, None]
        return tiles_of(DensePairs(block), np.arange(len(items)), np.float32), unit, 2 * _ROUNDING
    with _lock:
        if values not in _scales:
            _scales[values] = _scales_of(values)
    columns, unit = _scales[values]
    # The classic bound for a sum of products, with room for rounding the factors themselves.
    error = (len(columns) + 4) * _ROUNDING / 2
    rows = values.item_factors[items] * (columns / unit[items, None])
    return factor_tiles(rows, values, np.float32, columns), unit[items], error


def _scales_of(values: FactorPairs) -> tuple[Floats, Floats]:
    """Divisors for the users' columns, then the items' rows. They leave no row longer than 1."""
    largest, (users, items) = np.zeros(values.user_factors.shape[1]), map(np.empty, values.shape)
    _raise_to_largest(values.user_factors, largest)
    columns = _positive(largest)
    _fill_lengths(values.user_factors, 1 / columns, users)
    columns *= _positive(users.max())
    _fill_lengths(values.item_factors, columns, items)
    return columns, _positive(items)


@bare_vector_kernel
def _raise_to_largest(factors: Floats, largest: Floats) -> None:
    for i in range(len(factors)):
        for k in range(len(largest)):
            largest[k] = at_least(abs(factors[i, k]), largest[k])


@bare_vector_kernel
def _fill_lengths(factors: Floats, scale: Floats, length: Floats) -> None:
    for i in range(len(factors)):
        total = 0.0
        for k in range(len(scale)):
            total += (factors[i, k] * scale[k]) ** 2
        length[i] = np.sqrt(total)


def _positive(size: Floats) -> Floats:
    return np.where(size > 0, size, 1.0)
