"""Products of sparse pairs with factors: all the arithmetic that the fits spend time on."""

import numpy as np

from osa.data.arrays import Floats, Positions
from osa.data.pairs import SparsePairs
from osa.sweeps.compiler import kernel, vector_kernel
from osa.sweeps.workers import Threads


def transpose(pairs: SparsePairs) -> SparsePairs:
    """The same pairs with the sides swapped. They come out sorted even if they went in unsorted."""
    swapped = SparsePairs.from_counts(
        np.bincount(pairs.user, minlength=pairs.n_users),
        np.empty_like(pairs.user),
        np.empty_like(pairs.value),
        pairs.shape[1],
    )
    free = swapped.starts.copy()
    _transpose(pairs.starts, pairs.user, pairs.value, free, swapped.user, swapped.value)
    return swapped


def gather(pairs: SparsePairs, factors: Floats, threads: Threads) -> Floats:
    """For each item, the sum over its pairs of the value times that user's float32 `factors`."""
    sums = np.zeros((pairs.shape[1], factors.shape[1]), np.float32)

    def task(_: None, items: Positions) -> None:
        _gather(items[0], items[-1] + 1, pairs.starts, pairs.user, pairs.value, factors, sums)

    work = len(pairs.user) / pairs.shape[1] * factors.shape[1] / 32
    list(threads.map(task, None, threads.split(np.arange(pairs.shape[1]), work)))
    return sums


@kernel
def _transpose(
    starts: Positions,
    user: Positions,
    value: Floats,
    free: Positions,
    new_user: Positions,
    new_value: Floats,
) -> None:
    for j in range(len(starts) - 1):
        for pair in range(starts[j], starts[j + 1]):
            place = free[user[pair]]
            free[user[pair]] = place + 1
            new_user[place], new_value[place] = j, value[pair]


@vector_kernel
def _gather(
    first: int,
    last: int,
    starts: Positions,
    user: Positions,
    value: Floats,
    factors: Floats,
    sums: Floats,
) -> None:
    for j in range(first, last):
        total = sums[j]
        for pair in range(starts[j], starts[j + 1]):
            weight, row = np.float32(value[pair]), factors[user[pair]]
            for k in range(len(total)):
                total[k] += weight * row[k]
