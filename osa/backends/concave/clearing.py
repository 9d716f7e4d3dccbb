"""The market at one set of weights, with every contested item cleared."""

from dataclasses import dataclass, replace

import numpy as np

from osa.backends.concave.hessian import Hessian
from osa.backends.concave.streamed import Streamed
from osa.backends.concave.working_set import WorkingSet
from osa.data.arrays import Floats, Mask


@dataclass(frozen=True, eq=False)
class Clearing:
    """Vectors cover all items, or all users. `unsold` is what is left, at its shadow prices.

    `quantities` are those of the working set's pairs, a piece for each of its chunks.
    A `rough` clearing, in single precision, only guides the search. Any other is feasible, and it
    is also `exact` if no pair outside the working set can be bidding above its item's price.
    """

    weight: Floats
    shadow_price: Floats
    sold: Floats
    unsold: float
    surplus: Floats
    hessian: Hessian
    working_set: WorkingSet
    quantities: list[Floats]
    streamed: Streamed
    rough: bool
    complete: bool

    @property
    def exact(self) -> bool:
        return self.complete and not self.rough

    def scaled(self, factor: float, bidders: Mask) -> "Clearing":
        """The same allocation: only the ratios of weights and prices matter to it."""
        hessian = self.hessian
        return replace(
            self,
            weight=np.where(bidders, self.weight * factor, self.weight),
            shadow_price=self.shadow_price * factor,
            unsold=self.unsold * factor,
            hessian=replace(
                hessian, diagonal=hessian.diagonal * factor, factor=hessian.factor * factor
            ),
        )
