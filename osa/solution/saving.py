"""What a saved solution holds in place of code."""

from dataclasses import dataclass
from typing import Any, NoReturn

from osa.data.errors import InputError
from osa.economics.welfare import Welfare
from osa.problems.problem import Problem


@dataclass(frozen=True)
class UnsavedWelfare(Welfare):
    """Stands for a user's own welfare function, since a file never holds or names code to run."""

    name: str
    sense: str  # type: ignore[misc]

    def _refuse(self, *arguments: Any, **named: Any) -> NoReturn:
        raise InputError(
            f"the welfare function {self.name} was not saved with this problem; build the problem "
            "again to solve or verify it"
        )

    value = marginal = expression = _refuse


def storable(problem: Problem) -> Problem:
    """The problem, without any welfare function that is not `osa`'s own."""
    welfare = getattr(problem, "welfare", None)
    if welfare is None or type(welfare).__module__ in (Welfare.__module__, __name__):
        return problem
    return problem.with_fields(welfare=UnsavedWelfare(type(welfare).__name__, welfare.sense))
