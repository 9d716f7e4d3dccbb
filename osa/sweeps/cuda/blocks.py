"""Blocks of pair values on the card."""

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import cupy

from osa.data.arrays import Floats, Positions
from osa.data.pairs import FactorPairs, PairValues, SparsePairs
from osa.sweeps.cuda.compiler import THREADS

Array = Any
"""A CuPy array."""

_BLOCKS = 2048  # enough to keep a large card busy
_uploaded: WeakKeyDictionary[FactorPairs, Array] = WeakKeyDictionary()


def block_of(values: PairValues, items: Positions) -> Array:
    """A new `(items, users)` array. The users' factors are uploaded once."""
    if not isinstance(values, FactorPairs):
        return cupy.asarray(values.block(items), order="C")
    if values not in _uploaded or _uploaded[values].device != cupy.cuda.Device():
        _uploaded[values] = cupy.asarray(values.user_factors)
    return cupy.asarray(values.item_factors[items]) @ _uploaded[values].T


def put(block: Array, pairs: SparsePairs, value: Floats | float) -> None:
    """Overwrite the entries of `pairs`."""
    if pairs.size:
        block[cupy.asarray(pairs.item), cupy.asarray(pairs.user)] = cupy.asarray(value)


def by_user(
    kernel: Callable[..., None], block: Array, count: int, *arguments: Any, slabs: int = 0
) -> Array:
    """Run `kernel` with a thread for each user and each slab of items.

    It fills the `(slabs, count, users)` array that is returned. Summing that afterwards, rather
    than with atomics, gives the same bits on every run.
    """
    n_items, n_users = block.shape
    across = -(-n_users // THREADS)
    slabs = slabs or min(-(-_BLOCKS // across), n_items)
    results = cupy.zeros((slabs, count, n_users))
    kernel((across, slabs), block, *arguments, results)
    return results
