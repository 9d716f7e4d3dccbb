"""Solve a market whose pairs are all listed."""

import numpy as np

from osa.backends.answer import Settings
from osa.backends.linear.scaling import Shortage, open_bids, refine
from osa.backends.linear.working_set import WorkingSet
from osa.data.arrays import Floats, Positions
from osa.problems.market import Limits
from osa.sweeps.listing import Listing

STEP = 8

def sample_of(n_users: int, n_items: int) -> Positions | None:
    """Items enough to price the users roughly, or None if the market is not worth sampling."""
    if n_items < max(4 * n_users, 4096):
        return None
    count = max(n_items // STEP, int(1.5 * n_users))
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
    pairs = WorkingSet.of(listing, users, items)
    if user_price is None:
        user_price = _sampled_prices(listing, users, items, settings)
    pairs.start_from(user_price)
    epsilon = open_bids(pairs)
    refine(pairs, epsilon, settings, feasible=False, finest=epsilon / 2 if rough else 0)
    return pairs


def _sampled_prices(listing: Listing, users: Limits, items: Limits, settings: Settings) -> Floats:
    m, n = len(users.capacity), len(items.capacity)
    sample = sample_of(m, n)
    if sample is None:
        return np.zeros(m)
    limits = users.times(len(sample) / n), items.take(sample)
    try:
        return solve_listed(listing.of_items(sample), *limits, None, settings, True).user_price
    except Shortage:  # of the sample, which says nothing about the market
        return np.zeros(m)
