"""The public functions and commands that no other topic times, at three sizes."""

from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from functools import partial
from math import isqrt
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

import osa
from benchmarks import markets
from benchmarks.harness import arguments, in_fresh_process, print_table, timed, with_peak
from osa.cli import main as command
from osa.learning.generated import shop_log

Calls = Iterator[tuple[str, Callable[[], Any]]]

_MOST_TO_FORMULATE = 250_000  # pairs


def functions(pairs: int, folder: Path) -> Calls:
    side = isqrt(pairs)
    market = markets.shop(side, side)
    problem = osa.PER(osa.Factors(*market[:2]), market.price, market.supply)
    solution = osa.solve(problem)
    lists = solution.recommend(10, fill=True)[["user", "rank", "item"]]
    baseline = osa.replicate(lists, market.supply)
    yield "Saving, loading, and making every table", partial(_tables, solution, folder)
    yield "`solution.explain`", partial(solution.explain, 0, 0)
    yield "`osa.replicate`", partial(osa.replicate, lists, market.supply)
    yield "`osa.verify`", partial(osa.verify, problem, baseline)
    yield "`osa.compare`", partial(osa.compare, problem, baseline, solution)
    yield "`osa.plot`", lambda: osa.plot(solution).savefig(folder / "plot.png")
    few = markets.shop(*[isqrt(min(pairs, _MOST_TO_FORMULATE))] * 2)
    small = osa.PER(osa.Factors(*few[:2]), few.price, few.supply)
    yield f"`osa.formulate`, of up to {_MOST_TO_FORMULATE:,} pairs", partial(osa.formulate, small)

    log = shop_log(side, side)
    log.to_csv(folder / "orders.csv", index=False)
    yield "`osa.read_table`, of a log", partial(osa.read_table, folder / "orders.csv")
    yield "`osa.fit`", partial(osa.fit, log)
    yield "`osa.evaluate`", partial(osa.evaluate, {"SVD": osa.fit}, log)


def _tables(solution: osa.Solution, folder: Path) -> Any:
    solution.save(folder / "saved.osa")
    loaded = osa.load(folder / "saved.osa")  # a solution makes each table only once
    return loaded.allocation, loaded.users, loaded.items


def commands(pairs: int, folder: Path) -> Calls:
    """Each runs in this process, so a time leaves out the start of Python and its imports."""
    side, rng = isqrt(pairs), np.random.default_rng(0)

    def csv(name: str, **columns: Any) -> str:
        pd.DataFrame(columns).to_csv(folder / name, index=False)
        return str(folder / name)

    def run(*words: Any) -> Callable[[], None]:
        def call() -> None:
            with (folder / "said.txt").open("w") as said, redirect_stdout(said):
                assert command([*map(str, words)]) == 0, words

        return call

    loans = markets.lending(side, side, pairs // 100 + 20)
    bids = csv("bids.csv", lender=loans.lender, listing=loans.listing, amount=loans.amount)
    ids, quiet = np.arange(side), ("--quiet", "--out", folder / "out")
    listings = csv("listings.csv", listing=ids, size=loans.size, max_rate=loans.max_rate)
    budgets = csv("budgets.csv", lender=ids, budget=loans.budget)
    rating = rng.uniform(0, 5, len(loans.lender)).round(2)
    ratings = csv("ratings.csv", freelancer=loans.lender, job=loans.listing, rating=rating)
    jobs = csv("jobs.csv", job=ids, employer_rating=rng.uniform(0, 5, side), salary=loans.size)
    yield "`osa lend`", run("lend", bids, "--listings", listings, "--budget", budgets, *quiet)
    freelancing = "freelance", ratings, "--jobs", jobs, "--capacity", 2
    yield "`osa freelance`", run(*freelancing, *quiet)
    allocation = "--allocation", folder / "out" / "allocation.csv"
    yield "`osa verify freelance`", run("verify", *freelancing, *allocation, "--quiet")
    yield "`osa crosscheck freelance`", run("crosscheck", *freelancing, "--quiet")

    log = shop_log(side, side)
    log.to_csv(folder / "orders.csv", index=False)
    yield "`osa allocate`", run("allocate", folder / "orders.csv", *quiet)
    user, item = osa.read_table(folder / "out" / "recommendations.csv")[["user", "item"]].iloc[0]
    yield "`osa explain`", run("explain", folder / "out", user, item)
    yield "`osa recommend`", run("recommend", folder / "out", user)


def seconds_of(calls: Callable[[int, Path], Calls], pairs: int) -> dict[str, float]:
    with TemporaryDirectory() as folder:
        for _, call in calls(900, Path(folder)):  # loads the kernels
            call()
        return {name: timed(call)[0] for name, call in calls(pairs, Path(folder))}


def main() -> None:
    quick = arguments(__doc__).parse_args().quick
    sizes, run = ([900], with_peak) if quick else ([10**4, 5 * 10**6, 5 * 10**7], in_fresh_process)
    header = ["Seconds, by users x items", *(f"{size:,}" for size in sizes)]
    for title, calls in (
        ("Other functions, on the generated shop", functions),
        ("Other commands, after the start of Python; 1% of pairs have a bid or a rating", commands),
    ):
        columns, peaks = zip(*(run(seconds_of, calls, size) for size in sizes), strict=True)
        rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
        print_table(title, header, [*rows, ["Peak memory of them all (MB)", *peaks]])


if __name__ == "__main__":
    main()
