"""Clear the contested items at given weights, each in the cheapest way that is exact.

An item with few bidders near its price keeps them in the working set, along with a `cut` that no
other bid exceeds. An item with many is streamed: its pairs are made afresh on every clearing.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from osa.backends.answer import Settings
from osa.backends.concave.clearing import Clearing, Streamed
from osa.backends.concave.favourites import Favourites
from osa.backends.concave.hessian import Hessian, merged
from osa.backends.concave.working_set import WorkingSet, of_marked, union
from osa.data.arrays import Floats, Mask, Positions
from osa.data.pairs import SparsePairs
from osa.problems.shop import Shop
from osa.sweeps.priced import inverse
from osa.sweeps.screening import screen_chunk
from osa.sweeps.streaming import stream_chunk
from osa.sweeps.utopia import listed, utopia_of

Result = TypeVar("Result")

PAIRS_EACH = 192
"""A screening has room for this many pairs for each user and each item."""
LEAST_ROOM = 1024
"""An item may hold this many bidders in a small market, and an eighth of it in a large one.

It may always hold a sixteenth of the users, and its equal share of the room. Beyond that,
streaming it is quicker.
"""

_SMALL = 1 << 21  # pairs
_FEW = 1 << 18  # pairs. Keeping them all is quicker than finding the needy their own.
_MOST_CORRECTIONS = 8
_EARLY = 3  # screenings that start afresh, because the weights are still far from right
_STRIDE = 1.5  # by how much any weight may outgrow the prices between two screenings


class Contest:
    """The bidding for `items`. `pinned` pairs stay in the working set whatever they bid."""

    def __init__(
        self, shop: Shop, items: Positions, settings: Settings, pinned: SparsePairs | None = None
    ) -> None:
        self.shop, self.items, self.settings = shop, items, settings
        n_users, n_items = shop.shape
        self.needy, self.streamed, self._overflowed = items[:0], items[:0], items[:0]
        room = LEAST_ROOM if n_users * n_items < _SMALL else LEAST_ROOM // 8
        self._room = PAIRS_EACH * (n_users + n_items)
        self._most_each = min(max(n_users // 16, room, self._room // max(n_items, 1)), 2 * n_users)
        self._cut, self._screenings = np.zeros(n_items), 0
        self._screened_weight: Floats = np.ones(n_users)
        self._screened_price: Floats = np.zeros(n_items)
        self._ceiling: Floats | None = None
        if (pairs := listed(shop)) is None:
            utopia = utopia_of(shop, settings.workers)
            # An item that can meet a share of its demand has at least that share of its bidders.
            share = shop.supply[items] / utopia.demand[items].clip(min=1e-300)
            crowded = share * utopia.bidders[items] > self._most_each / 2
            self.streamed, items = items[crowded], items[~crowded]
            self._cut[items] = np.inf
            pairs = SparsePairs.empty(shop.shape) if pinned is None else pinned
            pairs = pairs.with_values(shop.coefficients.at(pairs.user, pairs.item))
        wanted = self._marked(items)[pairs.item] & (pairs.value > shop.price[pairs.item])
        self._pinned = pairs.where(wanted & (shop.capacity.at(pairs.user, pairs.item) > 0))
        self.working_set = WorkingSet(shop, self._pinned)

    @property
    def dense(self) -> bool:
        """Whether most items are streamed."""
        return len(self.streamed) > len(self.items) / 2

    @property
    def screened(self) -> bool:
        """Whether the working set leaves any bidder out."""
        return bool(self._cut.any())

    def open(self, weight: Floats) -> Clearing:
        """Screen and clear, knowing nothing of the prices."""
        return self.clear(weight, self.screen(weight, np.zeros(self.shop.shape[1])))

    def screen(self, weight: Floats, shadow_price: Floats, hungry: Mask | None = None) -> Floats:
        """Add every bid that is now near its price, and return estimates of the prices.

        Needy users who are `hungry` add their favourite items as well.
        """
        if len(self.needy) and not self._screenings and self._few_bidders():
            return self._keep_every_bidder(shadow_price)
        self._cut *= self._growth(weight)
        self._screened_weight, self._ceiling = np.where(weight > 0, weight, np.inf), None
        items = np.flatnonzero(self._cut > (0.93 if self._screenings == 1 else 0.99) * shadow_price)
        if not len(items):
            return shadow_price
        self._screenings += 1
        # Later on no pair is dropped, or two working sets could take turns for ever.
        pairs = self.working_set.pairs
        if self._screenings <= _EARLY and not self.dense:
            self.streamed = self.streamed[~self._marked(self._overflowed)[self.streamed]]
            items = np.flatnonzero(self._marked(items, self._overflowed))
            pairs = union(of_marked(pairs, ~self._marked(items)), self._pinned)
        broad = len(items) > len(self.items) / 2
        fed = self.needy[:0] if hungry is None else self.needy[hungry[self.needy] & broad]
        favourites = Favourites(fed, len(items))
        shadow_price = shadow_price.copy()
        found = self._sweep_for_bidders(items, weight, shadow_price, favourites)
        if broad and len(self.needy) and not self.dense and self._screenings <= 2 * _EARLY:
            self._ceiling, self._screened_price = np.full(len(weight), np.inf), shadow_price
            self._ceiling[self.needy] = _STRIDE * weight[self.needy]
            self._ceiling[fed] = np.fmax(self._ceiling[fed], favourites.saturation())
        pairs = union(pairs, favourites.pairs(self.shop))
        self._overflowed = np.flatnonzero(np.isinf(self._cut))
        self._cut[self._overflowed] = 0
        self.streamed = np.flatnonzero(self._marked(self.streamed, self._overflowed))
        pairs = union(of_marked(pairs, ~self._marked(self.streamed)), found)
        self.working_set = WorkingSet(self.shop, pairs)
        return shadow_price

    def clear(self, weight: Floats, guess: Floats, rough: bool = False) -> Clearing:
        """Find each item's shadow price, starting from `guess`."""
        shop, threads, per_weight = self.shop, self.settings.workers.local, inverse(weight)
        while True:
            stored = self.working_set
            shadow_price, sold = np.zeros((2, shop.shape[1]))
            surplus, diagonal = np.zeros((2, shop.shape[0]))
            links, quantities = [], []
            sales = threads.map(WorkingSet.sell, stored, stored.chunks, per_weight, guess)
            for run, sale in zip(stored.chunks, sales, strict=True):
                shadow_price[run], sold[run] = sale.shadow_price, sale.sold
                surplus += sale.surplus
                diagonal += sale.diagonal
                links.append(sale.links)
                quantities.append(sale.quantity)
            complete = bool((self._cut * self._growth(weight) <= shadow_price).all())
            shadow_price[self.streamed] = guess[self.streamed]
            # Beside streaming most items, screening the rest costs nothing.
            if complete or not self.dense or guess is self._screened_price:
                break
            guess = self._screened_price = self.screen(weight, shadow_price)
        streamed = self._stream(per_weight, shadow_price, sold, rough)
        if len(self.streamed):
            links.append(merged(streamed.links))
        return Clearing(
            weight=weight,
            shadow_price=shadow_price,
            sold=sold,
            unsold=float(shadow_price[self.items] @ (shop.supply[self.items] - sold[self.items])),
            surplus=surplus + streamed.surplus,
            hessian=Hessian(links, diagonal + streamed.links, threads),
            working_set=stored,
            quantities=quantities,
            streamed=streamed,
            rough=rough and len(self.streamed) > 0,
            complete=complete,
        )

    def ceiling(self, shadow_price: Floats) -> Floats | float:
        """The weights past which the working set lacks much of what users would buy."""
        sample = self.items[:: len(self.items) // 512 + 1]
        sample = sample[(self._screened_price[sample] > 0) & (shadow_price[sample] > 0)]
        if self._ceiling is None or not len(sample):
            return np.inf
        return self._ceiling * np.median(shadow_price[sample] / self._screened_price[sample])

    def lift_ceiling(self) -> None:
        self._ceiling = None

    def _stream(
        self, per_weight: Floats, shadow_price: Floats, sold: Floats, rough: bool
    ) -> Streamed:
        """Clear the streamed items, and renew their entries of `shadow_price` and `sold`."""
        totals = np.zeros((3, len(per_weight)))

        def add(items: Positions, sign: int) -> None:
            chunks = self.settings.workers.split(items, len(per_weight))
            options = per_weight, shadow_price.copy(), rough, sign > 0
            for chunk, stream in self._map(stream_chunk, chunks, *options):
                shadow_price[chunk], sold[chunk] = stream.shadow_price, stream.sold
                for total, part in zip(totals, stream[2:], strict=True):
                    total += sign * part

        add(self.streamed, 1)
        # A price's last step is unchecked, and oversells if a new buyer enters on the way.
        for _ in range(0 if rough else _MOST_CORRECTIONS):
            over = self.streamed[sold[self.streamed] > self.shop.supply[self.streamed]]
            if not len(over):
                break
            add(over, -1)
            add(over, 1)
        return Streamed(self.streamed, *totals.clip(min=0))

    def _few_bidders(self) -> bool:
        bidders = utopia_of(self.shop, self.settings.workers).bidders[self.items]
        return self.screened and bool(bidders.sum() <= _FEW)

    def _keep_every_bidder(self, shadow_price: Floats) -> Floats:
        """With no limit on supply, screening finds a price of 0, and everyone who bids at all."""
        (n_users, n_items), workers = self.shop.shape, self.settings.workers
        unlimited = workers.share(replace(self.shop, supply=np.full(n_items, np.inf)))
        chunks = workers.split(self.items, n_users)
        options = np.ones(n_users), np.zeros(n_items), n_users, n_users, 0
        found = [
            screen.bidders for screen in workers.map(screen_chunk, unlimited, chunks, *options)
        ]
        self.working_set = WorkingSet(self.shop, _joined(found, self.items, n_items))
        self._cut[:], self.streamed = 0, self.items[:0]
        return shadow_price

    def _sweep_for_bidders(
        self, items: Positions, weight: Floats, shadow_price: Floats, favourites: Favourites
    ) -> SparsePairs:
        """Screen `items`, and renew their cuts and their entries of `shadow_price`."""
        n_users, n_items = self.shop.shape
        chunks = self.settings.workers.split(items, n_users)
        mean_each = min(self._room // len(items) + 1, self._most_each)
        groups = -(-favourites.groups // len(chunks)) if len(favourites.users) else 0
        options = inverse(weight), shadow_price.copy(), self._most_each, mean_each, groups
        found = []
        for chunk, screen in self._map(screen_chunk, chunks, *options):
            self._cut[chunk], shadow_price[chunk] = screen.cut, screen.shadow_price
            found.append(screen.bidders)
            favourites.add(screen.favourite, screen.appeal)
        return _joined(found, items, n_items)

    def _map(
        self, task: Callable[..., Result], chunks: Sequence[Positions], *options: Any
    ) -> Iterator[tuple[Positions, Result]]:
        """Each chunk with its result. A long sweep is given up when time runs out."""
        workers = self.settings.workers
        results = workers.map(task, workers.share(self.shop), chunks, *options) if chunks else ()
        for done, pair in enumerate(zip(chunks, results, strict=True), start=1):
            if done < len(chunks) and self.settings.out_of_time():
                raise TimeoutError
            yield pair

    def _growth(self, weight: Floats) -> float:
        """The most that any bid has grown since the last screening."""
        return float((weight / self._screened_weight).max(initial=1e-300))

    def _marked(self, *items: Positions) -> Mask:
        marked = np.zeros(self.shop.shape[1], bool)
        marked[np.concatenate(items)] = True
        return marked


def _joined(parts: list[SparsePairs], items: Positions, n_items: int) -> SparsePairs:
    """The pairs of consecutive chunks of `items`, numbered as in the whole shop."""
    counts = np.zeros(n_items, np.int64)
    counts[items] = np.concatenate([np.diff(part.starts) for part in parts])
    user = np.concatenate([part.user for part in parts])
    value = np.concatenate([part.value for part in parts])
    return SparsePairs.from_counts(counts, user, value, parts[0].n_users)
