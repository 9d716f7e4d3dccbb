"""Each user's best few items, from one sweep over all pairs."""

from dataclasses import dataclass

from osa.data.arrays import Floats
from osa.data.pairs import PairCapacity, PairValues


@dataclass(frozen=True, eq=False)
class Bids:
    """User `i` bids `values[i, j] / (base[j] + slope[j] * rate[i]) - offset[j]` for item `j`."""

    values: PairValues
    capacity: PairCapacity
    base: Floats
    slope: Floats
    offset: Floats
    rate: Floats
