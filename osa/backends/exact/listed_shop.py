"""PER and PIP pair by pair, as a conic model needs them."""

from dataclasses import dataclass
from functools import cached_property

import cvxpy as cp
import numpy as np

from osa.certificate.record import FEASIBLE
from osa.data.arrays import Floats, Mask, Positions
from osa.data.errors import InputError
from osa.data.pairs import SparsePairs, listed
from osa.economics.logarithmic import demand, surplus
from osa.problems.per import PER

_NUDGES = 300


@dataclass(frozen=True, eq=False)
class ListedShop:
    """A problem with one entry for each pair, in lots."""

    problem: PER
    user: Positions
    item: Positions
    coefficient: Floats
    price: Floats
    capacity: Floats

    @classmethod
    def of(cls, problem: PER) -> "ListedShop":
        shop = problem.shop
        pairs = listed(shop.coefficients)
        user, item = pairs.user, pairs.item
        market = cls(
            problem, user, item, pairs.value, shop.price[item], shop.capacity.at(user, item)
        )
        if (unbounded := np.isinf(market.most(shop.supply))).any():
            raise InputError(
                f"{problem.items.describe(item[np.argmax(unbounded)])} is wanted, free and "
                "unlimited, so the problem is unbounded; give it a price or a supply"
            )
        return market

    @cached_property
    def utopia(self) -> Floats:
        return self.surplus(self.most(self.problem.shop.supply))

    def most(self, supply: Floats) -> Floats:
        """What each pair would take if it had this supply to itself."""
        return demand(
            self.coefficient, self.price, 0.0, np.minimum(self.capacity, supply[self.item])
        )

    def surplus(self, quantity: Floats) -> Floats:
        return self.pairs(surplus(self.coefficient, self.price, quantity)).user_totals()

    def pairs(self, value: Floats) -> SparsePairs:
        return self._layout.with_values(value)

    def left(self, quantity: Floats) -> Floats:
        """The supply that these quantities leave."""
        return np.maximum(self.problem.shop.supply - self.pairs(quantity).item_totals(), 0)

    def welfare(self, counted: cp.Expression, users: Mask) -> cp.Expression:
        problem = self.problem
        return problem.welfare.expression(counted, self.utopia[users], problem.weights[users])

    def fitted(self, quantity: Floats, fixed: Mask) -> Floats:
        """With the pairs that are not `fixed` scaled down to fit the supply."""
        room = self.left(np.where(fixed, quantity, 0))
        asked = self.pairs(np.where(fixed, 0, quantity)).item_totals()
        scale = np.divide(room, asked, out=np.ones(len(room)), where=asked > room)
        return np.where(fixed, quantity, quantity * scale[self.item])

    def with_floors_kept(self, quantity: Floats) -> Floats:
        """Mend what a solver leaves just short of a floor.

        Whoever is short gets a little more of what they have, and the others make room. If there
        is no room, those who stay short get their baseline back.
        """
        problem, most = self.problem, self.most(self.problem.shop.supply)
        least = problem.floor - FEASIBLE / 2 * np.abs(problem.floor)
        for _ in range(_NUDGES):
            reached = self.surplus(quantity)
            if not (short := (reached < least) & (reached > 0)).any():
                break
            growth = np.divide(problem.floor, reached, out=np.ones(len(least)), where=short) ** 2
            more = np.minimum(quantity * growth[self.user], most)
            quantity = self.fitted(more, np.zeros(len(more), bool))
        if problem.baseline is None:
            return quantity
        baseline, restored = problem.baseline.at(self.user, self.item), np.zeros(len(least), bool)
        while (short := (self.surplus(quantity) < least) & ~restored).any():
            restored |= short
            fixed = restored[self.user]
            quantity = self.fitted(np.where(fixed, baseline, quantity), fixed)
        return quantity

    @cached_property
    def _layout(self) -> SparsePairs:
        return SparsePairs.from_columns(self.user, self.item, self.price, self.problem.shop.shape)
