"""Solve a market whose pairs are all listed."""

from contextlib import suppress

from osa.backends.answer import Settings
from osa.backends.linear.balancing import Shortage
from osa.backends.linear.refining import Refiner
from osa.backends.linear.sampling import sample_of
from osa.backends.linear.working_set import WorkingSet
from osa.data.arrays import Floats
from osa.problems.market import Limits
from osa.sweeps.listing import Listing


def solve_listed(
    listing: Listing,
    users: Limits,
    items: Limits,
    user_price: Floats | None,
    settings: Settings,
    rough: bool = False,
) -> WorkingSet:
    """Start from the users' prices, or from those of a sample of the items if there are none."""
    if user_price is None and (sample := sample_of(users, items)):
        part = listing.of_items(sample.positions), sample.users, sample.items
        with suppress(Shortage):  # of the sample, which says nothing about the market
            user_price = solve_listed(*part, None, settings, rough=True).user_price
    pairs = WorkingSet.of(listing, users, items, user_price)
    refiner = Refiner(pairs, settings)
    refiner.refine(pairs, refiner.epsilon if rough else 0.0)
    return pairs
