"""Peer-to-peer lending."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from osa.data.arrays import Floats, Positions
from osa.data.errors import InputError
from osa.data.ids import Ids
from osa.data.numbers import AMOUNT, FINITE, LIMIT, read_number
from osa.data.pairs import DensePairs, FactorPairs, PairCapacity, PairValues, SparsePairs
from osa.data.reading import read_pairs
from osa.data.vectors import ids_of_vector, read_vector
from osa.problems.linear import LinearProblem
from osa.problems.market import Limits, Market


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Lending(LinearProblem):
    """Fund listings (the items) from lenders (the users) for the largest total surplus.

    Each unit of money lent to a listing yields `max_rate - risk_free_rate`.

    Args:
        bids: Pair data: the most that a lender gives a listing. None lets anyone fund anything,
            and then `budget` names the lenders; if it is one number, there is one lender.
        size: The money that each listing asks for.
        max_rate: The highest rate that each listing's borrower accepts.
        budget: The most that each lender gives in all.
        risk_free_rate: What money earns if it is not lent.
        rate: The rate at which each listing clears. It splits the surplus between lender and
            borrower in the tables, and does not change the allocation.
    """

    max_rate: Floats
    risk_free_rate: float
    rate: Floats | None

    def __init__(
        self,
        bids: Any,
        size: Any,
        max_rate: Any,
        budget: Any = np.inf,
        *,
        risk_free_rate: float = 0.01,
        rate: Any = None,
    ) -> None:
        if bids is None:
            amounts, users = None, _named("user", budget=budget)
            items = _named("item", size=size, max_rate=max_rate)
        else:
            amounts, users, items = read_pairs(bids, "bids", LIMIT)
        max_rate = read_vector(max_rate, "max_rate", items, FINITE)
        risk_free_rate = read_number(risk_free_rate, "risk_free_rate", FINITE)
        market = Market(
            *_pairs(amounts, max_rate - risk_free_rate, len(users)),
            Limits(np.zeros(len(users)), read_vector(budget, "budget", users, LIMIT)),
            Limits(np.zeros(len(items)), read_vector(size, "size", items, AMOUNT)),
        )
        if rate is not None:
            rate = read_vector(rate, "rate", items, FINITE)
            for j in np.flatnonzero(rate > max_rate)[:1]:
                raise InputError(
                    f"rate is {rate[j]:g} for {items.describe(j)}, above its max_rate of "
                    f"{max_rate[j]:g}; no borrower accepts that, so lower it"
                )
        self._pose(users, items, market)
        self._set(max_rate=max_rate, risk_free_rate=risk_free_rate, rate=rate)

    def _part(self, users: Positions, items: Positions) -> Self:
        rate = None if self.rate is None else self.rate[items]
        return super()._part(users, items).with_fields(max_rate=self.max_rate[items], rate=rate)


def _named(role: str, **vectors: Any) -> Ids:
    """The ids of the first vector that has some."""
    named = (ids_of_vector(given, name, role) for name, given in vectors.items())
    return next((ids for ids in named if ids is not None), Ids.positions(role, 1))


def _pairs(
    amounts: PairValues | None, spread: Floats, n_users: int
) -> tuple[PairValues, PairCapacity]:
    n_items = len(spread)
    if amounts is None:
        anything = PairCapacity(np.full(n_items, np.inf), SparsePairs.empty((n_users, n_items)))
        return FactorPairs(np.ones((n_users, 1)), spread[:, None].copy()), anything
    if isinstance(amounts, FactorPairs):
        raise InputError("bids cannot be factors; give a table of lender, listing and amount")
    if isinstance(amounts, DensePairs):
        item, user = np.nonzero(amounts.by_item)
        amounts = SparsePairs.from_columns(user, item, amounts.at(user, item), amounts.shape)
    values = amounts.with_values(np.repeat(spread, np.diff(amounts.starts)))
    return values, PairCapacity(np.zeros(n_items), amounts)
