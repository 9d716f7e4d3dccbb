"""Clear the contested items at given weights, each in the cheapest way that is exact."""

import numpy as np

from osa.backends.answer import Settings
from osa.backends.concave.bidders import Bidders
from osa.backends.concave.clearing import Clearing
from osa.backends.concave.hessian import Hessian
from osa.backends.concave.streamed import Streamed
from osa.data.arrays import Floats, Positions
from osa.data.pairs import SparsePairs
from osa.problems.shop import Shop
from osa.sweeps.priced import inverse


class Contest:
    """The bidding for `items`. The options are those of `Bidders`."""

    def __init__(
        self,
        shop: Shop,
        items: Positions,
        settings: Settings,
        pinned: SparsePairs | None = None,
        needy: Positions | None = None,
    ) -> None:
        self.shop, self.items, self.settings = shop, items, settings
        self.bidders = Bidders(shop, items, settings, pinned, items[:0] if needy is None else needy)

    def open(self, weight: Floats) -> Clearing:
        """Screen and clear, knowing nothing of the prices."""
        guess = self.bidders.screen(weight, np.zeros(self.shop.shape[1]))
        return self.clear(weight, guess, screened=True)

    def clear(
        self, weight: Floats, guess: Floats, *, rough: bool = False, screened: bool = False
    ) -> Clearing:
        """Find each item's shadow price from a `guess`, which may have just been `screened`."""
        shop, bidders, items, per_weight = self.shop, self.bidders, self.items, inverse(weight)
        threads = self.settings.workers.local
        sales = bidders.working_set.sell(per_weight, guess, threads)
        shadow_price, sold = sales.shadow_price, sales.sold
        complete = bidders.complete(weight, shadow_price)
        shadow_price[bidders.streamed] = guess[bidders.streamed]
        # Beside streaming most items, screening the rest costs nothing.
        if bidders.dense and not (complete or screened):
            guess = bidders.screen(weight, shadow_price)
            return self.clear(weight, guess, rough=rough, screened=True)
        streamed = Streamed(shop, bidders.streamed, self.settings, per_weight, shadow_price, rough)
        shadow_price, sold = streamed.shadow_price, sold + streamed.sold
        return Clearing(
            weight=weight,
            shadow_price=shadow_price,
            unsold=float(shadow_price[items] @ (shop.supply[items] - sold[items])),
            sold=sold,
            surplus=sales.surplus + streamed.surplus,
            hessian=Hessian(
                sales.links,
                streamed if len(streamed.items) else None,
                sales.diagonal + streamed.links,
                threads,
            ),
            working_set=bidders.working_set,
            quantities=sales.quantities,
            streamed=streamed,
            rough=rough and len(streamed.items) > 0,
            complete=complete,
        )
