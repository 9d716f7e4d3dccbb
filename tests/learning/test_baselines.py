import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import osa
from osa.learning import baselines
from osa.learning.generated import shop_log
from osa.learning.lists import top_lists

LOG = shop_log(200, 80)


@pytest.mark.parametrize("fit", [baselines.cf, baselines.nmf])
def test_factorisations_predict_the_missing_entries_of_a_low_rank_matrix(fit):
    rng = np.random.default_rng(0)
    truth = rng.uniform(0.2, 3, (60, 2)) @ rng.uniform(0.2, 3, (2, 40))
    seen = rng.random(truth.shape) < 0.5
    user, item = seen.nonzero()
    model = fit(pd.DataFrame({"user": user, "item": item, "quantity": truth[seen], "price": 1}))
    error = model.score(range(60), range(40)) * model.lot.to_numpy() - truth
    assert error[~seen].std() < 0.15 * truth.std()


def test_nmf_has_no_negative_factor():
    factors = baselines.nmf(LOG).values
    assert factors.user_factors.min() >= 0 and factors.item_factors.min() >= 0


def test_popularity_counts_buyers_and_breaks_ties_by_id():
    log = pd.DataFrame(
        {"user": [1, 2, 2, 3, 4], "item": list("ccbad"), "quantity": [1, 1, 99, 1, 1], "price": 1}
    )
    lists = top_lists(baselines.popularity(log), log, 3).groupby("user")["item"].sum()
    assert lists.to_dict() == {1: "abd", 2: "ad", 3: "cbd", 4: "cab"}


def test_bprmf_is_seeded_and_beats_popularity():
    pytest.importorskip("implicit")
    assert_allclose(*(baselines.bprmf(LOG).values.user_factors for _ in range(2)), rtol=0)
    models = {"bprmf": baselines.bprmf, "popularity": baselines.popularity}
    learnt, popular = osa.evaluate(models, shop_log(), at=10)["conversion_rate"]
    assert learnt > popular


def test_pip_keeps_everyone_at_or_above_the_surplus_of_their_list():
    model = osa.fit(LOG, method="zero_surplus")
    supply, baseline = 0.5 * model.sold, baselines.popularity(LOG)
    users = osa.solve(baselines.pip(baseline, model, supply, k=20)).users
    granted = osa.replicate(top_lists(baseline, LOG, 20), supply, lot=model.lot)
    before = pd.Series(0.0, users.index)
    for user, item, lot in granted.itertuples(index=False):
        gain = (1 + model.score([user], [item]).item()) * np.log(2) - 1
        before[user] += model.price[item] * lot * gain
    assert (users["surplus"] >= before - 1e-9 * before.abs()).all()
    without_floors = osa.solve(osa.PER(model.utility, model.price, supply)).users
    assert (without_floors["surplus"] < before).any()
