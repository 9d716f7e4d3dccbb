"""Solve a dense or factored market on a working set, which sweeps over all pairs extend."""

from collections.abc import Generator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from osa.backends.answer import Settings
from osa.backends.linear.balancing import Shortage
from osa.backends.linear.listed import sample_of
from osa.backends.linear.scaling import open_bids, refine
from osa.backends.linear.working_set import WorkingSet, extended, item_margins
from osa.data.arrays import Floats, Positions
from osa.sweeps.listing import Listing
from osa.sweeps.pricing import Offers, Rationing, Sweeper

SPARE = 8  # offers that an item asks for
SPARE0 = 16
SEEDS = 2
COLD = 4
FINEST = 0.1
START = 0.3
KEEP = 100
ROUGH = 3
SL0 = 4
EXACT=2
LOG = False
import time


class Round(NamedTuple):
    """A feasible working set, its items' prices, and the offers that a sweep found for it."""

    pairs: WorkingSet
    item_price: Floats
    offers: Offers


def rounds(
    sweeper: Sweeper, user_price: Floats | None, settings: Settings, sweeps: float = np.inf
) -> Generator[Round, None, Floats]:
    """Solve and sweep in turn, until no pair would gain. Returns the users' last prices."""
    n, rng = len(sweeper.items), np.random.default_rng(0)
    t0=time.process_time()
    pairs, everything = _first_pairs(sweeper, user_price, settings, rng), np.full(n, -np.inf)
    epsilon, least, exact, done = open_bids(pairs), np.inf, False, 0
    while True:
        t1=time.process_time()
        try:
            refine(pairs, epsilon, settings, feasible=done > 0, finest=0 if exact else FINEST * epsilon)
        except Shortage as shortage:
            pairs = _relieved(pairs, shortage, sweeper, rng)
            continue
        if LOG: print(f"{n} sweep {t1-t0:.2f} refine {time.process_time()-t1:.2f} eps {epsilon:.1e} exact {exact} pairs {len(pairs.user)} obj {pairs.value@pairs.quantity:.3f}")
        t0=time.process_time()
        if done == sweeps:
            return pairs.user_price
        margins = item_margins(pairs, noise=0)
        item_price = margins.item_price()
        floor = item_price - KEEP * epsilon
        held = np.flatnonzero(pairs.quantity)
        counts = np.maximum(2 * np.diff(np.searchsorted(held, pairs.starts)), SPARE)
        slots = np.bincount(pairs.user[held], minlength=len(pairs.user_price)) + SL0
        ration = Rationing(np.maximum(margins.held, item_price), slots)
        offers = sweeper.offers(pairs.user_price, floor, counts, ration)
        yield Round(pairs, item_price, offers)
        # Dropping pairs only after real progress rules out cycles.
        pairs = extended(pairs, offers.listing, floor if epsilon < least / 2 else everything)
        regrets, least, done = item_margins(pairs).regrets(), min(least, epsilon), done + 1
        if not len(regrets):
            return pairs.user_price
        if LOG: print("  regret", len(regrets), regrets.sum(), np.percentile(regrets,[10,50,90,99]), (offers.user_price>pairs.user_price).sum())
        pairs.user_price[:] = offers.user_price
        epsilon = START * float(np.median(regrets))
        exact = done >= EXACT


def _first_pairs(
    sweeper: Sweeper, user_price: Floats | None, settings: Settings, rng: np.random.Generator
) -> WorkingSet:
    """Random pairs, and the best offers at a guess of the users' prices if there is one.

    If the sweeper has only a share of the items, the users get that share of their limits.
    """
    market, m, n = sweeper.market, sweeper.market.shape[0], len(sweeper.items)
    if user_price is None and (sample := sample_of(m, n)) is not None:
        with suppress(Shortage):  # of the sample, which says nothing about the market
            g = rounds(replace(sweeper, items=sweeper.items[sample]), None, settings, ROUGH)
            try:
                while True: next(g)
            except StopIteration as e: user_price = e.value
    users, items = market.users.times(n / market.shape[1]), market.items.take(sweeper.items)
    size = (COLD if user_price is None else SEEDS) * max(m, n)
    user, item = rng.permutation(_spread(users.capacity, size)), _spread(items.capacity, size)
    seeds, floor = _listing(sweeper, user, item), np.full(n, -np.inf)
    if user_price is None:
        return WorkingSet.of(seeds, users, items, np.zeros(m))
    pairs = WorkingSet.of(seeds, users, items, user_price)
    return extended(pairs, sweeper.offers(pairs.user_price, floor, np.full(n, SPARE0)).listing, floor)


def _spread(capacity: Floats, size: int) -> Positions:
    """`size` positions, in rough proportion to capacity, so that random pairs can carry a market."""
    weight = np.minimum(capacity, capacity[capacity < np.inf].sum() or 1)
    ends = np.cumsum(weight + weight.mean() / 4 if weight.any() else np.ones(len(weight)))
    counts = np.diff(np.rint(ends / ends[-1] * size).astype(np.int64), prepend=0)
    return np.repeat(np.arange(len(ends)), counts)


def _listing(sweeper: Sweeper, user: Positions, item: Positions) -> Listing:
    """The distinct pairs among these."""
    m = sweeper.market.shape[0]
    keys = np.sort(item.astype(np.int64) * m + user)
    item, user = np.divmod(keys[np.diff(keys, prepend=-1) != 0], m)
    starts = np.searchsorted(item, np.arange(len(sweeper.items) + 1))
    value = sweeper.market.values.at(user, sweeper.items[item])
    return sweeper.listing(starts, user.astype(np.int32), value)


def _relieved(
    pairs: WorkingSet, shortage: Shortage, sweeper: Sweeper, rng: np.random.Generator
) -> WorkingSet:
    """Add pairs that cross the shortage's cut. If there are none to add, the shortage is real."""
    m, n = len(pairs.user_price), len(sweeper.items)
    if shortage.users_lack:
        users, items = shortage.users, np.setdiff1d(np.arange(n), shortage.items)
    else:
        users, items = np.setdiff1d(np.arange(m), shortage.users), shortage.items
    total, count = len(users) * len(items), len(pairs.user) // 2 + 1
    while True:
        drawn = np.arange(total) if count >= total else rng.integers(0, total, count)
        item, user = np.divmod(drawn, max(len(users), 1))
        wider = extended(pairs, _listing(sweeper, users[user], items[item]), np.full(n, -np.inf))
        if len(wider.user) > np.count_nonzero(pairs.capacity):
            return wider
        if count >= total:
            raise shortage
        count *= 4
