"""What the kernels need to know of a market with logarithmic utility."""

from dataclasses import dataclass

from osa.data.arrays import Floats
from osa.data.pairs import PairCapacity, PairValues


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
