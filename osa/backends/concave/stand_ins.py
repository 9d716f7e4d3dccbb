"""Easier problems whose solutions are good places to start from."""

from dataclasses import replace

import numpy as np

from osa.data.arrays import Floats, Positions
from osa.data.pairs import DensePairs, FactorPairs, PairCapacity, PairValues
from osa.problems.per import PER
from osa.problems.shop import Shop, user_surplus
from osa.sweeps.utopia import utopia_of
from osa.sweeps.workers import Workers

_EASED = 0.9  # floors that a whole shop can just meet may be too much for a sample of it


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


def sampled(problem: PER, items: Positions, workers: Workers) -> PER:
    """The same users in a shop that has only `items`. Floors keep most of their share of utopia."""
    shop, users = problem.shop, np.arange(problem.shop.shape[0])
    part = replace(
        shop,
        coefficients=shop.coefficients.take(users, items),
        price=shop.price[items],
        supply=shop.supply[items],
        capacity=shop.capacity.take(users, items),
        lot=shop.lot[items],
    )
    whole, sample = (utopia_of(each, workers) for each in (shop, part))
    need = (problem.floor - whole.sure).clip(0, whole.at_stake) / whole.at_stake.clip(min=1e-300)
    floor = np.where(need > 0, sample.sure + _EASED * need * sample.at_stake, -np.inf)
    return problem.with_fields(shop=part, baseline=None, floor=floor)


def _times(values: PairValues, size: Floats) -> PairValues:
    if isinstance(values, FactorPairs):
        return FactorPairs(values.user_factors, values.item_factors * size[:, None])
    if isinstance(values, DensePairs):
        return DensePairs(values.by_item * size[:, None])
    return values.with_values(values.value * size[values.item])
