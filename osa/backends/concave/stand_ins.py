"""Easier problems whose solutions are good places to start from."""

from dataclasses import replace

import numpy as np

from osa.data.arrays import Floats, Positions
from osa.data.pairs import DensePairs, FactorPairs, PairCapacity, PairValues
from osa.problems.per import PER
from osa.problems.shop import Shop, user_surplus


def softened(problem: PER, size: Floats) -> PER:
    """The problem with the utility `a size ln(1 + Q / size)`, counted in lots of that size.

    A buyer of a sliver of a lot has an all but linear utility, and flips between all and nothing
    as weights change. Smaller lots bring back the curvature that Newton's method needs.
    """
    shop, capacity = problem.shop, problem.shop.capacity
    exceptions = capacity.exceptions
    soft = Shop(
        _times(shop.coefficients, size),
        shop.price * size,
        shop.supply / size,
        PairCapacity(
            capacity.default / size,
            exceptions.with_values(exceptions.value / size[exceptions.item]),
        ),
        shop.lot * size,
    )
    if (baseline := problem.baseline) is None:
        return problem.with_fields(shop=soft)
    baseline = baseline.with_values(baseline.value / size[baseline.item])
    return problem.with_fields(shop=soft, baseline=baseline, floor=user_surplus(soft, baseline))


def sampled(problem: PER, items: Positions) -> PER:
    """The same users in a shop that has only `items`, and no floors."""
    shop, users = problem.shop, np.arange(problem.shop.shape[0])
    part = replace(
        shop,
        coefficients=shop.coefficients.take(users, items),
        price=shop.price[items],
        supply=shop.supply[items],
        capacity=shop.capacity.take(users, items),
        lot=shop.lot[items],
    )
    return problem.with_fields(shop=part, baseline=None, floor=np.full(len(users), -np.inf))


def _times(values: PairValues, size: Floats) -> PairValues:
    if isinstance(values, FactorPairs):
        return FactorPairs(values.user_factors, values.item_factors * size[:, None])
    if isinstance(values, DensePairs):
        return DensePairs(values.by_item * size[:, None])
    return values.with_values(values.value * size[values.item])
