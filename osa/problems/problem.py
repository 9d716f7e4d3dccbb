"""What every problem has, whichever family of methods solves it."""

from dataclasses import fields
from importlib import import_module
from types import ModuleType
from typing import Any, ClassVar, Self

import numpy as np

from osa.data.arrays import Floats
from osa.data.errors import InputError
from osa.data.ids import Ids


class Problem:
    """The base of each problem, which is a frozen dataclass whose `__init__` checks its input.

    `family` names the module that serves the problem in each of `osa.certificate`,
    `osa.backends`, `osa.backends.exact` and `osa.solution`.
    """

    family: ClassVar[str]
    users: Ids
    items: Ids
    lot: Floats

    @property
    def sense(self) -> str:
        """Either "minimize" or "maximize"."""
        raise NotImplementedError

    @property
    def n_pairs(self) -> int:
        """How many pairs have a value."""
        raise NotImplementedError

    def sample(self, rng: np.random.Generator, n_pairs: int) -> Self:
        """A feasible sub-market of about `n_pairs`, with its limits scaled so that some bind."""
        raise NotImplementedError

    def served_by(self, package: str) -> ModuleType:
        """This family's module in `package`, which is only imported once it is needed."""
        return import_module(f"{package}.{self.family}")

    def with_fields(self, **changes: Any) -> Self:
        """A copy with some fields replaced. They are by position, in lots, and not checked."""
        copy = object.__new__(type(self))
        kept = {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]
        copy._set(**kept | changes)
        return copy

    def _set(self, **values: Any) -> None:
        """Give the fields of a frozen problem their values."""
        vars(self).update(values)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self.users):,} users, {len(self.items):,} items)"


def check_problem(given: Any) -> None:
    if not isinstance(given, Problem):
        raise InputError(
            f"problem must be one such as osa.PER or osa.Assignment, not {type(given).__name__}"
        )
