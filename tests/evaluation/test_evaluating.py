import numpy as np
import pandas as pd
import pytest
from pytest import approx

import osa
from osa.evaluation.splits import Split, k_fold
from osa.learning.baselines import popularity
from osa.learning.generated import shop_log


def log(users, items):
    return pd.DataFrame({"user": list(users), "item": list(items), "quantity": 2, "price": 3})


# In the test part, c only buys again, d is a stranger, and item w was never seen.
SPLIT = Split(log("abc", "xyz"), log("aabcd", "zwxzx"))
SCORES = pd.DataFrame([[9, 2, 1], [2, 9, 1], [1, 2, 9]], list("abc"), list("xyz"))


class Own:
    def __init__(self, scores=SCORES):
        self.scores = scores

    def score(self, users, items):
        return self.scores.loc[users, items].to_numpy()


@pytest.mark.parametrize(
    "model",
    [
        Own(),
        lambda train: Own(),
        osa.Matrix(SCORES),
        SCORES.rename_axis(index="user", columns="item").stack().reset_index(name="score"),
        pd.DataFrame({"user": list("aaab"), "rank": [1, 2, 3, 1], "item": list("xyzx")}),
    ],
    ids=["object", "function", "matrix", "long table", "lists"],
)
def test_any_model_is_scored_on_the_new_purchases_of_known_users(model):
    table = osa.evaluate({"own": model}, SPLIT, at=[1, 2])
    assert table["conversion_rate"].tolist() == [50, 100]
    assert table["recall"].tolist() == [50, 75]


def test_a_place_without_a_quantity_is_valued_as_one_lot():
    gain = (1 + osa.fit(SPLIT.train).score(["a"], ["y"]).item()) * np.log(2)
    row = osa.evaluate({"own": Own()}, SPLIT, at=1, cost_share=0.25).iloc[0]
    assert row["consumer_surplus"] == approx(6 * (gain - 1))
    assert row["total_surplus"] == approx(6 * (gain - 0.25))


def test_a_solution_with_ample_stock_scores_like_its_model():
    def per(train):
        model = osa.fit(train)
        return osa.solve(osa.PER(model.utility, model.price, np.inf))

    models = {"svd": osa.fit, "per": per, "popular": popularity}
    table = osa.evaluate(models, k_fold(shop_log(200, 150), 2), at=10).set_index(["model", "split"])
    assert table.loc["per"].to_numpy() == approx(table.loc["svd"].to_numpy())
    assert (table.loc["svd", "recall"] > table.loc["popular", "recall"]).all()


@pytest.mark.parametrize(
    ("model", "splits", "message"),
    [
        (Own(), [SPLIT, SPLIT], "'own' is already fitted"),
        (Own(SCORES.replace(1, np.nan)), SPLIT, "users 'a', 'b', 'c' hold NaN"),
        (object(), SPLIT, "cannot serve as a model"),
        (SCORES.to_numpy(), SPLIT, "has no user of the log"),
        (Own(), SPLIT.train, "hold out a larger share"),
    ],
)
def test_what_cannot_be_scored_is_refused(model, splits, message):
    with pytest.raises(osa.InputError, match=message):
        osa.evaluate({"own": model}, splits)
