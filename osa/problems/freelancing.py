"""Freelancing."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from osa.data.aligning import read_capacity
from osa.data.arrays import Floats, Positions
from osa.data.numbers import AMOUNT, FINITE, LIMIT
from osa.data.pairs import PairValues, SparsePairs
from osa.data.reading import read_market
from osa.data.vectors import read_vector
from osa.problems.linear import LinearProblem
from osa.problems.market import Limits, Market, RatedPairs


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Freelancing(LinearProblem):
    """Give each job (an item) to at most one freelancer (a user), for the largest total surplus.

    A hire yields `salary (tanh(rating / 2) + tanh(employer_rating / 2))`: the freelancer's
    surplus and the employer's. A job that nobody would gain from stays open.

    Args:
        rating: Pair data: how a freelancer would rate a job. An absent pair is barred.
        employer_rating: How each job's employer would rate the work.
        salary: What each job pays.
        capacity: The most jobs that each freelancer takes.
        exclude: Barred pairs: a table of `user, item`, or a matrix whose true entries are barred.
    """

    rating: PairValues
    employer_rating: Floats
    salary: Floats

    def __init__(
        self,
        rating: Any,
        employer_rating: Any,
        salary: Any,
        capacity: Any = np.inf,
        *,
        exclude: Any = None,
    ) -> None:
        rating, users, items = read_market(rating, "rating")
        employer_rating = read_vector(employer_rating, "employer_rating", items, FINITE)
        salary = read_vector(salary, "salary", items, AMOUNT)
        employers = salary * np.tanh(employer_rating / 2)
        values: SparsePairs | RatedPairs
        if isinstance(rating, SparsePairs):
            freelancers = salary[rating.item] * np.tanh(rating.value / 2)
            values = rating.with_values(freelancers + employers[rating.item])
        else:
            values = RatedPairs(rating, salary, employers)
        once = np.ones(len(items))
        market = Market(
            values,
            read_capacity(1, exclude, users, items, once),
            Limits(np.zeros(len(users)), read_vector(capacity, "capacity", users, LIMIT)),
            Limits(np.zeros(len(items)), once),
        )
        self._pose(users, items, market)
        self._set(rating=rating, employer_rating=employer_rating, salary=salary)

    def sample(self, rng: np.random.Generator, n_pairs: int) -> Self:
        """Only the freelancers' limits are scaled: a job is given once by definition."""
        part = super().sample(rng, n_pairs)
        once = Limits(np.zeros(len(part.items)), np.ones(len(part.items)))
        return part.with_fields(market=replace(part.market, items=once))

    def _part(self, users: Positions, items: Positions) -> Self:
        part = super()._part(users, items)
        return part.with_fields(
            rating=self.rating.take(users, items),
            employer_rating=self.employer_rating[items],
            salary=self.salary[items],
        )
