"""The Pareto improvement process."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from osa.data.aligning import read_quantities
from osa.data.arrays import Floats
from osa.data.errors import InputError
from osa.data.pairs import SparsePairs
from osa.economics.welfare import Welfare
from osa.problems.per import PER
from osa.problems.shop import Shop, user_surplus

_ROUNDING = 1 + 1e-10  # a baseline that is itself a solution meets its limits only to rounding


class PIP(PER):
    """PER in which nobody has less surplus than `baseline` gives them.

    `baseline` is pair data of quantities that keeps to the limits; an absent pair has none.
    `osa.replicate` makes one from any top-K lists. The other arguments are those of `osa.PER`.
    """

    baseline: SparsePairs

    def __init__(
        self,
        utility: Any,
        price: Any,
        supply: Any,
        baseline: Any,
        *,
        welfare: str | Welfare = "shortfall",
        weights: Any = 1,
        floor: Any = None,
        pair_capacity: Any = np.inf,
        exclude: Any = None,
    ) -> None:
        super().__init__(
            utility,
            price,
            supply,
            welfare=welfare,
            weights=weights,
            floor=floor,
            pair_capacity=pair_capacity,
            exclude=exclude,
        )
        units = read_quantities(baseline, "baseline", self.users, self.items)
        self._set(baseline=units.with_values(units.value / self.lot[units.item]))
        self._check_pairs()
        self._check_supply()
        self._set(floor=np.maximum(self.floor, _floor(self.shop, self.baseline)))

    def sample(self, rng: np.random.Generator, n_pairs: int) -> Self:
        """The floors are those of the part of the baseline that falls in the sub-market."""
        part = super().sample(rng, n_pairs)
        return part.with_fields(
            shop=replace(
                part.shop, supply=np.maximum(part.shop.supply, part.baseline.item_totals())
            ),
            floor=_floor(part.shop, part.baseline),
        )

    def _check_pairs(self) -> None:
        baseline, shop = self.baseline, self.shop
        capacity = shop.capacity.at(baseline.user, baseline.item)
        if isinstance(shop.coefficients, SparsePairs):
            capacity[~shop.coefficients.find(baseline.user, baseline.item)[1]] = 0
        over = np.flatnonzero(baseline.value > capacity * _ROUNDING)
        if len(over):
            pair, item = over[0], baseline.item[over[0]]
            limit = capacity[pair] * self.lot[item]
            raise InputError(
                f"baseline gives {self.users.describe(baseline.user[pair])} "
                f"{baseline.value[pair] * self.lot[item]:g} of {self.items.describe(item)}, but "
                + (f"that pair's capacity is {limit:g}" if limit else "that pair is barred")
                + "; change the baseline, or allow the pair that much"
            )

    def _check_supply(self) -> None:
        given = self.baseline.item_totals()
        over = np.flatnonzero(given > self.shop.supply * _ROUNDING)
        if len(over):
            item = over[0]
            raise InputError(
                f"baseline oversells {self.items.describe(over)}: it gives out "
                f"{given[item] * self.lot[item]:.12g} of {self.items.describe(item)}, whose supply "
                f"is {self.shop.supply[item] * self.lot[item]:.12g}. osa.replicate(lists, supply) "
                "makes a baseline that fits the supply"
            )


def _floor(shop: Shop, baseline: SparsePairs) -> Floats:
    """The baseline's surplus, less its rounding. A tiny one is the difference of large terms."""
    paid = baseline.with_values(baseline.value * shop.price[baseline.item]).user_totals()
    return user_surplus(shop, baseline) - 4e-15 * paid
