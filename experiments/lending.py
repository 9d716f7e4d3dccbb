"""The lending experiment of the TSM paper, on Prosper's closed loans.

Each loan's size, rate, number of investors and outcome are real, and its rate serves as the
highest that its borrower accepts. The lenders, their bids and so their budgets are generated.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import osa
from experiments.command import Result, main
from osa.evaluation.metrics import lending_metrics
from osa.learning.auction import auction

COLUMNS = ["LoanOriginalAmount", "BorrowerRate", "Investors", "LoanStatus"]
FUNDED_SHARES = (1, 0.75, 0.5, 0.25)
OVERSUBSCRIPTION = 1.5


def run(loans: pd.DataFrame) -> Iterator[Result]:
    listings = pd.DataFrame(
        {
            "size": loans["LoanOriginalAmount"],
            "max_rate": loans["BorrowerRate"],
            "paid": loans["LoanStatus"] == "Completed",
        }
    ).reset_index(drop=True)
    rng = np.random.default_rng(0)
    bids = generated_bids(listings, loans["Investors"].to_numpy(), rng)
    offered = bids.groupby(["user", "item"], as_index=False)["quantity"].sum()
    won = auction(bids, listings["size"], listings["max_rate"]).allocation
    luck = rng.random(len(listings))
    tables = []
    # The paper keeps only funded listings, which is a share of 1. Below that there is a choice to
    # make: TSM may move what each lender really lent to any listing that they bid on.
    for share in FUNDED_SHARES:
        actual = won[luck[won["item"]] < share]
        lent = actual.groupby("user")["quantity"].sum()
        budget = lent.reindex(offered["user"].unique(), fill_value=0)
        solution = osa.solve(osa.Lending(offered, listings["size"], listings["max_rate"], budget))
        table = lending_metrics({"Actual": actual, "TSM": solution.allocation}, listings)
        gain = 100 * (table["total_surplus"] / table.loc["Actual", "total_surplus"] - 1)
        tables.append(
            table.reset_index().assign(funded_share=share, percent_gain=gain.round(6).array)
        )
    title = f"{len(listings):,} listings, {len(offered):,} generated bids"
    curves = ("total_surplus", "percent_paid")
    yield Result("lending", title, pd.concat(tables), "funded_share", "allocation", curves)


def generated_bids(
    listings: pd.DataFrame, investors: np.ndarray, rng: np.random.Generator
) -> pd.DataFrame:
    """Bids that oversubscribe each listing, from about one lender a listing, some very active."""
    item = np.repeat(np.arange(len(listings)), np.ceil(OVERSUBSCRIPTION * investors).astype(int))
    activity = rng.lognormal(0, 1.2, len(listings))
    share = rng.lognormal(0, 0.7, len(item))
    share *= OVERSUBSCRIPTION / np.bincount(item, share)[item]
    return pd.DataFrame(
        {
            "user": rng.choice(len(activity), len(item), p=activity / activity.sum()),
            "item": item,
            "quantity": np.ceil(share * listings["size"].to_numpy()[item]),
            "rate": listings["max_rate"].to_numpy()[item] * rng.uniform(0.7, 1, len(item)),
        }
    )


if __name__ == "__main__":
    main(__doc__, COLUMNS, run)
