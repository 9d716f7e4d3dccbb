"""Solve a dense or factored market on a working set, which sweeps over all pairs extend."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from osa.backends.answer import Settings
from osa.backends.linear.listed import sample_of
from osa.backends.linear.scaling import Shortage, open_bids, refine
from osa.backends.linear.working_set import WorkingSet, extended, item_margins
from osa.data.arrays import Floats, Positions
from osa.problems.market import Market
from osa.sweeps.listing import Listing
from osa.sweeps.pricing import Offers, listing_of, sweep

SPARE = 8  # offers that an item asks for
SEEDS = 2
FINEST = 0.05
START = 0.3
KEEP = 10
ROUGH = 4
LOG = False
import time

class Round(NamedTuple):
    """A feasible working set, and the offers at its prices."""

    pairs: WorkingSet
    offers: Offers


def rounds(
    market: Market, shared: Any, items: Positions, user_price: Floats | None, settings: Settings
) -> Iterator[Round]:
    """Solve for some of the items, with the users' limits in proportion, until nothing gains."""
    (m, n), rng = market.shape, np.random.default_rng(0)
    users, limits = market.users.times(len(items) / n), market.items.take(items)
    if user_price is None:
        user_price = _sampled_prices(market, shared, items, settings)
    pairs = WorkingSet.of(_seeds(market, items, rng), users, limits)
    pairs.start_from(user_price)
    floor, counts = np.full(len(items), -np.inf), np.full(len(items), SPARE)
    t0=time.process_time()
    offers = sweep(market, shared, settings.workers, items, pairs.user_price, floor, counts)
    pairs = extended(pairs, offers.listing, floor)
    t1=time.process_time()
    epsilon, feasible, exact, least = open_bids(pairs), False, False, np.inf
    while True:
        try:
            refine(pairs, epsilon, settings, feasible=feasible, finest=0 if exact else epsilon * FINEST / START)
        except Shortage as shortage:
            pairs = _relieved(pairs, shortage, market, items, rng)
            continue
        t2=time.process_time()
        feasible = True
        _, held = item_margins(pairs)
        pairs.item_price[:] = np.where(held < np.inf, held, pairs.item_price)
        floor = pairs.item_price - KEEP * epsilon
        counts = np.maximum(2 * pairs.held_counts(), SPARE)
        if LOG: print(f"{len(items)} sweep {t1-t0:.2f} refine {t2-t1:.2f} eps {epsilon:.1e} pairs {len(pairs.user)} obj {pairs.value@pairs.quantity:.3f}")
        t0=time.process_time()
        offers = sweep(market, shared, settings.workers, items, pairs.user_price, floor, counts)
        t1=time.process_time()
        yield Round(pairs, offers)
        size = len(pairs.user)
        pairs = extended(pairs, offers.listing, floor if epsilon < least / 2 else np.full(len(items), -np.inf))
        least = min(least, epsilon)
        wanted, held = item_margins(pairs)
        regret = (wanted - held)[wanted > held]
        if LOG: print("  regret", len(regret), regret.sum(), np.median(regret) if len(regret) else 0)
        if not len(regret):
            return
        epsilon = START * float(regret.mean())
        exact = len(regret) * 100 < len(items) or m * n < 1 << 22


def _sampled_prices(market: Market, shared: Any, items: Positions, settings: Settings) -> Floats:
    sample = sample_of(market.shape[0], len(items))
    price = np.zeros(market.shape[0])
    if sample is not None:
        try:
            for _, (pairs, _) in zip(range(ROUGH), rounds(market, shared, items[sample], None, settings)):
                price = pairs.user_price
        except Shortage:
            pass
    return price


def _seeds(market: Market, items: Positions, rng: np.random.Generator) -> Listing:
    m, n = market.shape[0], len(items)
    user = rng.integers(0, m, SEEDS * n)
    return _listing(market, items, user, np.repeat(np.arange(n), SEEDS))


def _listing(market: Market, items: Positions, user: Positions, item: Positions) -> Listing:
    keys = np.sort(item.astype(np.int64) * market.shape[0] + user)
    item, user = np.divmod(keys[np.diff(keys, prepend=-1) != 0], market.shape[0])
    starts = np.searchsorted(item, np.arange(len(items) + 1))
    value = market.values.at(user, items[item])
    return listing_of(market, items, starts, user.astype(np.int32), value)


def _relieved(
    pairs: WorkingSet, shortage: Shortage, market: Market, items: Positions, rng: np.random.Generator
) -> WorkingSet:
    """Add pairs that cross the shortage's cut. If there are none, the shortage is real."""
    m, n = market.shape[0], len(items)
    if shortage.users_lack:
        sides = shortage.users, np.setdiff1d(np.arange(n), shortage.items)
    else:
        sides = np.setdiff1d(np.arange(m), shortage.users), shortage.items
    total, count = len(sides[0]) * len(sides[1]), len(pairs.user) // 2 + 1
    while True:
        drawn = np.arange(total) if count >= total else rng.integers(0, total, count)
        item, user = np.divmod(drawn, max(len(sides[0]), 1))
        listing = _listing(market, items, sides[0][user], sides[1][item])
        wider = extended(pairs, listing, np.full(n, -np.inf))
        if len(wider.user) > len(pairs.user):
            return wider
        if count >= total:
            raise shortage
        count *= 4
