"""One item's coefficients for all users at a time, as the kernels of PER and PIP read them."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numba.extending import overload

from osa.data.arrays import Floats, Positions
from osa.data.pairs import DensePairs, FactorPairs, SparsePairs
from osa.problems.shop import Shop
from osa.sweeps.compiler import kernel
from osa.sweeps.formulas import at_most
from osa.sweeps.product import USER_STEP, Tiles, aligned, read_tile, round_up, tiles_of

_HEIGHT = 16  # items a tile: enough to repay reading all the users' factors
_ROUNDING = float(np.finfo(np.float32).eps)
_normalised: WeakKeyDictionary[FactorPairs, tuple[FactorPairs, Floats]] = WeakKeyDictionary()


class Rows(NamedTuple):
    """A chunk of items. Coefficients and `price` are in multiples of each item's `unit`.

    No coefficient is off by more than `error` units. `capacity` is each item's default, and
    `starts`, `user` and `limit` hold the pairs that have another.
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
    height = min(_HEIGHT, round_up(len(items), 4))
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
    return rows, np.full(shop.shape[0], np.inf, dtype) if exceptions.value.any() else None


def rough_inverse(inverse: Floats) -> Floats:
    """As multiples of the least, within single precision. The cap only overstates a bid."""
    least = float(inverse.min())
    return np.minimum(inverse, 1e30 * least) / least


@kernel
def next_row(rows: Rows, j: int, limits: Floats | None) -> Floats:
    """The coefficients of item `j`, which must follow `j - 1`. Its capacities go in `limits`."""
    if j % len(rows.tile) == 0:
        read_tile(rows.tiles, j, 0, rows.tile)
    row = rows.tile[j % len(rows.tile), : rows.tiles.n_users]
    if limits is not None:
        for e in range(rows.starts[max(j - 1, 0)], rows.starts[j]):
            limits[rows.user[e]] = np.inf
    for e in range(rows.starts[j], rows.starts[j + 1]):
        if rows.limit[e] == 0:
            row[rows.user[e]] = -1  # worth less than any price, whatever the rounding
        elif limits is not None:
            limits[rows.user[e]] = rows.limit[e]
    return row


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
    if values not in _normalised:
        _normalised[values] = normalise(values)
    scaled, unit = _normalised[values]
    # The classic bound for a sum of products, with room for rounding the factors themselves.
    error = (values.item_factors.shape[1] + 4) * _ROUNDING / 2
    return tiles_of(scaled, items, np.float32), unit[items], error


def normalise(values: FactorPairs) -> tuple[FactorPairs, Floats]:
    """Factors whose rows have lengths of at most 1, and each item's multiplier."""
    columns = _positive(np.abs(values.user_factors).max(axis=0))
    users, items = values.user_factors / columns, values.item_factors * columns
    longest = _positive(np.linalg.norm(users, axis=1).max())
    length = _positive(np.linalg.norm(items, axis=1))
    return FactorPairs(users / longest, items / length[:, None]), length * longest


def _positive(size: Floats) -> Floats:
    return np.where(size > 0, size, 1.0)
