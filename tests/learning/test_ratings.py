import numpy as np
import pandas as pd
import pytest

import osa
from osa.learning.ratings import predict_ratings

RNG = np.random.default_rng(0)
TASTE = 3 + np.outer(RNG.choice([-1, 1], 40), RNG.choice([-1, 1], 30))
MOOD = RNG.uniform(1, 5, 30)
USER, EMPLOYER = RNG.integers(0, [[40], [30]], (2, 1500))
HISTORY = pd.DataFrame(
    {
        "user": USER,
        "employer": EMPLOYER,
        "rating": np.where(RNG.random(1500) < 0.2, np.nan, TASTE[USER, EMPLOYER]),
        "employer_rating": np.where(RNG.random(1500) < 0.2, np.nan, MOOD[EMPLOYER]),
    }
)


def test_an_open_job_is_rated_like_its_employers_past_jobs():
    jobs = {"logo": 7, "site": 2, "first job": "a new employer"}
    rating, employer_rating = predict_ratings(HISTORY, jobs, rank=2, reg=0.5)
    predicted = rating.users @ rating.items.T
    assert predicted[["logo", "site"]].to_numpy() == pytest.approx(TASTE[:, [7, 2]], abs=0.15)
    assert predicted["first job"].to_numpy() == pytest.approx(TASTE.mean(axis=1), abs=0.15)
    assert employer_rating.to_numpy() == pytest.approx([*MOOD[[7, 2]], MOOD.mean()], abs=0.15)


def test_the_predictions_make_a_freelancing_problem():
    problem = osa.Freelancing(*predict_ratings(HISTORY, {"logo": 7, "site": 2}), 10, capacity=1)
    hired = osa.solve(problem).allocation.set_index("item")["user"]
    assert TASTE[hired["logo"], 7] == TASTE[hired["site"], 2] == 4


def test_a_history_without_ratings_is_refused():
    with pytest.raises(osa.InputError, match="some ratings in 'employer_rating'"):
        predict_ratings(HISTORY.assign(employer_rating=np.nan), {"logo": 7})
