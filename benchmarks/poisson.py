"""TSM beside PER and beside a conic solver, and how near the penalty method comes."""

import numpy as np

import osa
from benchmarks.harness import arguments, in_fresh_process, print_table, timed
from benchmarks.markets import REGIMES, shop


def problems(size, regime):
    """PER, and the TSM of the same market with costs at half the price."""
    market = shop(*size, regime=regime)
    utility, price = osa.Factors(*market[:2]), market.price
    return osa.PER(utility, price, market.supply), osa.TSM(utility, price / 2, market.supply)


def beside_per(size):
    for regime in REGIMES:
        for problem in problems((300, 300), regime):
            osa.solve(problem)
        (per, _), (tsm, solution) = (
            timed(lambda p=p: osa.solve(p)) for p in problems(size, regime)
        )
        yield regime, per, tsm, tsm / per, solution.gap


def variants(size):
    """The paper's setting: unlimited supply, with and without a pull on 400,215 pairs."""
    market, rng = shop(*size), np.random.default_rng(0)
    m, n = len(market.user_factors), len(market.price)
    user, item = np.divmod(np.unique(rng.integers(0, m * n, min(400_215, m * n // 50))), n)
    observed = osa.Pairs(user, item, rng.integers(1, 21, len(user)))
    osa.solve(osa.TSM([[9]], 1, observed=[[1]], eta=1))
    for name, supply in ("unlimited", np.inf), ("scarce", market.supply):
        for eta in 0, 5:
            terms = osa.Factors(*market[:2]), market.price / 2, supply
            problem = osa.TSM(*terms, observed=observed, eta=eta)
            seconds, solution = timed(lambda problem=problem: osa.solve(problem))
            yield name, eta, seconds, solution.gap


def beside_clarabel(sides):
    osa.solve(problems((3, 3), "scarce")[1], "cvxpy")
    for side in sides:
        problem = problems((side, side), "scarce")[1]
        fast, ours = timed(lambda problem=problem: osa.solve(problem), 3)
        slow, exact = timed(lambda problem=problem: osa.solve(problem, "cvxpy"))
        difference = abs(exact.objective / ours.objective - 1)
        yield f"{side} x {side}", fast, slow, exact.solver, difference


def penalty_gaps(sides):
    osa.solve(problems((3, 3), "scarce")[0], "penalty")
    for side in sides:
        for regime in REGIMES:
            problem = problems((side, side), regime)[0]
            free, factored = (osa.solve(problem, osa.Penalty(rank=rank)) for rank in (None, 20))
            row = f"{side} x {side}", regime
            yield *row, free.gap, free.seconds, factored.gap, factored.seconds


def penalty_run(size, time_limit):
    solution = osa.solve(problems(size, "scarce")[0], osa.Penalty(rank=20), time_limit=time_limit)
    return solution.status, solution.seconds, solution.gap, solution.violation


def main() -> None:
    options = arguments(__doc__).parse_args()
    size, quick = (300, 300) if options.quick else (), options.quick
    header = ["Stock", "PER (s)", "TSM (s)", "TSM / PER", "TSM's gap"]
    print_table("TSM beside PER, on the generated shop", header, beside_per(size))
    header = ["Stock", "eta", "Seconds", "Gap"]
    print_table("TSM with a pull towards past orders", header, variants(size))
    header = ["Market", "Gradient (s)", "cvxpy (s)", "Solver", "Relative difference"]
    print_table("TSM by both backends", header, beside_clarabel([5] if quick else [20, 40]))
    header = ["Market", "Stock", "Free: gap", "Seconds", "Rank 20: gap", "Seconds"]
    print_table("The penalty method on PER", header, penalty_gaps([5] if quick else [20, 100]))
    row, peak = in_fresh_process(penalty_run, size, 1 if quick else 60)
    header = ["Status", "Seconds", "Gap", "Violation", "Peak memory (MB)"]
    print_table(
        "Penalty(rank=20) on the scarce shop, with a time limit of 60 s", header, [(*row, peak)]
    )


if __name__ == "__main__":
    main()
