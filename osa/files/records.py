"""Rows of ids and numbers, from columns that are found by their roles."""

from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

import pandas as pd

from osa.files.names import Role, is_remark
from osa.files.numbers import are_numbers, mostly_words
from osa.files.reading import opened
from osa.files.table import Account, Dialect, Source, Table


def select_keyed(source: Source, ids: dict[str, int], others: Sequence[int]) -> Table:
    """The chosen columns, without the rows that lack an id."""
    table = source.select([*ids.values(), *others])
    for word, at in ids.items():
        known = table.columns[at].has_id(source.dialect.missing)
        source.account.drop(f"no {word}", len(known) - known.sum())
        table = table.where(known)
    return table


def read_rows(
    source: Source, ids: dict[str, int], numbers: dict[str, int]
) -> tuple[pd.DataFrame, Table]:
    """A column for each word, with NaN where a number is missing, and the cells behind it."""
    source.account.columns |= {word: source.names[at] for word, at in (ids | numbers).items()}
    table = select_keyed(source, ids, [*numbers.values()])
    frame = table.frame(ids, numbers)
    table.refuse_nan([at for word, at in numbers.items() if frame[word].hasnans])
    return frame, table


def read_records(source: Source, ids: dict[str, int], numbers: dict[str, int]) -> pd.DataFrame:
    """A column for each word, with a row for each id or pair of ids that has all its numbers."""
    frame, table = read_rows(source, ids, numbers)
    for word in numbers:
        known = frame[word].notna()
        source.account.drop(f"no {word}", len(known) - known.sum())
        frame = frame[known]
    if len(ids) == 1:  # a repeated pair is left to the problem, which sorts the pairs anyway
        refuse_repeats(frame[next(iter(ids))], table)
    return frame


def refuse_repeats(ids: pd.Series, table: Table) -> None:
    if len(repeats := ids[ids.duplicated()]):
        first, second = map(table.row_number, ids.index[ids == repeats.iloc[0]][:2])
        raise table.source.error(
            f"has {ids.name} {repeats.iloc[0]!r} in rows {first} and {second}; "
            "keep one of them, or add them up"
        )


def place_roles(
    source: Source, roles: Sequence[Role], given: Sequence[str | None] = ()
) -> tuple[Source, list[int]]:
    """A column for each role: by name, or else by order if no other columns are left.

    The source comes back without its header if that was a row of data, as its numbers show.
    """
    found: list[int | None] = []
    for role, name in zip_longest(roles, given):
        found.append(source.find(role, name, [at for at in found if at is not None]))
    taken = [at for at in found if at is not None]
    if None not in found:
        return source, taken
    named = [at for at, name in enumerate(source.names) if name and not is_remark(name)]
    spare = [at for at in named if at not in taken]
    if len(spare) != found.count(None):
        source.require(roles[found.index(None)], taken=taken)
    source = source.in_memory()
    if source.first_row > 1 and are_numbers([source.names[named[-1]]]).any():
        source = source.without_header()
    # Ids come before the number, unless the file has words in its last column.
    if found[-1] is None and len(spare) > 1:
        numeric = [at for at in spare if not mostly_words(*source.fetch([at]))]
        spare.sort(key=lambda at: [at] == numeric)
    return source, [spare.pop(0) if at is None else at for at in found]


def read_vector(path: Path, dialect: Dialect, key: Role, value: Role) -> tuple[pd.Series, Account]:
    """A number for each id."""
    with opened(path, dialect, (key, value)) as source:
        source, (ids, numbers) = place_roles(source, (key, value))
        frame = read_by_id(source, {key.word: ids}, {value.word: numbers})
    return frame[value.word], source.account


def read_by_id(source: Source, key: dict[str, int], numbers: dict[str, int]) -> pd.DataFrame:
    """The records of a file that has one row for each id, indexed by that id."""
    frame, (word,) = read_records(source, key, numbers), key
    if frame.empty:
        raise source.error(f"has no row with {' and '.join([word, *numbers])}")
    return frame.drop(columns=word).set_index(labels(frame[word].array))


def labels(ids: pd.Categorical) -> pd.Index:
    return ids.categories[ids.codes]
