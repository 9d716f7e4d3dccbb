"""Total surplus maximisation with Poisson quantities."""

import cvxpy as cp
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from formulations.program import Program

Floats = NDArray[np.floating]
Positions = NDArray[np.integer]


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
    pairs = np.arange(len(user))
    by_user = csr_array((np.ones(len(pairs)), (user, pairs)), (n_users, len(pairs)))
    by_item = csr_array((np.ones(len(pairs)), (item, pairs)), (len(supply), len(pairs)))
    quantity = cp.Variable(len(pairs), nonneg=True, name="quantity")
    utility = cp.multiply(a, expected_log(quantity / lot[item], largest))
    total = cp.sum(utility) - cost[item] @ quantity
    if (pulled := eta > 0).any():
        total -= cp.sum_squares(cp.multiply(np.sqrt(eta), quantity - observed)[pulled])
    limited = supply < np.inf
    limits = {"supply": by_item[limited] @ quantity <= supply[limited]} if limited.any() else {}
    surplus = by_user @ (utility - cp.multiply(price[item], quantity))
    return Program(cp.Maximize(total), limits, quantity, surplus)


def expected_log(mean: cp.Expression, largest: Floats) -> cp.Expression:
    """`E ln(1 + X)` for `X ~ Poisson(mean)`, as a concave sum of exponentials.

    It is the integral over `t > 0` of `(1 - exp(-mean (1 - exp(-t)))) exp(-t) / t`, by a
    Gauss-Legendre rule stretched to suit `mean <= largest`, to a relative 1e-8.
    """
    largest = np.maximum(largest, 1.0)[:, None]
    span = np.log1p(20 * largest)
    node, weight = np.polynomial.legendre.leggauss(max(int(3 * span.max(initial=0)), 14))
    t = np.expm1(span * (node + 1) / 2) / largest
    weight = weight / 2 * span * (t + 1 / largest) * np.exp(-t) / t
    decay = cp.exp(cp.multiply(np.expm1(-t), mean[:, None]))
    return weight.sum(axis=1) - cp.sum(cp.multiply(weight, decay), axis=1)
