"""The one way in which `osa` compiles a kernel."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from numba.core.caching import FunctionCache
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys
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


def inlined(function: Function) -> Function:
    """A part of bare kernels, copied into each. A call would pass every array as seven words."""
    return register_jitable(error_model="numpy", forceinline=True, _nrt=False)(function)


def bare_vector_kernel(function: Function) -> Function:
    """Compile a `vector_kernel` that allocates nothing."""
    return _compile(function, fastmath=_REORDER, _nrt=False)


def formula(function: Function) -> Function:
    """Let kernels call `function`, which stays plain Python for NumPy and for the GPU."""
    return register_jitable(error_model="numpy", fastmath={"contract"})(function)


def _compile(function: Function, **options: Any) -> Any:
    options |= {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    return _Kernel(function, targetoptions=options)


class _Kernel(CPUDispatcher):
    """What `numba.njit(cache=True)` makes, with a cache that is quicker to open."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        with suppress(RuntimeError):  # Numba found no folder that it may write to.
            self._cache = _Cache(self.py_func)


class _Cache(FunctionCache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Compiled code needs only Numba's runtime.

        The base class first imports all that Numba could compile, SciPy's linear algebra included,
        which is a third of a small solve. A real compilation still does so for itself.
        """
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)
