"""One line on standard error when a kernel is really compiled, so that the wait has a reason."""

import sys
from functools import cache

from numba.core import event


class _Notice(event.Listener):
    """Numba sends its event only after it has failed to find a kernel in its cache."""

    given = False

    def on_start(self, started: event.Event) -> None:
        if not self.given and started.data["dispatcher"].py_func.__module__.startswith("osa."):
            self.given = True
            print("osa is compiling its kernels; later runs start at once.", file=sys.stderr)

    def on_end(self, ended: event.Event) -> None:
        pass


@cache
def announce_compiling() -> None:
    """From now on, say so the first time that this process compiles a kernel."""
    event.register("numba:compile", _Notice())
