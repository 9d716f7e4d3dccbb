import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.optimize import brentq

import osa
from osa.learning.factorisation import Factorisation, squared_error
from osa.learning.generated import shop_log
from osa.learning.zero_surplus import likelihood_loss


def loss_at(a, quantity, price, tau=1):
    """The loss and its slope, for records that share one coefficient."""
    quantity = np.array(quantity, float)
    loss = likelihood_loss(quantity, np.full(len(quantity), price), tau)
    total, slope = loss(np.full(len(quantity), a, float))
    return total, slope.sum()


def best(quantity, price, tau=1):
    return brentq(lambda a: loss_at(a, quantity, price, tau)[1], price, 20 * price)


def coefficient(model):
    factors = model.utility.coefficients
    return (factors.users @ factors.items.T).to_numpy()


def test_the_likelihood_sums_logarithms():
    assert loss_at(10, [2], 3) == approx((0.932308, 0.030248), abs=1e-6)
    assert best([1, 5], 10) == approx(24.1610, abs=1e-4)


def test_a_non_purchase_says_only_that_the_first_unit_would_lose():
    assert loss_at(1, [0], 2)[0] == approx(0.239545, abs=1e-6)


@pytest.mark.parametrize(
    ("price", "ratio"), [(0.1, 10.887674), (1, 2.644317), (10, 1.872627), (100, 1.825359)]
)
def test_the_fit_depends_on_the_currency_only_with_tau_in_money(price, ratio):
    assert best([1], price, price / 10) / price == approx(1.872627, rel=1e-6)
    assert best([1], price) / price == approx(ratio, rel=1e-6)
    record = pd.DataFrame({"user": [0], "item": [0], "quantity": [1], "price": [price]})
    relative, printed = (osa.fit(record, method="zero_surplus", reg=0, tau=t) for t in (None, 1))
    assert coefficient(relative) / price == approx(1.872627, rel=1e-3)
    # At a high price the likelihood is flat wherever the law holds, so compare its value.
    reached, least = (
        loss_at(a, [1], price)[0] for a in (coefficient(printed).item(), ratio * price)
    )
    assert reached == approx(least, abs=1e-3)


@pytest.mark.parametrize("kind", ["likelihood", "squares", "squares without biases"])
def test_gradients_match_finite_differences(kind):
    rng = np.random.default_rng(0)
    user, item = rng.integers(0, [[5], [4]], (2, 30), np.int32)
    quantity = rng.integers(0, 4, 30).astype(float)
    losses = {"likelihood": likelihood_loss(quantity, 1.0 + item, 0.7)}
    loss = losses.get(kind, squared_error(quantity))
    problem = Factorisation(user, item, (5, 4), 3, loss, 0.3, biased="without" not in kind)
    point = rng.normal(size=problem.free.shape)
    _, gradient = problem.objective(point)
    for index in zip(*problem.free.nonzero(), strict=True):
        nudge = np.zeros_like(point)
        nudge[index] = 1e-6
        slope = (problem.objective(point + nudge)[0] - problem.objective(point - nudge)[0]) / 2e-6
        assert gradient[index] == approx(slope, rel=1e-5, abs=1e-6)


def test_the_fit_recovers_quantities_that_obey_the_law():
    rng = np.random.default_rng(0)
    price = rng.uniform(8, 12, 30)
    truth = 15 + rng.uniform(0, 5, (60, 2)) @ rng.uniform(0, 5, (2, 30))
    quantity = np.floor(1 / np.expm1(price / truth))
    user, item = np.nonzero((rng.random(truth.shape) < 0.6) & (quantity > 0))
    log = pd.DataFrame(
        {"user": user, "item": item, "quantity": quantity[user, item], "price": price[item]}
    )
    model = osa.fit(log, method="zero_surplus", rank=2, tau=1)
    implied = np.floor(1 / np.expm1(price / coefficient(model)))
    assert (implied == quantity).mean() > 0.8
    assert (model.factors.user_factors[:, 2:] >= 0).all()
    assert (model.factors.item_factors[:, 2:] >= 0).all()


def test_non_purchases_teach_the_model_what_users_do_not_want():
    def fit(**options):
        return lambda train: osa.fit(train, method="zero_surplus", reg=10, **options)

    table = osa.evaluate({"without": fit(), "with": fit(non_purchases=4)}, shop_log(400), at=10)
    without, with_them = table["conversion_rate"]
    assert with_them > 1.5 * without
