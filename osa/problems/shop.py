"""What the kernels need to know of a market with logarithmic utility."""

from dataclasses import dataclass

import numpy as np

from osa.data.arrays import Floats, Positions
from osa.data.pairs import DensePairs, FactorPairs, PairCapacity, PairValues, SparsePairs
from osa.economics.logarithmic import surplus


@dataclass(frozen=True, eq=False)
class Shop:
    """Positions in place of ids, and lots in place of the user's units.

    `Q` lots of item `j` give user `i` a surplus of `coefficients[i, j] ln(1 + Q) - price[j] Q`.
    """

    coefficients: PairValues
    price: Floats
    supply: Floats
    capacity: PairCapacity
    lot: Floats

    @property
    def shape(self) -> tuple[int, int]:
        return self.coefficients.shape

    def changes_from(self, other: "Shop") -> Positions | None:
        """The items that differ, or None unless the two have the same users and no other change."""
        new, old = self.coefficients, other.coefficients
        mine, theirs = self.capacity.exceptions, other.capacity.exceptions
        if self.shape != other.shape or not (
            np.array_equal(mine.starts, theirs.starts)
            and np.array_equal(mine.user, theirs.user)
            and np.array_equal(mine.value, theirs.value)
        ):
            return None
        if isinstance(new, DensePairs) and isinstance(old, DensePairs):
            differs = (new.by_item != old.by_item).any(axis=1)
        elif (
            isinstance(new, FactorPairs)
            and isinstance(old, FactorPairs)
            and np.array_equal(new.user_factors, old.user_factors)
        ):
            differs = (new.item_factors != old.item_factors).any(axis=1)
        else:
            return None
        differs |= (self.price != other.price) | (self.supply != other.supply)
        differs |= (self.lot != other.lot) | (self.capacity.default != other.capacity.default)
        return np.flatnonzero(differs)


def user_surplus(shop: Shop, lots: SparsePairs) -> Floats:
    """Each user's surplus from the given numbers of lots."""
    a = shop.coefficients.at(lots.user, lots.item)
    return lots.with_values(surplus(a, shop.price[lots.item], lots.value)).user_totals()
