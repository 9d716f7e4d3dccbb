"""Items with too many bidders to store. Their pairs are made afresh whenever they are needed."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from osa.backends.answer import Settings
from osa.backends.concave.bidders import room_for_pairs
from osa.backends.concave.sweeping import sweep
from osa.data.arrays import Floats, Positions
from osa.problems.shop import Shop
from osa.sweeps.curvature import Links, curvature_chunk, links_chunk
from osa.sweeps.streaming import stream_chunk

_MOST_CORRECTIONS = 8


class Streamed:
    """`items`, cleared at the weights `1 / inverse` from a `guess` at their shadow prices.

    `shadow_price` and `sold` have an entry for every item of the shop. `surplus`, `links` and
    `quantity` are each user's totals, as in `Stream`.
    """

    def __init__(
        self,
        shop: Shop,
        items: Positions,
        settings: Settings,
        inverse: Floats,
        guess: Floats,
        rough: bool,
    ) -> None:
        self.shop, self.items, self.settings, self._inverse = shop, items, settings, inverse
        self.shadow_price, self.sold = guess.copy(), np.zeros(len(guess))
        self.surplus, self.links, self.quantity = totals = np.zeros((3, len(inverse)))

        def add(items: Positions, combine: np.ufunc) -> None:
            options = inverse, self.shadow_price.copy(), rough, combine is np.add
            for chunk, stream in sweep(stream_chunk, shop, items, settings, *options):
                self.shadow_price[chunk], self.sold[chunk] = stream.shadow_price, stream.sold
                for total, part in zip(totals, stream[2:], strict=True):
                    combine(total, part, out=total)

        add(items, np.add)
        # A price's last step is unchecked, and oversells if a new buyer enters on the way.
        for _ in range(0 if rough else _MOST_CORRECTIONS):
            if not len(over := items[self.sold[items] > shop.supply[items]]):
                break
            add(over, np.subtract)
            add(over, np.add)
            np.maximum(totals, 0, out=totals)

    def sketch(self, move: Floats) -> tuple[Floats, Floats | float]:
        """`times`, as if the items were one whose price follows all its buyers.

        This overstates the Hessian, so steps stay safe. It is close when tastes overlap.
        """
        total = self.links.sum()
        drift = float(self.links @ move / total) if total > 0 else 0.0
        return self.links * (move - drift), drift

    def listed(self) -> list[Links] | None:
        """The items' links, unless they are more than a working set has room for."""
        found, left = [], room_for_pairs(self.shop)
        for _, links in self._sweep_here(links_chunk, left):
            if links is None or (left := left - len(links.user)) < 0:
                return None
            found.append(links)
        return found

    def times(self, move: Floats) -> tuple[Floats, Floats | float]:
        """The items' Hessian times a `move` of log weights, and how far their log prices follow."""
        product, drift = np.zeros(len(move)), np.zeros(len(self.sold))
        for chunk, (part, means) in self._sweep_here(curvature_chunk, move):
            product += part
            drift[chunk] = means
        return product, drift[self.items]

    def _sweep_here(self, task: Callable[..., Any], option: Any) -> Iterator[tuple[Positions, Any]]:
        """Newton's equations are solved on this process's threads, whatever the workers."""
        here = replace(self.settings, workers=self.settings.workers.local)
        return sweep(task, self.shop, self.items, here, self._inverse, self.shadow_price, option)
