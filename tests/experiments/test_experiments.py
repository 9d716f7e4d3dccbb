"""The experiments, on small generated tables with the columns of the real ones."""

import numpy as np
import pandas as pd
import pytest

from experiments import freelancing, lending, shop
from experiments.command import main
from osa.learning.generated import shop_log


def tables(results):
    return {result.name: result.table for result in results}


def test_pip_leaves_nobody_below_any_baseline():
    pytest.importorskip("implicit")
    lines = shop_log(80, 120).rename(columns={ours: raw for raw, ours in shop.COLUMNS.items()})
    results = tables(shop.run(lines))
    floors = pd.concat([results["floors-papers"], results["floors-svd"]])
    assert floors["verify: feasible"].all() and (floors["verify: gap"] < 1e-5).all()
    assert (floors["users worse off"] == 0).all()
    assert floors["worse off under PER"].sum() > 0 and floors["floors that bind"].sum() > 0


def test_tsm_gains_on_the_auction_only_if_some_listings_went_unfunded(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    columns = [
        rng.integers(1000, 9000, 60),
        rng.uniform(0.05, 0.3, 60),
        rng.integers(1, 20, 60),
        rng.choice(["Completed", "Defaulted"], 60),
    ]
    pd.DataFrame(dict(zip(lending.COLUMNS, columns, strict=True))).to_csv(tmp_path / "loans.csv")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["lending", "loans.csv", "--out", "out"])
    main(lending.__doc__, lending.COLUMNS, lending.run)
    table = pd.read_csv("out/lending.csv").query("allocation == 'TSM'").set_index("funded_share")
    assert table.loc[1, "percent_gain"] == 0 and table.loc[0.5, "percent_gain"] > 0
    assert (tmp_path / "out/lending.png").read_bytes().startswith(b"\x89PNG")


def test_tsm_and_cf_hire_alike_unless_capacity_is_limited(monkeypatch):
    monkeypatch.setattr(freelancing, "RANKS", (5,))
    rng = np.random.default_rng(0)
    ratings = pd.DataFrame(rng.integers(1, [20, 30, 6], (600, 3)), columns=[*freelancing.COLUMNS])
    table = tables(freelancing.run(ratings))["freelancing"].set_index("allocation")
    assert table.loc["TSM"].tolist() == pytest.approx(table.loc["CF"].tolist())
    surplus = table["total_surplus"]
    assert surplus["TSM"] > surplus["TSM with capacities"] > surplus["CF with capacities"]
