from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import osa
from osa.learning.generated import shop_log
from osa.learning.lists import top_lists


def test_a_model_s_lists_are_its_best_scores_among_what_was_not_bought(monkeypatch):
    model = osa.fit(shop_log(150, 70))
    users, items = model.orders.users, model.orders.items
    scores, bought = model.score(users, items), model.orders.bought
    scores[bought.user, bought.item] = -np.inf
    best = np.argsort(-scores, axis=1, kind="stable")[:, :8]
    lots = np.take_along_axis(scores, best, axis=1).clip(min=0)
    monkeypatch.setattr("osa.learning.lists._PAIRS_PER_BLOCK", 3000)
    for scorer in model, SimpleNamespace(score=model.score, lot=model.lot):
        lists = top_lists(scorer, model.orders, 8)
        assert lists["user"].tolist() == users.repeat(8).tolist()
        assert lists["rank"].tolist() == list(range(1, 9)) * len(users)
        assert lists["item"].tolist() == items[best.ravel()].tolist()
        assert_allclose(lists["quantity"], (lots * model.lots[best]).ravel(), atol=1e-12)


@pytest.mark.parametrize("form", ["scorer", "pairs"])
def test_close_scores_keep_their_order_and_a_barred_pair_is_never_listed(form):
    log = pd.DataFrame({"user": [0, 1, 1, 1, 2], "item": [0, 1, 2, 3, 0], "price": 1})
    scores = np.full((3, 4), -np.inf)
    scores[2, :3] = 5, -1e15 - 1, -1e15
    model = SimpleNamespace(score=lambda users, items: scores)
    if form == "pairs":
        model = osa.Pairs([2, 2, 2], [0, 1, 2], scores[2, :3])
    assert top_lists(model, log, 9).iloc[:, :3].to_numpy().tolist() == [[2, 1, 2], [2, 2, 1]]
