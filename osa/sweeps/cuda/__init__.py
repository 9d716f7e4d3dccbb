"""Sweeps on an NVIDIA GPU.

Each task that a backend gives its workers has a twin here, with the same arguments and results.
cuBLAS makes a block of pairs at a time, so the market need not fit on the card.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from osa.data.arrays import Positions
from osa.data.errors import InputError
from osa.sweeps.workers import Threads

Result = TypeVar("Result")

_MOST_PAIRS = 1 << 30
_MEMORY_SHARE = 1 / 4  # for one block. Its pair capacities may take as much again.


class Gpu:
    """Workers that run sweeps on the current CUDA device."""

    rough_pays = False

    def __init__(self, local: Threads) -> None:
        try:
            import cupy
        except ImportError as error:
            raise InputError(
                f'device="cuda" needs CuPy, which did not import ({error}); '
                "install osa with its cuda extra"
            ) from None
        try:
            free = cupy.cuda.Device().mem_info[0] + cupy.get_default_memory_pool().free_bytes()
        except RuntimeError as error:
            raise InputError(
                f'device="cuda" needs an NVIDIA GPU and its driver, and found none ({error}); '
                "leave the device out to solve on the CPU"
            ) from None
        from osa.sweeps.cuda.twins import TWINS

        self.local, self._twins = local, TWINS
        self._pairs = min(int(free * _MEMORY_SHARE) // 8, _MOST_PAIRS)

    def share(self, market: Any) -> Any:
        return market

    def split(self, items: Positions, pairs_each: float) -> Sequence[Positions]:
        size = max(int(self._pairs / max(pairs_each, 1)), 1)
        return [items[start : start + size] for start in range(0, len(items), size)]

    def map(
        self, task: Callable[..., Result], shared: Any, chunks: Sequence[Any], *vectors: Any
    ) -> Iterator[Result]:
        for chunk in chunks:
            yield self._twins[task](shared, chunk, *vectors)

    def close(self) -> None:
        self.local.close()
