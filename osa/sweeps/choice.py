"""The workers that a user asked for."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.util import find_spec
from typing import Any

from osa.data.errors import InputError
from osa.sweeps.workers import Threads, Workers, serial_blas


@contextmanager
def choose_workers(
    threads: int | None = None, cluster: Any = None, device: str | None = None
) -> Iterator[Workers]:
    """Workers for one solve, released when it ends."""
    if device not in (None, "cpu", "cuda"):
        raise InputError(f'device {device!r} is unknown; choose "cpu" or "cuda"')
    if device == "cuda" and cluster is not None:
        raise InputError('a solve runs on a cluster or on device="cuda", not both; drop one')
    workers: Workers = Threads(threads)
    if device == "cuda":
        from osa.sweeps.cuda import Gpu

        workers = Gpu(workers.local)
    elif cluster is not None:
        if find_spec("distributed") is None:
            raise InputError("cluster= needs Dask; install osa with its dask extra")
        from osa.sweeps.cluster import Cluster

        workers = Cluster(cluster, workers.local)
    with closing(workers), serial_blas():
        yield workers
