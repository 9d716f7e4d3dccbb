"""Pareto efficient recommendation."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from osa.data.aligning import read_capacity
from osa.data.arrays import Floats
from osa.data.folding import FoldIn
from osa.data.ids import Ids
from osa.data.numbers import AMOUNT, FLOOR, LIMIT, POSITIVE
from osa.data.pairs import SparsePairs
from osa.data.reading import read_utility
from osa.data.sampling import sample_pairs
from osa.data.vectors import read_vector
from osa.economics.welfare import Welfare, named_welfare
from osa.problems.problem import Problem
from osa.problems.shop import Shop


@dataclass(frozen=True, eq=False, init=False, repr=False)
class PER(Problem):
    """Share out `supply` so that the `welfare` of the users' surpluses is the best it can be.

    `Q` units of an item give a user a surplus of `a ln(1 + Q / lot) - price Q`.

    Args:
        utility: Pair data of `a`, or an `osa.LogUtility`. An absent pair is barred.
        price: What one unit of each item costs.
        supply: The units of each item that there are; `inf` for no limit.
        welfare: "shortfall", "relative", "nash", "utilitarian", "maxmin" or an `osa.Welfare`.
        weights: How much each user counts.
        floor: The least surplus that each user must get; `-inf` for none.
        pair_capacity: The most units that a pair may take: one number, or pair data.
        exclude: Barred pairs: a table of `user, item`, or a matrix whose true entries are barred.
    """

    family = "concave"

    users: Ids
    items: Ids
    lot: Floats
    shop: Shop
    welfare: Welfare
    weights: Floats
    floor: Floats
    baseline: SparsePairs | None
    fold_in: FoldIn | None

    def __init__(
        self,
        utility: Any,
        price: Any,
        supply: Any,
        *,
        welfare: str | Welfare = "shortfall",
        weights: Any = 1,
        floor: Any = None,
        pair_capacity: Any = np.inf,
        exclude: Any = None,
    ) -> None:
        (coefficients, users, items), lot = read_utility(utility)
        shop = Shop(
            coefficients,
            read_vector(price, "price", items, AMOUNT) * lot,
            read_vector(supply, "supply", items, LIMIT) / lot,
            read_capacity(pair_capacity, exclude, users, items, lot),
            lot,
        )
        floor = -np.inf if floor is None else floor
        self._set(
            users=users,
            items=items,
            lot=lot,
            shop=shop,
            welfare=named_welfare(welfare),
            weights=read_vector(weights, "weights", users, POSITIVE),
            floor=read_vector(floor, "floor", users, FLOOR, neutral=-np.inf),
            baseline=None,
            fold_in=getattr(utility, "fold_in", None),
        )

    @property
    def sense(self) -> str:
        return self.welfare.sense

    @property
    def n_pairs(self) -> int:
        return self.shop.coefficients.size

    def sample(self, rng: np.random.Generator, n_pairs: int) -> Self:
        """Floors are left out, since they are promises about the whole market."""
        shop = self.shop
        users, items = sample_pairs(shop.coefficients, rng, n_pairs)
        coefficients, price = shop.coefficients.take(users, items), shop.price[items]
        capacity, every_item = shop.capacity.take(users, items), np.arange(len(items))
        with np.errstate(divide="ignore", invalid="ignore"):
            wanted = np.fmax(coefficients.block(every_item) / price[:, None] - 1, 0)
        demand = np.minimum(wanted, capacity.block(every_item)).sum(axis=1)
        supply = np.minimum(shop.supply[items], demand * rng.uniform(0.1, 1.2, len(items)))
        return self.with_fields(
            users=self.users.take(users),
            items=self.items.take(items),
            lot=self.lot[items],
            shop=Shop(coefficients, price, supply, capacity, self.lot[items]),
            weights=self.weights[users],
            floor=np.full(len(users), -np.inf),
            baseline=None if self.baseline is None else self.baseline.take(users, items),
        )
