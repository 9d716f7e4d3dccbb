"""Any linear program over pairs with limits on both sides."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from osa.data.aligning import read_capacity
from osa.data.errors import InfeasibleError, InputError
from osa.data.ids import Ids
from osa.data.numbers import AMOUNT, LIMIT
from osa.data.pairs import DensePairs, FactorPairs, PairValues, SparsePairs
from osa.data.reading import read_market
from osa.data.vectors import read_vector
from osa.problems.linear import LinearProblem
from osa.problems.market import Limits, Market

_BLOCK = 1 << 20  # pairs that a check reads at a time


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Assignment(LinearProblem):
    """Make the sum of value times quantity the best it can be. Whole limits give whole units.

    Args:
        value: Pair data: what one unit of a pair is worth, or costs. An absent pair is barred.
        user_capacity: The most that each user takes in all; `inf` for no limit.
        item_capacity: The most that each item gives in all; `inf` for no limit.
        pair_capacity: The most that a pair takes: 1 in matching, `inf` in transport, or pair data,
            in which an absent pair has no limit. It is needed if some pair could take more than 1.
        user_minimum: The least that each user must take.
        item_minimum: The least that each item must give.
        maximize: False if the values are costs.
        exclude: Barred pairs: a table of `user, item`, or a matrix whose true entries are barred.
    """

    def __init__(
        self,
        value: Any,
        user_capacity: Any,
        item_capacity: Any,
        *,
        pair_capacity: Any = None,
        user_minimum: Any = 0,
        item_minimum: Any = 0,
        maximize: bool = True,
        exclude: Any = None,
    ) -> None:
        if not isinstance(maximize, bool | np.bool_):
            raise InputError(f"maximize is {maximize!r}; it must be True or False")
        values, users, items = read_market(value, "value")
        if not maximize:
            _negate(values)
        limit = np.inf if pair_capacity is None else pair_capacity
        market = Market(
            values,
            read_capacity(limit, exclude, users, items, np.ones(len(items))),
            _read_limits(user_minimum, user_capacity, users),
            _read_limits(item_minimum, item_capacity, items),
        )
        self._pose(users, items, market, 1 if maximize else -1)
        if pair_capacity is None and (pair := self._find(1, 1, -np.inf)):
            raise InputError(
                f"{pair} could take more than 1, so give pair_capacity: 1 if a pair is matched at "
                "most once, or inf if it may carry any amount"
            )
        unlimited = np.finfo(float).max
        if pair := self._find(unlimited, unlimited, 0):
            raise InputError(
                f"the problem is unbounded: {pair} gain from every unit and have no limit; give "
                "the user, the item or the pair a capacity"
            )
        promised = market.users.minimum.any() or market.items.minimum.any()
        if not maximize and not promised and self.n_pairs and not self._find(-1, -1, 0):
            raise InputError(
                "no cost is negative and there is no minimum, so the cheapest allocation is empty; "
                "say what must be served with user_minimum or item_minimum"
            )

    def _find(self, side: float, pair: float, value: float) -> str | None:
        """Name a pair whose sides' capacities, own capacity and value all pass the given ones."""
        market = self.market
        users, items = market.users.capacity > side, market.items.capacity > side
        if not users.any() or not items.any() or market.most_a_pair <= pair:
            return None
        for chunk in np.array_split(np.flatnonzero(items), 1 + self.n_pairs // _BLOCK):
            if isinstance(market.values, SparsePairs):
                stored = market.values.of_items(chunk)
                kept = users[stored.user] & (stored.value > value)
                user, item = stored.user[kept], stored.item[kept]
            else:
                assert isinstance(market.values, DensePairs | FactorPairs)
                item, user = np.nonzero(users & (market.values.block(chunk) > value))
            for k in np.flatnonzero(market.capacity.at(user, chunk[item]) > pair)[:1]:
                return f"{self.users.describe(user[k])} and {self.items.describe(chunk[item[k]])}"
        return None


def _read_limits(minimum: Any, capacity: Any, ids: Ids) -> Limits:
    limits = Limits(
        read_vector(minimum, f"{ids.role}_minimum", ids, AMOUNT, neutral=0),
        read_vector(capacity, f"{ids.role}_capacity", ids, LIMIT),
    )
    for k in np.flatnonzero(limits.minimum > limits.capacity)[:1]:
        raise InfeasibleError(
            f"the problem is infeasible: {ids.describe(k)} has a minimum of "
            f"{limits.minimum[k]:.15g} and a capacity of {limits.capacity[k]:.15g}; lower the "
            "minimum or raise the capacity",
            **{f"{ids.role}s": [ids.label(k)]},
        )
    return limits


def _negate(values: PairValues) -> None:
    """In place, since the values are a copy already."""
    if isinstance(values, FactorPairs):
        numbers = values.item_factors
    else:
        numbers = values.by_item if isinstance(values, DensePairs) else values.value
    np.negative(numbers, out=numbers)
