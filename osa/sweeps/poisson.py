"""The one sweep of TSM. Users have no weights there, so each item clears by itself."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from osa.data.arrays import Floats, Mask, Positions
from osa.data.pairs import SparsePairs
from osa.problems.tsm import PoissonShop
from osa.sweeps.poisson_batch import Batch, Scratch, clear_batch
from osa.sweeps.poisson_item import Pulled
from osa.sweeps.product import USER_STEP, aligned, read_tile, round_up, tiles_of
from osa.sweeps.workers import Workers

_PAIRS_PER_BATCH = 1 << 18


class Sweep(NamedTuple):
    """What users take of some items at cost plus `markup`, the pulled pairs apart.

    `allocated` and `utility` are each item's totals. An item that is not `priced` has its pairs
    in `stored`, and is left out of the users' totals of quantity (in units) and surplus.
    """

    markup: Floats
    allocated: Floats
    utility: Floats
    priced: Mask
    user_quantity: Floats
    user_surplus: Floats
    stored: SparsePairs


def sweep(
    shop: PoissonShop,
    items: Positions,
    markup: Floats,
    workers: Workers,
    *,
    slack: float = 0.0,
    few: int = -1,
) -> Sweep:
    """Run `sweep_chunk` over all of `items`."""
    chunks = workers.split(items, shop.coefficients.size / max(shop.shape[1], 1)) or [items]
    parts, quantity, surplus = [], np.zeros(shop.shape[0]), np.zeros(shop.shape[0])
    for part in workers.map(sweep_chunk, workers.share(shop), chunks, markup, slack, few):
        quantity += part.user_quantity
        surplus += part.user_surplus
        stored = part.stored
        parts.append((*part[:4], np.diff(stored.starts), stored.user, stored.value))
    markup, allocated, utility, priced, *pairs = map(np.concatenate, zip(*parts, strict=True))
    stored = SparsePairs.from_counts(pairs[0], pairs[1], pairs[2], shop.shape[0])
    return Sweep(markup, allocated, utility, priced, quantity, surplus, stored)


def sweep_chunk(
    shop: PoissonShop, items: Positions, markup: Floats, slack: float, few: int
) -> Sweep:
    """Add up what users take of `items`. `markup` has an entry for every item of the shop.

    With `slack > 0` it is only a first guess, and each item is cleared to within that share below
    its supply. Items with at most `few` buyers are stored, as are any that a float cannot clear.
    """
    n_users, n_items = shop.shape[0], len(items)
    markup, allocated, utility = markup[items], np.zeros(n_items), np.zeros(n_items)
    counts, quantity, surplus = np.zeros(n_items, np.int64), np.zeros(n_users), np.zeros(n_users)
    observed = shop.observed.of_items(items)
    a = shop.observed.with_values(shop.observed_coefficients).of_items(items).value
    pulled, scratch = Pulled(a, observed.value, shop.eta), Scratch.for_users(n_users)
    terms = shop.cost[items], shop.price[items], shop.supply[items], shop.lot[items]
    users, means = [np.zeros(0, np.int32)], [np.zeros(0)]
    for batch in _batches(shop, items, observed):
        user, mean = np.empty(len(batch.a), np.int32), np.empty(len(batch.a))
        results = markup, allocated, utility, counts, quantity, surplus, user, mean
        count = clear_batch(batch, terms, pulled, observed.starts, slack, few, scratch, results)
        users.append(user[:count].copy())
        means.append(mean[:count].copy())
    stored = SparsePairs.from_counts(
        counts.clip(min=0), np.concatenate(users), np.concatenate(means), n_users
    )
    return Sweep(markup, allocated, utility, counts < 0, quantity, surplus, stored)


def _batches(shop: PoissonShop, items: Positions, observed: SparsePairs) -> Iterator[Batch]:
    """The coefficients of `items`, with 0 for each pulled pair."""
    values, n_users = shop.coefficients, shop.shape[0]
    if isinstance(values, SparsePairs):
        part = values.of_items(items)
        part.value[part.find(observed.user, observed.item)[0]] = 0
        yield Batch(0, part.value, part.starts[:-1], np.diff(part.starts), part.user)
        return
    width = round_up(max(n_users, 1), USER_STEP)
    height = round_up(max(min(_PAIRS_PER_BATCH // width, len(items)), 1), 8)
    tile, starts, everyone = (
        aligned((height, width)),
        np.arange(height) * width,
        np.zeros(0, np.int32),
    )
    tiles = tiles_of(values, items)
    for first in range(0, len(items), height):
        last = min(first + height, len(items))
        read_tile(tiles, first, 0, tile)
        own = slice(observed.starts[first], observed.starts[last])
        tile[observed.item[own] - first, observed.user[own]] = 0
        yield Batch(first, tile.ravel(), starts, np.full(last - first, n_users), everyone)
