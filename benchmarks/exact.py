"""How often a conic solver's answer passes the check, on small markets of every scale."""

from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import numpy as np

import osa
from benchmarks.harness import arguments, print_table

WELFARE = ["shortfall", "relative", "nash", "utilitarian", osa.AlphaFair(2), "maxmin"]
SOLVERS = ["CLARABEL", "ECOS", "SCS"]


def random_market(seed: int, welfare: Any) -> Any:
    """Up to 40 x 40, with prices from 1e-6 to 1e6 and supplies from 1e-4 to 1e3, 0 and `inf`.

    An odd seed gives a PIP, whose baseline uses all the stock of the scarcer items.
    """
    rng = np.random.default_rng(seed)
    m, n = rng.integers(1, 41, 2)
    price = 10 ** rng.uniform(-6, 6) * rng.lognormal(0, 1, n)
    a = price * rng.lognormal(rng.uniform(-0.5, 1.5), rng.uniform(0.1, 1.2), (m, n))
    a *= rng.lognormal(0, rng.uniform(0, 1), (m, 1))
    supply = 10 ** rng.uniform(-4, 3) * rng.lognormal(0, 1, n)
    supply[rng.random(n) < 0.05] = 0
    supply[rng.random(n) < 0.05] = np.inf
    options = {"welfare": welfare, "weights": rng.lognormal(0, rng.uniform(0, 2), m)}
    if seed % 2 == 0:
        return osa.PER(a, price, supply, **options)
    baseline = np.maximum(a / price - 1, 0) * (rng.random((m, n)) < 0.5) * rng.random((m, n))
    baseline *= np.minimum(1, supply / np.maximum(baseline.sum(axis=0), 1e-300))
    return osa.PIP(a, price, supply, baseline, **options)


def accepted(welfare: Any, markets: int) -> list[Any]:
    by: Counter[str | None] = Counter()
    for seed in range(markets):
        try:
            by[osa.solve(random_market(seed, welfare), "cvxpy").solver] += 1
        except osa.SolverError:
            by[None] += 1
    share = f"{1 - by[None] / markets:.0%}"
    return [welfare, share, *(by[solver] for solver in SOLVERS), by[None]]


def main() -> None:
    quick = arguments(__doc__).parse_args().quick
    markets = 3 if quick else 100
    with ProcessPoolExecutor() as pool:  # nothing here is timed
        print_table(
            f"The first solver to be accepted, on {markets} random PER and PIP markets",
            ["Welfare", "Accepted", *SOLVERS, "None"],
            (map if quick else pool.map)(partial(accepted, markets=markets), WELFARE),
        )


if __name__ == "__main__":
    main()
