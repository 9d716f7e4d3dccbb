import numpy as np
import pandas as pd
import pytest

import osa
from osa.evaluation.splits import by_time, frequent, k_fold, per_user
from osa.learning.generated import shop_log

LOG = shop_log(100, 150).dropna()


def pairs(log):
    return set(zip(log["user"], log["item"], strict=True))


def test_a_quarter_of_each_users_items_is_held_out_with_all_their_lines():
    train, test = per_user(LOG)
    assert len(train) + len(test) == len(LOG) and not pairs(train) & pairs(test)
    items, held = (part.groupby("user")["item"].nunique() for part in (LOG, test))
    assert held.reindex(items.index, fill_value=0).equals(items // 4)
    assert pairs(per_user(LOG[::-1]).test) == pairs(test) != pairs(per_user(LOG, seed=1).test)


def test_folds_hold_out_each_pair_once_and_each_user_evenly():
    splits = k_fold(LOG, 3)
    assert sorted(pd.concat(test for _, test in splits).index) == LOG.index.tolist()
    assert not any(pairs(train) & pairs(test) for train, test in splits)
    held = pd.DataFrame([test.groupby("user")["item"].nunique() for _, test in splits]).fillna(0)
    assert (held.max() - held.min()).max() <= 1


def test_the_test_part_by_time_comes_strictly_later():
    train, test = by_time(LOG, "date", share=0.3)
    assert train["date"].max() < test["date"].min()
    assert len(test) / len(LOG) == pytest.approx(0.3, abs=0.02)


def test_rare_users_and_items_go_until_none_is_left():
    # Dropping item 3 leaves user 3 with one item, and dropping user 3 leaves item 2 with one buyer.
    user, item = np.nonzero([[1, 1, 0, 0], [1, 1, 0, 0], [0, 1, 1, 0], [0, 0, 1, 1]])
    log = pd.DataFrame({"user": user, "item": item, "price": 1})
    assert pairs(frequent(log, 2)) == {(0, 0), (0, 1), (1, 0), (1, 1)}


@pytest.mark.parametrize(
    ("split", "message"),
    [
        (lambda: per_user(LOG, share=25), "between 0 and 1"),
        (lambda: k_fold(LOG, 1), "2 or more"),
        (lambda: by_time(LOG, "name"), "a date or a number"),
    ],
)
def test_a_bad_split_is_refused(split, message):
    with pytest.raises(osa.InputError, match=message):
        split()
