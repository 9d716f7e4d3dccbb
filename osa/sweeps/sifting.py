"""Find the best few of a long row of keys, with few of the branches that a heap takes.

A row is read a word of 64 keys at a time, in LLVM's vectors: Numba makes no masks of bits.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from osa.compiler import inlined
from osa.data.arrays import Floats, Positions
from osa.sweeps.bits import WORD, lowest_bit, spread, word_at


@inlined
def level_under(keys: Floats, count: int, least: float, tops: Floats) -> float:
    """A level, no lower than `least`, that `count` of the keys pass and few more do.

    The words are folded into one, `tops`, by their maxima. If so many of those pass, so do keys.
    """
    for lane in range(WORD):
        tops[lane] = -np.inf
    for first in range(0, len(keys), WORD):
        _raise(tops, keys, first)
    low, left = least, above(tops, 0, least)
    while left and _ones(above(tops, 0, low)) > count + 1:
        top = np.float64(tops[lowest_bit(np.int64(left))])
        passing = above(tops, 0, top)
        left &= passing if _ones(passing) >= count else ~passing & (left - np.uint64(1))
        low = top if _ones(passing) >= count else low
    return low


@inlined
def keep_best(keys: Floats, labels: Positions, key: float, label: int) -> None:
    """Put an entry in place of the least of a heap."""
    slot, last = 0, len(keys) - 1
    while 2 * slot < last:
        child = 2 * slot + 1
        child += keys[np.uint64(min(child + 1, last))] < keys[np.uint64(child)]
        if keys[np.uint64(child)] >= key:
            break
        keys[np.uint64(slot)] = keys[np.uint64(child)]
        labels[np.uint64(slot)], slot = labels[np.uint64(child)], child
    keys[np.uint64(slot)], labels[np.uint64(slot)] = key, label


@intrinsic
def above(_: Any, keys: Any, first: Any, level: Any) -> Any:
    """Bit `k` says whether `keys[first + k] > level`, with the level rounded as the keys are."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = builder.load(word_at(context, builder, keys, args[0], args[1]), align=1)
        passing = builder.fcmp_ordered(">", word, spread(builder, args[2]))
        return builder.bitcast(passing, ir.IntType(WORD))

    return types.uint64(keys, types.intp, keys.dtype), generate


@intrinsic
def _raise(_: Any, tops: Any, keys: Any, first: Any) -> Any:
    """`tops[:] = maximum(tops, keys[first : first + WORD])`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        target = word_at(context, builder, tops, args[0], args[2].type(0))
        old = builder.load(target, align=1)
        new = builder.load(word_at(context, builder, keys, args[1], args[2]), align=1)
        builder.store(builder.select(builder.fcmp_ordered(">", new, old), new, old), target, 1)

    return types.void(tops, keys, types.intp), generate


@intrinsic
def _ones(_: Any, bits: Any) -> Any:
    return types.intp(bits), lambda _, builder, __, args: builder.ctpop(*args)
