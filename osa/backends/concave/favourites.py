"""Pairs for the users who must get something, however little they bid so far.

Screening by item finds nothing for a user whose weight is too low. But the order in which a user
would take items does not depend on their weight, so their best few can be found in the same sweep.
"""

import numpy as np

from osa.data.arrays import Floats, Positions
from osa.data.pairs import SparsePairs
from osa.problems.shop import Shop

_GROUPS = 6, 32  # the fewest and the most
_STRIDE = 1.5  # by how much any weight may outgrow the prices between two screenings


class Favourites:
    """Collects, for each of `users`, what the chunks of one screening found.

    The items fall into `groups`, and a user has a favourite in each.
    """

    def __init__(self, users: Positions, n_items: int) -> None:
        self.groups = int(np.clip(n_items // 16, *_GROUPS))
        self.users, self._rows = users, 0
        self._item = np.zeros((self.groups, len(users)), np.int32)
        self._appeal = np.zeros((self.groups, len(users)))

    def add(self, items: Positions, appeals: Floats) -> None:
        for item, appeal in zip(items[:, self.users], appeals[:, self.users], strict=True):
            group, self._rows = self._rows % self.groups, self._rows + 1
            np.copyto(self._item[group], item, where=appeal > self._appeal[group])
            np.maximum(self._appeal[group], appeal, out=self._appeal[group])

    def saturation(self) -> Floats:
        """A weight at which each user buys all their favourites, and so much else besides."""
        quarter = self.groups // 4
        with np.errstate(divide="ignore"):
            return 1.25 / np.partition(self._appeal, quarter, axis=0)[quarter]

    def pairs(self, shop: Shop) -> SparsePairs:
        place, group = np.nonzero(self._appeal.T)
        user, item = self.users[place], self._item[group, place]
        return SparsePairs.from_columns(user, item, shop.coefficients.at(user, item), shop.shape)


class Ceiling:
    """The weights past which a working set lacks much of what the `needy` would buy."""

    def __init__(
        self,
        weight: Floats,
        needy: Positions,
        favourites: Favourites,
        items: Positions,
        shadow_price: Floats,
    ) -> None:
        self._weight, fed = np.full(len(weight), np.inf), favourites.users
        self._weight[needy] = _STRIDE * weight[needy]
        self._weight[fed] = np.fmax(self._weight[fed], favourites.saturation())
        self._sample = items[:: len(items) // 512 + 1]
        self._price = shadow_price[self._sample]

    def at(self, shadow_price: Floats) -> Floats | float:
        """It rises and falls with the prices."""
        now = shadow_price[self._sample]
        priced = (now > 0) & (self._price > 0)
        return (
            self._weight * np.median(now[priced] / self._price[priced]) if priced.any() else np.inf
        )
