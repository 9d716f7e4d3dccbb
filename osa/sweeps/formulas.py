"""The formulas for one pair, made callable from the CPU's kernels."""

from collections.abc import Callable
from typing import Any

from numba.extending import overload

from osa.compiler import formula
from osa.economics.arithmetic import at_least, at_most
from osa.economics.logarithmic import bid, link, lots, response, surplus
from osa.sweeps.logarithm import log1p

__all__ = ["at_least", "at_most", "bid", "link", "log1p", "lots", "response", "surplus"]


# Written as a choice, each is one instruction. `fmax` and `fmin` take three.
@overload(at_least, strict=False)
def _at_least(x: Any, low: Any) -> Callable[..., Any]:
    return lambda x, low: x if x > low else low


@overload(at_most, strict=False)
def _at_most(x: Any, high: Any) -> Callable[..., Any]:
    return lambda x, high: x if x < high else high


for _function in (bid, link, lots, response, surplus):
    formula(_function)
