"""Total surplus maximisation with Poisson quantities."""

import cvxpy as cp
import numpy as np

from formulations.program import Floats, Positions, Program, totals

_TINY = 4e-4


def tsm(
    user: Positions,
    item: Positions,
    n_users: int,
    *,
    a: Floats,
    observed: Floats,
    eta: Floats,
    largest: Floats,
    lot: Floats,
    cost: Floats,
    price: Floats,
    supply: Floats,
) -> Program:
    """Pair `p` takes a Poisson number `X_p` of lots, with mean `quantity_p / lot`.

        maximise    sum_p a_p E ln(1 + X_p) - cost quantity_p - eta_p (quantity_p - observed_p)^2
        subject to  quantity >= 0,  each item's total <= supply

    `a >= 0`, `observed`, `eta` and `largest` have an entry a pair, and the rest one an item.
    `largest` bounds the mean in lots, and only sets the range in which the expectation is exact.
    `price` enters only the users' surplus.
    """
    by_user, by_item = totals(user, n_users), totals(item, len(supply))
    quantity = cp.Variable(len(user), nonneg=True, name="quantity")
    part = quantity / (largest * lot[item])
    utility = cp.multiply(a, expected_log(part, largest))
    total = cp.sum(utility) - cost[item] @ quantity
    if (pulled := eta > 0).any():
        # The square is taken about a point within reach, or it would drown a small quantity.
        near = np.minimum(observed, largest * lot[item])
        total -= cp.sum_squares(cp.multiply(np.sqrt(eta), quantity - near)[pulled])
        total -= (eta * (near - observed)) @ (2 * quantity - near - observed)
    limited = supply < np.inf
    limits = {"supply": by_item[limited] @ quantity <= supply[limited]} if limited.any() else {}
    surplus = by_user @ (utility - cp.multiply(price[item], quantity))
    return Program(cp.Maximize(total), limits, quantity, surplus)


def expected_log(part: cp.Expression, largest: Floats) -> cp.Expression:
    """`E ln(1 + X)` for `X ~ Poisson(part * largest)`, as a concave sum of exponentials.

    It is the integral over `t > 0` of `(1 - exp(-mean (1 - exp(-t)))) exp(-t) / t`, by a
    Gauss-Legendre rule stretched to suit `part <= 1`, to a relative 1e-8.
    """
    stretch = np.maximum(largest, 1.0)[:, None]
    span = np.log1p(20 * stretch)
    node, weight = np.polynomial.legendre.leggauss(max(int(3 * span.max(initial=0)), 14))
    t = np.expm1(span * (node + 1) / 2) / stretch
    weight = weight / 2 * span * (t + 1 / stretch) * np.exp(-t) / t
    rate = -np.expm1(-t) * largest[:, None]
    # A cone would lose a tiny exponent beside 1. There a parabola has the same slope and end.
    tiny = rate < _TINY
    slope = (tiny * weight * rate).sum(axis=1)
    bend = (tiny * weight * rate**2 * (1 / 2 - rate / 6)).sum(axis=1)
    total = cp.multiply(slope, part)
    if len(bent := np.flatnonzero(bend)):
        total -= totals(bent, len(largest)) @ cp.multiply(bend[bent], cp.square(part[bent]))
    if len(pair := np.nonzero(~tiny)[0]):
        decay = cp.exp(cp.multiply(-rate[~tiny], part[pair]))
        total += totals(pair, len(largest)) @ cp.multiply(weight[~tiny], 1 - decay)
    return total
