"""The quality of the default lists on a real shop's log."""

import numpy as np
import pandas as pd
import pytest

import osa
from experiments.shop import COLUMNS
from osa.evaluation.splits import frequent, per_user


@pytest.fixture(scope="module")
def splits(shared_data):
    lines = pd.read_parquet(shared_data / "online_retail/online_retail.parquet", columns=[*COLUMNS])
    lines = lines.rename(columns=COLUMNS).astype({"user": "category", "item": "category"})
    lines = frequent(lines.query("quantity > 0 and price > 0"))
    assert (lines["user"].nunique(), lines["item"].nunique()) == (4078, 3149)
    return [per_user(lines, seed=seed) for seed in range(5)]


def solved(train, stock):
    model = osa.fit(train)
    solution = osa.solve(osa.PER(model.utility, model.price, stock * model.sold, welfare="nash"))
    assert solution.status == "optimal"
    return solution


@pytest.mark.parametrize(("stock", "target"), [(1, 74), (0.1, 71)])
def test_filled_lists_foresee_held_out_purchases(splits, stock, target):
    table = osa.evaluate({"PER": lambda train: solved(train, stock)}, splits, at=10)
    assert table["conversion_rate"].mean() >= target


def test_lists_are_the_same_in_pence_and_with_one_item_in_grams(splits):
    pounds = splits[0].train
    grams = np.where(pounds["item"] == "85123A", 1000, 1)
    pence = pounds.assign(quantity=pounds["quantity"] * grams, price=100 * pounds["price"] / grams)
    first, second = (solved(log, 0.1).recommend(10, fill=True) for log in (pounds, pence))
    assert first["item"].equals(second["item"]) and (first["item"] == "85123A").any()
