"""The sweeps of PER and PIP on the GPU, all in double precision."""

from typing import NamedTuple

import cupy
import numpy as np

from osa.data.arrays import Floats, Positions
from osa.data.pairs import SparsePairs
from osa.problems.shop import Shop
from osa.sweeps.cuda import concave_kernels as kernels
from osa.sweeps.cuda.blocks import Array, block_of, by_user, put
from osa.sweeps.screening import Screen, target_of
from osa.sweeps.streaming import AIM, SLACK, Stream
from osa.sweeps.utopia import ROOM


class _Block(NamedTuple):
    """What each kernel starts with. `capacity` has an entry a pair, or one an item."""

    a: Array
    capacity: Array
    price: Array
    supply: Array
    inverse: Array


def utopia_chunk(shop: Shop, items: Positions) -> tuple[Floats, Floats]:
    block, free = _upload(shop, items, np.ones(shop.shape[0])), cupy.zeros(len(items))
    sales = cupy.empty((2, len(items)))
    kernels.item_totals(len(items), *block, free, sales)
    contested = sales[0] > block.supply * ROOM
    lot = cupy.asarray(shop.lot[items])
    totals = by_user(kernels.utopias, block.a, 3, *block[1:4], lot, contested)
    return totals.sum(axis=0).get(), cupy.vstack([sales, contested]).get()


def stream_chunk(
    shop: Shop, items: Positions, inverse: Floats, shadow_price: Floats, rough: bool, search: bool
) -> Stream:
    block, shadow = _upload(shop, items, inverse), cupy.asarray(shadow_price[items])
    if search:
        kernels.clear(len(items), *block, AIM, SLACK, shadow)
    sales = cupy.empty((2, len(items)))
    kernels.item_totals(len(items), *block, shadow, sales)
    lot = cupy.asarray(shop.lot[items])
    totals = by_user(kernels.user_totals, block.a, 3, *block[1:], shadow, lot)
    return Stream(shadow.get(), sales[0].get(), *totals.sum(axis=0).get())


def screen_chunk(
    shop: Shop,
    items: Positions,
    inverse: Floats,
    shadow_price: Floats,
    most_each: int,
    mean_each: int,
    groups: int,
) -> Screen:
    block, shadow = _upload(shop, items, inverse), cupy.asarray(shadow_price[items])
    a, n_users = block.a, len(inverse)
    cut, counts = cupy.empty(len(items)), cupy.empty(len(items), np.int64)
    kernels.clear(len(items), *block, *target_of(shop), shadow)
    kernels.choose_cuts(len(items), a, block.price, block.inverse, shadow, cut, counts)
    counts[counts > most_each] = -1
    counts[counts.clip(0, None).cumsum() > mean_each * len(items)] = -1
    cut[counts < 0], counts = np.inf, counts.clip(0, None)
    ends = counts.cumsum()
    places = cupy.empty(int(ends[-1]), np.int64)
    kernels.collect(len(items), a, block.price, block.inverse, cut, ends - counts, places)
    places.sort()
    user, value = (places % n_users).astype(np.int32), a.ravel()[places]
    bidders = SparsePairs.from_counts(counts.get(), user.get(), value.get(), n_users)
    favourite, appeal = np.zeros((0, n_users), np.int32), np.zeros((0, n_users))
    if groups:
        best = by_user(kernels.favourites, a, 2, block.price, shadow, cut, slabs=groups)
        favourite = cupy.asarray(items.astype(np.int32))[best[:, 0].astype(np.int32)].get()
        appeal = best[:, 1].get()
    return Screen(bidders, cut.get(), shadow.get(), favourite, appeal)


def _upload(shop: Shop, items: Positions, inverse: Floats) -> _Block:
    a, exceptions = block_of(shop.coefficients, items), shop.capacity.exceptions.of_items(items)
    capacity = cupy.broadcast_to(cupy.asarray(shop.capacity.default[items, None]), a.shape)
    put(a, exceptions.where(exceptions.value == 0), 0.0)
    if exceptions.value.any():
        capacity = capacity.copy()
        put(capacity, exceptions, exceptions.value)
    vectors = shop.price[items], shop.supply[items], inverse
    return _Block(a, capacity, *map(cupy.asarray, vectors))
