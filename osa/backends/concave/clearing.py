"""The market at one set of weights, with every contested item cleared."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from osa.backends.concave.hessian import Hessian, fill_means
from osa.backends.concave.working_set import WorkingSet
from osa.data.arrays import Floats, Mask, Positions


class Streamed(NamedTuple):
    """The items that are not in the working set, and each user's totals over them."""

    items: Positions
    surplus: Floats
    links: Floats
    quantity: Floats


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

    def drift(self, move: Floats) -> tuple[Floats, float]:
        """How far the log shadow prices follow a `move` of log weights: each, and streamed ones."""
        drift = np.zeros(len(self.shadow_price))
        for items, links in zip(self.working_set.chunks, self.hessian.links, strict=False):
            fill_means(*links, move, drift[items])
        total = self.streamed.links.sum()
        common = float(self.streamed.links @ move / total) if total > 0 else 0.0
        drift[self.streamed.items] = common
        return drift, common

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
            streamed=self.streamed._replace(links=self.streamed.links * factor),
        )
