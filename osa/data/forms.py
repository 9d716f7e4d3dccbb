"""The forms in which a user gives a number for each user-item pair.

A form only says how its fields are to be read. The problem that takes it checks and copies them.
"""

from dataclasses import dataclass, field
from typing import Any

from osa.data.folding import FoldIn


@dataclass(frozen=True, eq=False)
class Factors:
    """`users @ items.T`, which is never formed. Each is an array, or a DataFrame indexed by id."""

    users: Any
    items: Any


@dataclass(frozen=True, eq=False)
class Pairs:
    """Three columns of equal length, with any ids."""

    users: Any
    items: Any
    values: Any


@dataclass(frozen=True, eq=False)
class Matrix:
    """A DataFrame with users as its index and items as its columns."""

    frame: Any


@dataclass(frozen=True, eq=False)
class LogUtility:
    """The utility `a ln(1 + Q / lot)`, for pair data `a` and the usual `lot` of each item.

    `osa.fit` adds `fold_in`, with which a solution can serve a new user.
    """

    coefficients: Any
    lot: Any = 1
    fold_in: FoldIn | None = field(default=None, kw_only=True, repr=False)
