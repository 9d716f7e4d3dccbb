"""What the kernels need to know of a market with logarithmic utility."""

from dataclasses import dataclass

from osa.data.arrays import Floats
from osa.data.pairs import PairCapacity, PairValues, SparsePairs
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


def user_surplus(shop: Shop, lots: SparsePairs) -> Floats:
    """Each user's surplus from the given numbers of lots."""
    a = shop.coefficients.at(lots.user, lots.item)
    return lots.with_values(surplus(a, shop.price[lots.item], lots.value)).user_totals()
