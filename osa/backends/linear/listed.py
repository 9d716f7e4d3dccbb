"""Solve a market whose pairs are all listed."""

from contextlib import suppress

import numpy as np

from osa.backends.answer import Settings
from osa.backends.linear.balancing import Shortage
from osa.backends.linear.scaling import open_bids, refine
from osa.backends.linear.working_set import WorkingSet
from osa.data.arrays import Floats, Positions
from osa.problems.market import Limits
from osa.sweeps.listing import Listing

STEP = 8


def sample_of(n_users: int, n_items: int) -> Positions | None:
    """Items enough to price the users roughly, or None if the market is not worth sampling."""
    if n_items < max(4 * n_users, 4096):
        return None
    count = max(n_items // STEP, 3 * n_users // 2)
    return np.sort(np.random.default_rng(0).choice(n_items, count, replace=False))


def solve_listed(
    listing: Listing,
    users: Limits,
    items: Limits,
    user_price: Floats | None,
    settings: Settings,
    rough: bool = False,
) -> WorkingSet:
    """Start from the users' prices, or from those of a sample of the items if there are none."""
    m, n = len(users.capacity), len(items.capacity)
    if user_price is None and (sample := sample_of(m, n)) is not None:
        part = listing.of_items(sample), users.times(len(sample) / n), items.take(sample)
        with suppress(Shortage):  # of the sample, which says nothing about the market
            user_price = solve_listed(*part, None, settings, rough=True).user_price
    pairs = WorkingSet.of(listing, users, items, np.zeros(m) if user_price is None else user_price)
    epsilon = open_bids(pairs)
    refine(pairs, epsilon, settings, feasible=False, finest=epsilon / ROUGH if rough else 0)
    return pairs
ROUGH=10
