"""Solve a dense or factored market on a working set, which sweeps over all pairs extend."""

from dataclasses import replace

import numpy as np

from osa.backends.answer import Settings
from osa.backends.linear.balancing import Shortage
from osa.backends.linear.sampling import sample_of
from osa.backends.linear.scaling import ROUGH, open_bids, refine
from osa.backends.linear.seeding import relieved, seeds
from osa.backends.linear.working_set import WorkingSet, extended, item_margins
from osa.data.arrays import Floats
from osa.problems.market import Limits
from osa.sweeps.pricing import Offers, Rationing, Sweeper

CHEAP = 1 << 22
"""With no more pairs than this, a sweep costs less than a round of solving."""

_OFFERS = 8  # that an item asks of a sweep, at least
_SLOTS = 4  # new bids that a user takes in a sweep before its price rises
_BATCHES = 8  # of a sweep, while many prices are rising
_KEPT = 100  # in epsilons: how far under its item's price a margin is still worth listing
_SAMPLE_SWEEPS = 3
_SAMPLE_TOL = 1e-3


class Search:
    """A working set for the sweeper's items, which `solve`, `sweep` and `go_on` improve in turn."""

    def __init__(
        self,
        sweeper: Sweeper,
        users: Limits,
        items: Limits,
        user_price: Floats | None,
        settings: Settings,
    ) -> None:
        self._sweeper, self._settings, self._rng = sweeper, settings, np.random.default_rng(0)
        m, n = len(users.capacity), len(items.capacity)
        if user_price is None:
            user_price = self._sampled_prices(users, items)
        listing = seeds(sweeper, users, items, 4 if user_price is None else 2, self._rng)
        self.pairs = WorkingSet.of(listing, users, items, user_price)
        # With no guess at prices, the same few users would fill every list.
        if user_price is not None or m * n <= CHEAP:
            counts = np.full(n, np.clip(m // 32, 2, 2 * _OFFERS))
            offers = sweeper.offers(self.pairs.user_price, np.full(n, -np.inf), counts)
            self.pairs = extended(self.pairs, offers.listing)
        self._epsilon, self._least_epsilon = open_bids(self.pairs), np.inf
        self._feasible, self._nearly_complete, self._crowded = False, False, True
        self._own_regret = 0.0

    def solve(self, tol: float) -> None:
        """Solve the working set as closely as its pairs deserve, and no closer than `tol` needs."""
        value, quantity = self.pairs.value, self.pairs.quantity
        typical = np.abs(value) @ quantity / quantity.sum() if quantity.any() else 0.0
        finest = tol * typical / 100 if self._nearly_complete else ROUGH * self._epsilon
        while True:
            try:
                refine(self.pairs, self._epsilon, self._settings, self._feasible, finest)
            except Shortage as shortage:
                self.pairs = relieved(self.pairs, shortage, self._sweeper, self._rng)
            else:
                self._feasible = True
                return

    def sweep(self) -> tuple[Floats, Offers]:
        """Add each item's best offers among all pairs. Returns the items' prices, and those."""
        pairs, margins = self.pairs, item_margins(self.pairs)
        self._own_regret, price = margins.regrets().sum(), margins.item_price()
        held, floor = np.flatnonzero(pairs.quantity), price - _KEPT * self._epsilon
        counts = np.maximum(2 * np.diff(np.searchsorted(held, pairs.starts)), _OFFERS)
        slots = np.bincount(pairs.user[held], minlength=len(pairs.user_price)) + _SLOTS
        ration = Rationing(np.maximum(margins.held, price), slots, _BATCHES if self._crowded else 1)
        offers = self._sweeper.offers(pairs.user_price, floor, counts, ration)
        # Dropping pairs only after real progress rules out cycles.
        progress = self._epsilon < self._least_epsilon / 2
        self._least_epsilon = min(self._least_epsilon, self._epsilon)
        self.pairs = extended(pairs, offers.listing, floor if progress else None)
        repriced = self.pairs._replace(user_price=offers.user_price)
        return item_margins(repriced, noise=0).item_price(), offers

    def go_on(self, offers: Offers) -> bool:
        """Prepare the next round. False if time is out, or if no pair would gain."""
        regrets = item_margins(self.pairs).regrets()
        if not len(regrets) or self._settings.out_of_time():
            return False
        self._crowded = float(np.mean(offers.user_price > self.pairs.user_price)) > 0.02
        self.pairs.user_price[:] = offers.user_price
        self._epsilon = float(np.median(regrets)) / 3
        few = 3 * len(regrets) < len(self.pairs.item_capacity)
        self._nearly_complete = few or regrets.sum() < 4 * self._own_regret
        return True

    def _sampled_prices(self, users: Limits, items: Limits) -> Floats | None:
        sample = sample_of(users, items)
        if sample is None:
            return None
        sweeper = replace(self._sweeper, items=self._sweeper.items[sample.positions])
        search = Search(sweeper, sample.users, sample.items, None, self._settings)
        try:
            search.solve(_SAMPLE_TOL)
            for _ in range(_SAMPLE_SWEEPS):
                if search._nearly_complete or not search.go_on(search.sweep()[1]):
                    break
                search.solve(_SAMPLE_TOL)
        except Shortage:  # of the sample, which says nothing about the market
            return None
        return search.pairs.user_price
