"""A logarithm that the compiler can vectorise. The C library's takes one number at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import overload
from numba.np.numpy_support import as_dtype

from osa.economics.arithmetic import log1p

# For each width: the integer type of its bits, and the terms of the series that it needs.
_WIDTHS: dict[int, tuple[Any, int]] = {64: (np.int64, 10), 32: (np.int32, 4)}


# Reordering would undo the exact subtraction below, so only fused multiply-adds are allowed.
@overload(log1p, jit_options={"error_model": "numpy", "fastmath": {"contract"}}, strict=False)
def _log1p(x: Any) -> Callable[[Any], Any]:
    real = as_dtype(x).type
    integer, terms = _WIDTHS[x.bitwidth]
    fraction_bits = integer(np.finfo(real).nmant)
    exponent_mask, bias = integer(-1) << fraction_bits, integer(np.finfo(real).maxexp - 1)
    one, root_two, ln_two = real(1), real(np.sqrt(2)), real(np.log(2))
    series = tuple(real(2 / (2 * k + 1)) for k in reversed(range(terms)))

    def compiled(x: Any) -> Any:
        # 1 + x = power (1 + s) / (1 - s), with `power` the nearest power of two, so |s| < 0.172.
        bits = integer(real(x * root_two + root_two).view(integer) & exponent_mask)
        power = integer(bits).view(real)
        s = (x - (power - one)) / (x + (power + one))
        square, total = s * s, series[0]
        for k in range(1, terms):
            total = total * square + series[k]
        return real(np.int32((bits >> fraction_bits) - bias)) * ln_two + s * total

    return compiled
