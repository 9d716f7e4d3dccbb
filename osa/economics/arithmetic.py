"""The operations, beyond `+ - * /`, that a formula for one pair may use.

Such a formula is written once. It runs on NumPy arrays as it stands, and the sweeps compile it
for the CPU and for the GPU by giving these names a meaning there.
"""

from typing import Any

import numpy as np

Real = Any
"""A number in a kernel, or an array of them outside one."""

# In single precision, so that they never widen the number that they meet.
ZERO, ONE = np.float32(0), np.float32(1)


def at_least(x: Real, low: Real) -> Real:
    """`max(x, low)`, and `low` if `x` is NaN."""
    return np.fmax(x, low)


def at_most(x: Real, high: Real) -> Real:
    """`min(x, high)`, and `high` if `x` is NaN."""
    return np.fmin(x, high)


def log1p(x: Real) -> Real:
    """`ln(1 + x)`. Kernels need a finite `x >= 0`."""
    return np.log1p(x)
