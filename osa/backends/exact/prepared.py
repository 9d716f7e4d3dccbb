"""What a family of problems hands to the chain of solvers."""

from collections.abc import Callable
from typing import NamedTuple

from formulations.program import Program
from osa.certificate.record import Prices
from osa.data.errors import InputError
from osa.sweeps.allocation import Allocation


class Prepared(NamedTuple):
    """A normalised model, or None if nothing is left to decide.

    Once a solver has run, `read` gives its allocation, trimmed to the limits, and its prices.
    `rest` then gives a further model whose answer refines that one, if there is any.
    """

    program: Program | None
    read: Callable[[], tuple[Allocation, Prices]]
    rest: Callable[[], "Prepared | None"] = lambda: None


def check_size(n_pairs: int, most: int) -> None:
    """Refuse a model that cvxpy would take too long to build."""
    if n_pairs > most:
        raise InputError(
            f"this problem has {n_pairs:,} pairs, and its cvxpy model takes at most {most:,}; "
            "use backend='gradient', which osa.crosscheck checks on sub-markets"
        )
