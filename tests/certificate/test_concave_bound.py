"""The bound of PER and PIP holds at any prices, not only at those that a solve ends with."""

import numpy as np
import pytest

import osa
from benchmarks.exact import WELFARE, random_market
from osa.analysis.verification import certify
from osa.certificate.record import Prices
from osa.sweeps import utopia


@pytest.mark.parametrize("most_listed", [0, 1600], ids=["swept", "listed"])
@pytest.mark.parametrize("welfare", WELFARE, ids=str)
def test_no_prices_give_a_bound_that_the_optimum_beats(welfare, most_listed, monkeypatch):
    rng = np.random.default_rng(0)
    for seed in range(6):
        best = osa.solve(random_market(seed, welfare))
        problem, found = random_market(seed, welfare), best.answer.prices
        sign = 1 if problem.sense == "maximize" else -1
        with monkeypatch.context() as patch:
            patch.setattr(utopia, "_SMALL", most_listed)
            for spread in 1e-4, 1e-2, 1, 10:
                user, item = (
                    price * rng.lognormal(0, spread, len(price))
                    for price in (found.user, found.item)
                )
                if spread > 1:
                    user[::3], item[::3] = 0, 0
                bound = certify(problem, best.answer.allocation, Prices(user, item)).bound
                assert sign * (bound - best.objective) >= -1e-12 * abs(best.objective)


def test_the_bound_is_the_lagrangian():
    a, price, supply = np.array([[6, 3], [12, 2]]), 1, np.array([1, 2])
    floor, weight, shadow_price = np.array([3, -np.inf]), np.array([5.0, 3]), np.array([18.0, 1.5])
    problem = osa.PER(a, price, supply, floor=floor)
    solution = osa.solve(problem)
    utopias = solution.users.utopia.to_numpy()

    target = np.maximum(utopias - weight / 2, floor)
    taken = np.clip(a / (price + shadow_price / weight[:, None]) - 1, 0, supply)
    expected = (
        (-((utopias - target) ** 2) - weight * target).sum()
        + shadow_price @ supply
        + (weight[:, None] * (a * np.log1p(taken) - price * taken) - shadow_price * taken).sum()
    )
    bound = certify(problem, solution.answer.allocation, Prices(weight, shadow_price)).bound
    assert bound == pytest.approx(-expected, rel=1e-12)
    assert 0 < bound < solution.objective
