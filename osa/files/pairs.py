"""A number for each user-item pair, from a long table or from a matrix."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from osa.data.forms import Matrix, Pairs
from osa.files.column import Column, matching
from osa.files.layout import TOTAL
from osa.files.names import AGENT, QUANTITY, TASK, Role, is_remark, plain
from osa.files.numbers import are_numbers, mostly_words
from osa.files.reading import opened
from osa.files.records import (
    labels,
    place_roles,
    read_records,
    read_rows,
    refuse_repeats,
    select_keyed,
)
from osa.files.table import Account, Dialect, Source

_LIMITS = ("supply", "demand", "capacity")


@dataclass(frozen=True, eq=False)
class PairFile:
    """`barred` marks the pairs whose cell is empty, where `values` has 0."""

    values: Pairs | Matrix
    barred: pd.DataFrame | Matrix | None
    users: pd.Index
    items: pd.Index
    account: Account


def read_pairs(
    path: Path,
    dialect: Dialect,
    roles: Sequence[Role],
    given: Sequence[str | None] = (),
    matrix: bool = False,
) -> PairFile:
    """`roles` and `given` are for the user, the item and the value, in that order."""
    user, item, value = roles
    with opened(path, dialect, roles) as source:
        headings = [name for name in source.names if name][1:]
        is_long = any(given) or item.candidates(headings) or value.candidates(source.names)
        if matrix or not is_long:
            source = source.in_memory()
            if places := _matrix_columns(source, roles, matrix):
                return _from_matrix(source, user, places[0], places[1:])
        source, places = place_roles(source, roles, given)
        ids = {user.word: places[0], item.word: places[1]}
        frame, _ = read_rows(source, ids, {value.word: places[2]})
    users, items, values = (frame[role.word] for role in roles)
    # A pair with no value is barred, not forgotten: its user and item keep their minimums.
    empty, barred = values.isna(), None
    if empty.any():
        source.account.drop(f"no {value.word}", empty.sum())
        barred = pd.DataFrame({"user": users[empty], "item": items[empty]})
    if empty.all():
        raise source.error(f"has no row with a {user.word}, {item.word} and {value.word}")
    pairs = Pairs(users, items, values.fillna(0))
    return PairFile(pairs, barred, labels(users.unique()), labels(items.unique()), source.account)


def read_allocation(path: Path, dialect: Dialect) -> tuple[pd.DataFrame, Account]:
    """`user, item, quantity`. Without a quantity, each row is one unit."""
    roles = [role.without_flag() for role in (AGENT, TASK, QUANTITY)]
    with opened(path, dialect, roles) as source:
        if sum(map(bool, source.names)) == 2:
            roles.pop()
            source.account.notes.append("no quantity column, so each row counts as one unit")
        source, found = place_roles(source, roles)
        places = {role.word: at for role, at in zip(roles, found, strict=True)}
        ids = {word: places.pop(word) for word in ("user", "item")}
        frame = read_records(source, ids, places)
    return (frame if places else frame.assign(quantity=1.0)), source.account


def _matrix_columns(source: Source, roles: Sequence[Role], certain: bool) -> list[int] | None:
    """The column of labels and then the others, if the labels differ and the rest are numbers."""
    trial = replace(source, account=Account(source.account.file)).select(range(len(source.names)))
    columns = {at: c for at, c in trial.columns.items() if c.name or not c.blank.all()}
    columns = {at: c for at, c in columns.items() if not is_remark(c.name)}
    worded = [at for at, c in columns.items() if mostly_words(c)]
    if not columns:
        return None
    label = (worded or [*columns])[0]
    places = [label, *(at for at in columns if at != label)]
    if certain:
        return places
    ids = columns[label].ids()
    if len(worded) > 1 or len(places) < 2 or ids[ids.notna()].duplicated().any():
        return None
    # With no name for the labels, the first row or the first column might be values too.
    user, item, value = roles
    corner = source.names[label]
    headerless = len(places) == 3 and are_numbers([source.names[at] for at in places[1:]]).all()
    if not corner or user.candidates([corner]) or (worded and not headerless):
        return places
    raise source.error(
        f"could be a matrix or a list of pairs; pass --matrix if its first column holds the "
        f"{user.word}s and its header the {item.word}s, or else head its columns "
        f"{user.word}, {item.word} and {value.word}"
    )


def _from_matrix(source: Source, user: Role, label: int, places: list[int]) -> PairFile:
    notes, headings = source.account.notes, [source.names[at] for at in places]
    if not headings or not all(headings):
        raise source.error("needs a name above every column of the matrix")
    items = labels(Column.from_arrow("", pa.chunked_array([headings])).ids())
    if len(places) > 1 and matching(pa.array(headings[-1:]), TOTAL).any():
        notes.append(f"the last column, {headings[-1]!r}, is left out as a total")
        places, items = places[:-1], items[:-1]
    table = select_keyed(source, {user.word: label}, places)
    if not len(table):
        raise source.error("has no rows below its header")
    users = table.ids(label)
    refuse_repeats(pd.Series(users, name=user.word), table)
    frame = pd.DataFrame(np.array(table.numbers(places)).T, labels(users), items)
    _refuse_margins(source, frame)
    empty = frame.isna()
    notes.append(f"read as a matrix with {len(frame):,} {user.word}s as its rows")
    if count := empty.to_numpy().sum():
        table.refuse_nan([places[k] for k in np.flatnonzero(empty.any())])
        notes.append(f"its {count:,} empty cells are pairs that are not allowed")
    barred = Matrix(empty) if count else None
    return PairFile(Matrix(frame.fillna(0)), barred, frame.index, items, source.account)


def _refuse_margins(source: Source, frame: pd.DataFrame) -> None:
    """A transport tableau has its limits in its margins, where they would pass for values."""
    for line, label in ("column", frame.columns[-1]), ("row", frame.index[-1]):
        if plain(label) in _LIMITS:
            raise source.error(
                f"ends in a {line} {label!r}, which looks like limits, not values; move it to a "
                "file of id and number for a capacity or minimum, or rename it if it holds values"
            )
