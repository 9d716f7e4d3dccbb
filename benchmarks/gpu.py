"""The GPU beside the same machine's cores: from arrays in memory to the certified solution."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import osa
from benchmarks import markets
from benchmarks.harness import arguments, print_table, timed


def _per(market: markets.ShopMarket, **options: Any) -> Any:
    return osa.PER(osa.Factors(*market[:2]), market.price, market.supply, **options)


def _tsm(market: markets.ShopMarket) -> Any:
    return osa.TSM(osa.Factors(*market[:2]), market.price / 2, market.supply)


def _freelancing(market: markets.FreelancingMarket) -> Any:
    return osa.Freelancing(osa.Factors(*market[:2]), *market[2:])


def _cases(share: float) -> Iterator[tuple[str, Callable[[], Any]]]:
    def sized(*sides: int) -> list[int]:
        return [int(side * share) for side in sides]

    shops = {name: markets.shop(*sized(34_099, 42_691), name) for name in markets.REGIMES}
    for name, shop in shops.items():
        yield f"PER, {name}", partial(_per, shop)
    yield "PER, scarce, Nash", partial(_per, shops["scarce"], welfare="nash")
    yield "TSM, ample", partial(_tsm, shops["ample"])
    yield "Freelancing", partial(_freelancing, markets.freelancing(*sized(46_856, 296_453)))
    yield "PER, scarce", partial(_per, markets.shop(*sized(1_000_000, 100_000)))


def _row(name: str, make: Callable[[], Any]) -> list[Any]:
    pairs = make().n_pairs
    repeats = 3 if pairs < 1e10 else 1
    gpu_seconds, gpu = timed(lambda: osa.solve(make(), device="cuda"), repeats)
    cpu_seconds, cpu = timed(lambda: osa.solve(make()), repeats)
    difference = abs(gpu.objective / cpu.objective - 1)
    return [name, float(pairs), gpu_seconds, cpu_seconds, gpu.gap, difference]


def main() -> None:
    share = 0.02 if arguments(__doc__).parse_args().quick else 1.0
    for _, make in _cases(0.02):  # compile
        osa.solve(make(), device="cuda")
        osa.solve(make())
    header = ["Market", "Pairs", "GPU, s", "CPU, s", "Gap", "Objectives differ by"]
    print_table("On a GPU", header, (_row(*case) for case in _cases(share)))


if __name__ == "__main__":
    main()
