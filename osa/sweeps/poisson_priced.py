"""The allocation of a TSM that follows from one markup an item."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from osa.data.arrays import Floats, Positions
from osa.data.pairs import SparsePairs
from osa.problems.tsm import PoissonShop
from osa.sweeps.allocation import Block
from osa.sweeps.poisson_item import Pulled, demand, fill_pulled_demand

_PAIRS_PER_BLOCK = 1 << 20


@dataclass(frozen=True, eq=False)
class PoissonPriced:
    """On `items`, each pair takes its demand at cost plus `markup`, unless it is in `explicit`.

    `explicit` holds the other items' pairs, and every pulled pair, even one that gets nothing.
    """

    shop: PoissonShop
    markup: Floats
    items: Positions
    explicit: SparsePairs

    def blocks(self) -> Iterator[Block]:
        shop, explicit = self.shop, self.explicit
        given = (explicit.value > 0) & ~np.isin(explicit.item, self.items)
        yield Block(explicit.user[given], explicit.item[given], explicit.value[given])
        step = max(_PAIRS_PER_BLOCK * shop.shape[1] // max(shop.coefficients.size, 1), 1)
        for first in range(0, len(self.items), step):
            yield self._block(self.items[first : first + step])

    def at(self, user: Positions, item: Positions) -> Floats:
        priced, mean = np.isin(item, self.items), np.zeros(len(user))
        cost = (self.shop.cost + self.markup)[item[priced]]
        mean[priced] = demand(self.shop.coefficients.at(user[priced], item[priced]) / cost)
        return self.explicit.at(user, item, mean)

    def _block(self, items: Positions) -> Block:
        values, own = self.shop.coefficients, self.explicit.of_items(items)
        cost = (self.shop.cost + self.markup)[items]
        if isinstance(values, SparsePairs):
            part = values.of_items(items)
            mean = own.at(part.user, part.item, demand(part.value / cost[part.item]))
            given = mean > 0
            return Block(part.user[given], items[part.item[given]], mean[given])
        mean = demand(values.block(items) / cost[:, None])
        mean[own.item, own.user] = own.value
        row, user = np.nonzero(mean)
        return Block(user.astype(np.int32), items[row], mean[row, user])


def pulled_means(shop: PoissonShop, markup: Floats) -> Floats:
    """What each pulled pair takes at cost plus `markup`."""
    observed, mean = shop.observed, np.empty(len(shop.observed.user))
    if len(mean):
        pulled = Pulled(shop.observed_coefficients, observed.value, shop.eta)
        fill_pulled_demand(pulled, (shop.cost + markup)[observed.item], mean)
    return mean
