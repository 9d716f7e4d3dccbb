"""The one way in which `osa` compiles a kernel."""

from collections.abc import Callable
from typing import Any, TypeVar

from numba import njit
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# These let sums vectorise. The other fast-math flags assume that nothing is infinite.
_REORDER = {"reassoc", "contract", "nsz"}


def kernel(function: Function) -> Function:
    """Compile with strict floating point. The kernel is serial and releases the GIL."""
    return _compile(function)


def vector_kernel(function: Function) -> Function:
    """Compile like `kernel`, but let the compiler reorder arithmetic."""
    return _compile(function, fastmath=_REORDER)


def bare_kernel(function: Function) -> Function:
    """Compile a kernel that allocates nothing. With no reference counts, calls cost nothing."""
    return _compile(function, _nrt=False)


def formula(function: Function) -> Function:
    """Let kernels call `function`, which stays plain Python for NumPy and for the GPU."""
    return register_jitable(error_model="numpy", fastmath={"contract"})(function)


def _compile(function: Function, **options: Any) -> Function:
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:  # Numba found no folder that it may write to.
        return njit(**options)(function)
