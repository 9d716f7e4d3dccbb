"""What a family of problems says about the order of a user's list."""

from dataclasses import dataclass

from osa.data.arrays import Mask, Positions
from osa.data.pairs import SparsePairs
from osa.sweeps.ranking import Bids


@dataclass(frozen=True, eq=False)
class Ranking:
    """Lists are in order of quantity, then of bid, then of item.

    `stored` holds the explicit quantities, in lots. On the items in `priced`, any other pair's
    quantity rises with `min(bid, capacity)` and is 0 unless that is positive. A list is only
    filled up with items that are `in_stock`.
    """

    bids: Bids
    stored: SparsePairs
    priced: Positions
    in_stock: Mask
