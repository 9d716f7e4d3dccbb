"""Sweeps that look at the clock."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from osa.backends.answer import Settings
from osa.data.arrays import Positions
from osa.problems.shop import Shop

Result = TypeVar("Result")


def sweep(
    task: Callable[..., Result], shop: Shop, items: Positions, settings: Settings, *options: Any
) -> Iterator[tuple[Positions, Result]]:
    """Each chunk of `items` with its result. A long sweep is given up when time runs out."""
    workers = settings.workers
    chunks = workers.split(items, shop.shape[0])
    results = workers.map(task, workers.share(shop), chunks, *options) if chunks else ()
    for done, pair in enumerate(zip(chunks, results, strict=True), start=1):
        if done < len(chunks) and settings.out_of_time():
            raise TimeoutError
        yield pair
