"""Sweeps on a Dask cluster."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar
from uuid import uuid4

from distributed import Client, WorkerPlugin, get_worker

from osa.data.arrays import Positions
from osa.data.errors import InputError
from osa.sweeps.workers import MOST_PAIRS, Threads, in_order, split

Result = TypeVar("Result")

_ITEMS = 960  # in a chunk of a large market, so that sending back its users' totals costs little


class _Shelf(WorkerPlugin):
    """Holds a market on every worker, those that join later included.

    Scattered data would not do: Dask drops spare copies, and cannot replace the last one.
    """

    def __init__(self, market: Any) -> None:
        self.name, self.market = f"osa-{uuid4().hex}", market


class Cluster:
    """Workers behind a `dask.distributed.Client`. Dask runs a lost worker's chunks again."""

    rough_pays = True

    def __init__(self, client: Client, local: Threads) -> None:
        if not isinstance(client, Client):
            raise InputError(
                f"cluster must be a dask.distributed.Client, not {type(client).__name__}; "
                "pass Client(address) or Client(cluster)"
            )
        self.client, self.local = client, local
        self._shelves: dict[int, _Shelf] = {}

    def share(self, market: Any) -> str:
        if id(market) not in self._shelves:
            shelf = self._shelves[id(market)] = _Shelf(market)
            self.client.register_plugin(shelf)
        return self._shelves[id(market)].name

    def split(self, items: Positions, pairs_each: float) -> Sequence[Positions]:
        return split(items, pairs_each, max(MOST_PAIRS, _ITEMS * pairs_each))

    def map(
        self, task: Callable[..., Result], shared: str, chunks: Sequence[Any], *vectors: Any
    ) -> Iterator[Result]:
        # As a task of their own, the vectors travel once to each worker, and can be made again.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            sent = self.client.submit(_Vectors.unwrap, _Vectors(vectors), pure=False)
        ahead = 3 * max(sum(self.client.nthreads().values()), 1)
        yield from in_order(
            lambda chunk: self.client.submit(_run, task, shared, chunk, sent, pure=False),
            chunks,
            ahead,
        )

    def close(self) -> None:
        self.local.close()
        while self._shelves:
            self.client.unregister_worker_plugin(self._shelves.popitem()[1].name)


class _Vectors:
    """A wrapper that keeps Dask from reading tuples and lists in the vectors as tasks."""

    def __init__(self, vectors: tuple[Any, ...]) -> None:
        self._vectors = vectors

    def unwrap(self) -> tuple[Any, ...]:
        return self._vectors


def _run(task: Callable[..., Result], shelf: str, chunk: Any, vectors: tuple[Any, ...]) -> Result:
    holder: Any = get_worker().plugins[shelf]
    return task(holder.market, chunk, *vectors)
