"""Clear the contested items at given weights, each in the cheapest way that is exact.

An item with few bidders near its price keeps them in the working set, along with a `cut` that no
other bid exceeds. An item with many is streamed: its pairs are made afresh on every clearing.
"""

from dataclasses import dataclass, replace

import numpy as np

from osa.backends.concave.hessian import Hessian, fill_means, merged
from osa.backends.concave.working_set import WorkingSet, union
from osa.data.arrays import Floats, Mask, Positions
from osa.data.pairs import SparsePairs
from osa.problems.shop import Shop
from osa.sweeps.priced import inverse
from osa.sweeps.screening import screen_chunk
from osa.sweeps.streaming import stream_chunk
from osa.sweeps.utopia import listed, utopia_of
from osa.sweeps.workers import Workers

PAIRS_EACH = 192
"""The working set has room for this many pairs for each user and item."""
LEAST_ROOM = 1024
"""An item may hold this many bidders, or a sixteenth of all users if that is more."""

_GROUPS = 2  # streamed items are merged into this many for the Hessian
_FAVOURITES = 8  # items that a needy user adds to the working set on each screening
_EARLY = 3  # screenings that may drop pairs
import os

E = lambda k, d: float(os.environ.get(k, d))
_SAFE = 0.99  # a screening also renews the cuts that have come this near their price


@dataclass(frozen=True, eq=False)
class Clearing:
    """The market at one set of weights. Vectors cover all items, and all users.

    `quantities` are those of the working set, in pieces. `streamed_quantity` is each user's total
    of the other items. A `rough` clearing guides the search but proves nothing.
    """

    weight: Floats
    shadow_price: Floats
    sold: Floats
    unsold: float
    surplus: Floats
    hessian: Hessian
    working_set: WorkingSet
    quantities: list[Floats]
    streamed: Positions
    streamed_surplus: Floats
    streamed_links: Floats
    streamed_quantity: Floats
    rough: bool

    def drift(self, move: Floats) -> tuple[Floats, float]:
        """How far the log shadow prices follow a `move` of log weights: each, and streamed ones."""
        drift = np.zeros(len(self.shadow_price))
        for items, links in zip(self.working_set.chunks, self.hessian.links, strict=False):
            fill_means(*links, move, drift[items])
        total = self.streamed_links.sum()
        drift[self.streamed] = common = self.streamed_links @ move / total if total > 0 else 0.0
        return drift, common

    def scaled(self, factor: float, users: Mask) -> "Clearing":
        """The same allocation: only the ratios of weights and prices matter to it."""
        hessian = self.hessian
        return replace(
            self,
            weight=np.where(users, self.weight * factor, self.weight),
            shadow_price=self.shadow_price * factor,
            unsold=self.unsold * factor,
            streamed_links=self.streamed_links * factor,
            hessian=replace(
                hessian, diagonal=hessian.diagonal * factor, factor=hessian.factor * factor
            ),
        )


class Contest:
    """The bidding for `items`. `pinned` pairs stay in the working set whatever they bid."""

    def __init__(
        self, shop: Shop, items: Positions, workers: Workers, pinned: SparsePairs | None = None
    ) -> None:
        self.shop, self.items, self.workers = shop, items, workers
        self.streamed = items[:0]
        self._most_each = min(max(shop.shape[0] // 16, LEAST_ROOM), 2 * shop.shape[0])
        self._cut, self._screened_at = np.zeros(shop.shape[1]), np.ones(shop.shape[0])
        pairs = listed(shop)
        if pairs is None:
            utopia = utopia_of(shop, workers)
            share = shop.supply[items] / utopia.demand[items].clip(min=1e-300)
            # An item that can meet a share of demand has at least that share of its bidders.
            crowded = share * utopia.bidders[items] > self._most_each / 2
            self.streamed, items = items[crowded], items[~crowded]
            self._cut[items] = np.inf
            pairs = SparsePairs.empty(shop.shape) if pinned is None else pinned
            pairs = pairs.with_values(shop.coefficients.at(pairs.user, pairs.item))
        self._pinned = self._useful(pairs, items)
        self._ceiling, self._sample, self._level = (
            np.full(shop.shape[0], np.inf),
            items[:0],
            np.zeros(0),
        )
        self._overflowed, self._rounds = items[:0], 0
        self.working_set = WorkingSet(shop, self._pinned)

    def open(self, weight: Floats) -> Clearing:
        """Screen and clear, knowing nothing of the prices."""
        guess = self.screen(weight, np.zeros(self.shop.shape[1]), self.items[:0])
        return self.clear(weight, guess)

    def ceiling(self, shadow_price: Floats) -> Floats:
        known = self._level > 0
        if not known.any():
            return self._ceiling
        return self._ceiling * max(
            np.median(shadow_price[self._sample[known]] / self._level[known]), 1e-300
        )

    def doubt(self, clearing: Clearing) -> Floats:
        """For each item with a cut, the highest bid left out as a multiple of the shadow price."""
        cut = self._cut > 0
        with np.errstate(divide="ignore"):
            return self._cut[cut] * self._growth(clearing.weight) / clearing.shadow_price[cut]

    def screen(self, weight: Floats, shadow_price: Floats, needy: Positions) -> Floats:
        """Add every bid that is now near its price, and return estimates of the prices.

        `needy` users also add their favourite items, however little they bid on them so far.
        """
        shop, (n_users, n_items) = self.shop, self.shop.shape
        self._cut *= self._growth(weight)
        self._screened_at = np.where(weight > 0, weight, np.inf)
        items = np.flatnonzero(self._cut > _SAFE * shadow_price)
        if not len(items):
            return shadow_price
        # While weights are far from right, an item can be crowded that will not be later.
        self._rounds += 1
        early = self._rounds <= _EARLY
        if early:
            self.streamed = np.setdiff1d(self.streamed, self._overflowed)
            items = np.union1d(items, self._overflowed)
        most_each = self._most_each
        mean_each = min(
            max(PAIRS_EACH * (n_users + n_items) // len(items), LEAST_ROOM // 4), most_each
        )
        options = inverse(weight), shadow_price, most_each, mean_each, len(needy) > 0
        chunks = self.workers.split(items, n_users)
        shadow_price, counts = shadow_price.copy(), np.zeros(n_items, np.int64)
        found, favourites = [], _Favourites(needy, len(chunks))
        screens = self.workers.map(screen_chunk, self.workers.share(shop), chunks, *options)
        for chunk, screen in zip(chunks, screens, strict=True):
            self._cut[chunk], shadow_price[chunk] = screen.cut, screen.shadow_price
            counts[chunk] = np.diff(screen.bidders.starts)
            found.append(screen.bidders)
            favourites.add(screen.favourite, screen.appeal)
        user = np.concatenate([pairs.user for pairs in found])
        value = np.concatenate([pairs.value for pairs in found])

        self._ceiling = np.full(n_users, np.inf)
        if len(needy) and len(items) > len(self.items) / 2:
            self._ceiling[needy] = np.maximum(favourites.ceiling(), weight[needy] * E("BOX", 1.1))
            self._sample = items[:: len(items) // 512 + 1]
            self._level = shadow_price[self._sample]
        # Later on no pair is dropped, or two working sets could take turns for ever.
        pairs = self.working_set.pairs
        if early:
            kept = np.ones(n_items, bool)
            kept[items] = False
            pairs = union(pairs.where(kept[pairs.item]), self._pinned)
        pairs = union(pairs, favourites.pairs(shop))
        crowded = np.isinf(self._cut)
        self._overflowed = np.flatnonzero(crowded)
        self.streamed = np.union1d(self.streamed, self._overflowed)
        self._cut[crowded] = 0
        if len(self.streamed):
            crowded[self.streamed] = True
            pairs = pairs.where(~crowded[pairs.item])
        pairs = union(pairs, SparsePairs.from_counts(counts, user, value, n_users))
        self.working_set = WorkingSet(shop, pairs)
        return shadow_price

    def clear(self, weight: Floats, guess: Floats, rough: bool = False) -> Clearing:
        """Find each item's shadow price, starting from `guess`."""
        shop, stored, per_weight = self.shop, self.working_set, inverse(weight)
        shadow_price, sold = np.zeros((2, shop.shape[1]))
        surplus, diagonal, streamed_surplus, streamed_links, streamed_quantity = np.zeros(
            (5, shop.shape[0])
        )
        links, quantities = [], []
        threads = self.workers.local
        sales = threads.map(WorkingSet.sell, stored, stored.chunks, per_weight, guess)
        for items, sale in zip(stored.chunks, sales, strict=True):
            shadow_price[items], sold[items] = sale.shadow_price, sale.sold
            surplus += sale.surplus
            diagonal += sale.diagonal
            links.append(sale.links)
            quantities.append(sale.quantity)
        if len(self.streamed):
            chunks = self.workers.split(self.streamed, len(weight))
            strength = np.zeros((min(_GROUPS, len(chunks)), len(weight)))
            options = per_weight, guess, rough, True
            streams = self.workers.map(stream_chunk, self.workers.share(shop), chunks, *options)
            for k, (chunk, stream) in enumerate(zip(chunks, streams, strict=True)):
                shadow_price[chunk], sold[chunk] = stream.shadow_price, stream.sold
                streamed_surplus += stream.surplus
                streamed_quantity += stream.quantity
                strength[k * len(strength) // len(chunks)] += stream.links
            links.append(merged(strength))
            streamed_links = strength.sum(axis=0)
            diagonal += streamed_links
        unsold = float(shadow_price[self.items] @ (shop.supply[self.items] - sold[self.items]))
        hessian = Hessian(links, diagonal, threads)
        rough = rough and len(self.streamed) > 0
        return Clearing(
            weight,
            shadow_price,
            sold,
            unsold,
            surplus + streamed_surplus,
            hessian,
            stored,
            quantities,
            self.streamed,
            streamed_surplus,
            streamed_links,
            streamed_quantity,
            rough,
        )

    def _growth(self, weight: Floats) -> float:
        """The most that any bid has grown since the last screening."""
        return float((weight / self._screened_at).max(initial=1e-300))

    def _useful(self, pairs: SparsePairs, items: Positions) -> SparsePairs:
        shop, contested = self.shop, np.zeros(self.shop.shape[1], bool)
        contested[items] = True
        useful = contested[pairs.item] & (pairs.value > shop.price[pairs.item])
        return pairs.where(useful & (shop.capacity.at(pairs.user, pairs.item) > 0))


class _Favourites:
    """The items that the chunks of a screening name for each of `users`: the best of each group."""

    def __init__(self, users: Positions, chunks: int) -> None:
        self.users, self.added = users, 0
        self.item = np.zeros((min(chunks, int(E("FAV", 32))), len(users)), np.int32)
        self.appeal = np.zeros(self.item.shape)

    def add(self, item: Positions, appeal: Floats) -> None:
        group, self.added = self.added % len(self.item), self.added + 1
        better = appeal[self.users] > self.appeal[group]
        np.copyto(self.item[group], item[self.users], where=better, casting="same_kind")
        np.copyto(self.appeal[group], appeal[self.users], where=better)

    def ceiling(self) -> Floats:
        with np.errstate(divide="ignore"):
            return 1 / np.sort(self.appeal, axis=0)[int(len(self.appeal) * E("QU", 0.25))]

    def pairs(self, shop: Shop) -> SparsePairs:
        group, place = np.nonzero(self.appeal)
        user, item = self.users[place], self.item[group, place]
        return SparsePairs.from_columns(user, item, shop.coefficients.at(user, item), shop.shape)
