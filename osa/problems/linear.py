"""What the three linear problems have in common."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from osa.data.arrays import Floats, Positions
from osa.data.ids import Ids
from osa.data.pairs import SparsePairs
from osa.data.sampling import sample_grid, sample_stored
from osa.problems.market import Limits, Market
from osa.problems.problem import Problem


@dataclass(frozen=True, eq=False, init=False, repr=False)
class LinearProblem(Problem):
    """The objective is `sign` times the value of the `market`, which is always maximised."""

    family = "linear"

    users: Ids
    items: Ids
    lot: Floats
    market: Market
    sign: int

    def _pose(self, users: Ids, items: Ids, market: Market, sign: int = 1) -> None:
        self._set(users=users, items=items, lot=np.ones(len(items)), market=market, sign=sign)

    @property
    def sense(self) -> str:
        return "maximize" if self.sign > 0 else "minimize"

    @property
    def n_pairs(self) -> int:
        return self.market.values.size

    def sample(self, rng: np.random.Generator, n_pairs: int) -> Self:
        """The limits are set around a random allocation, which shows that they can be met."""
        market = self.market
        if isinstance(market.values, SparsePairs):
            users, items = sample_stored(market.values, rng, n_pairs)
        else:
            users, items = sample_grid(market.shape, rng, n_pairs)
        values, capacity = market.values.take(users, items), market.capacity.take(users, items)
        part = Market(values, capacity, market.users.take(users), market.items.take(items))
        pairs, room = part.every_pair()
        sides = (pairs.user, part.users), (pairs.item, part.items)
        for owner, limits in sides:
            room = np.minimum(room, limits.capacity[owner])
        quantity = np.where(room < np.inf, room, 1.0) * rng.random(len(room))
        for owner, limits in sides:
            load = np.bincount(owner, quantity)[owner]
            quantity *= np.minimum(1, limits.capacity[owner] / np.where(load > 0, load, 1))
        around = (_around(owner, quantity, limits, rng) for owner, limits in sides)
        return self._part(users, items).with_fields(market=Market(values, capacity, *around))

    def _part(self, users: Positions, items: Positions) -> Self:
        """A copy in which every field but the market is cut down to these users and items."""
        return self.with_fields(
            users=self.users.take(users), items=self.items.take(items), lot=self.lot[items]
        )


def _around(owner: Positions, quantity: Floats, limits: Limits, rng: np.random.Generator) -> Limits:
    load = np.bincount(owner, quantity, len(limits.capacity))
    below, above = rng.uniform(0.5, 0.99, len(load)), rng.uniform(1, 1.5, len(load))
    capacity = np.where(limits.capacity < np.inf, load * above, np.inf)
    return Limits(np.minimum(limits.minimum, load * below), np.minimum(limits.capacity, capacity))
