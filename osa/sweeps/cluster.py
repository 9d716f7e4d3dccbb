"""Sweeps on a Dask cluster."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle
from typing import Any, TypeVar
from uuid import uuid4

from distributed import Client, WorkerPlugin, get_worker

from osa.data.arrays import Positions
from osa.data.errors import InputError
from osa.sweeps.workers import MOST_PAIRS, Threads, in_order, split

Result = TypeVar("Result")

_BATCH = 12  # chunks in one of Dask's tasks, which costs about as much as a chunk does
_ITEMS = 960  # in a chunk of a large market, so that sending back its users' totals costs little
_WORTH_SENDING = 1 << 26  # pairs


class _Shelf(WorkerPlugin):
    """Holds a market on every worker, those that join later included.

    Scattered data would not do: Dask drops spare copies, and cannot replace the last one.
    """

    def __init__(self, market: Any) -> None:
        self.name, self.market = f"osa-{uuid4().hex}", market


class _Minor(list[Positions]):
    """The chunks of a sweep that takes less time here than its round trip would."""


class _Parcel:
    """A wrapper that keeps Dask from reading the tuples and lists inside it as tasks."""

    def __init__(self, contents: tuple[Any, ...]) -> None:
        self._contents = contents

    def unwrap(self) -> tuple[Any, ...]:
        return self._contents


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
        self._sent: set[str] = set()
        self._largest = 0.0  # sweep so far, in pairs

    def share(self, market: Any) -> _Shelf:
        if id(market) not in self._shelves:
            self._shelves[id(market)] = _Shelf(market)
        return self._shelves[id(market)]

    def split(self, items: Positions, pairs_each: float) -> Sequence[Positions]:
        pairs = len(items) * pairs_each
        self._largest = max(self._largest, pairs)
        chunks = split(items, pairs_each, max(MOST_PAIRS, _ITEMS * pairs_each))
        minor = pairs < min(self._largest / 16, _WORTH_SENDING)
        return _Minor(chunks) if minor else chunks

    def map(
        self, task: Callable[..., Result], shared: _Shelf, chunks: Sequence[Any], *vectors: Any
    ) -> Iterator[Result]:
        if len(chunks) <= 1 or isinstance(chunks, _Minor):
            yield from self.local.map(task, shared.market, chunks, *vectors)
            return
        if shared.name not in self._sent:
            self.client.register_plugin(shared)
            self._sent.add(shared.name)
        # As a task of their own, the vectors travel once to each worker, and can be made again.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            sent = self.client.submit(_Parcel.unwrap, _Parcel(vectors), pure=False)
        # Left to itself, Dask would pile the tasks on the one worker that has the vectors.
        places = [name for name, count in self.client.nthreads().items() for _ in range(count)]
        slots, turns = max(len(places), 1), cycle(places)
        size = min(-(-len(chunks) // (2 * slots)), _BATCH)
        batches = [_Parcel(tuple(chunks[k : k + size])) for k in range(0, len(chunks), size)]

        def submit(batch: _Parcel) -> Any:
            where = {"workers": [next(turns)], "allow_other_workers": True} if places else {}
            return self.client.submit(_run, task, shared.name, batch, sent, pure=False, **where)

        for results in in_order(submit, batches, 3 * slots):
            yield from results

    def close(self) -> None:
        self.local.close()
        while self._sent:
            self.client.unregister_worker_plugin(self._sent.pop())


def _run(
    task: Callable[..., Result], shelf: str, chunks: _Parcel, vectors: tuple[Any, ...]
) -> list[Result]:
    holder: Any = get_worker().plugins[shelf]
    return [task(holder.market, chunk, *vectors) for chunk in chunks.unwrap()]
