"""The items of a lending or freelancing market."""

from pathlib import Path

import pandas as pd

from osa.files.column import matching
from osa.files.names import EMPLOYER_RATING, JOB, LISTING, MAX_RATE, RATE, SALARY, SIZE, Role
from osa.files.reading import opened
from osa.files.records import read_by_id
from osa.files.table import Account, Dialect, Source


def read_listings(path: Path, dialect: Dialect) -> tuple[pd.DataFrame, Account]:
    """By listing: `size`, `max_rate`, and the clearing `rate` if the file has both rates."""
    with opened(path, dialect, (LISTING, SIZE, MAX_RATE, RATE)) as source:
        source = source.in_memory()
        highest, other = source.find(MAX_RATE), source.find(RATE)
        if highest is None and other is not None:
            rates = {"max_rate": other}
        else:
            rates = {"max_rate": source.require(MAX_RATE)}
            rates |= {} if other is None else {"rate": other}
        listings = _items(source, LISTING, {"size": source.require(SIZE)} | rates)
        for word, at in rates.items():
            listings[word] /= _rate_unit(source, at, listings[word])
    return listings, source.account


def read_jobs(path: Path, dialect: Dialect) -> tuple[pd.DataFrame, Account]:
    """By job: `employer_rating` and `salary`."""
    with opened(path, dialect, (JOB, EMPLOYER_RATING, SALARY)) as source:
        numbers = {role.word: source.require(role) for role in (EMPLOYER_RATING, SALARY)}
        return _items(source, JOB, numbers), source.account


def _items(source: Source, key: Role, numbers: dict[str, int]) -> pd.DataFrame:
    ids = {key.word: source.require(key.without_flag())}
    return read_by_id(source, ids, numbers)


def _rate_unit(source: Source, at: int, rates: pd.Series) -> int:
    """100 for bare percentages under a heading that says so. A rate of 12 alone is refused."""
    (column,) = source.fetch([at])
    if not (rates > 1).any() or (not column.is_numeric and matching(column.text, ".*\\d.*%").any()):
        return 1
    if "%" not in column.name:
        raise source.error(
            f"has a rate of {rates.max():g} for listing {rates.idxmax()!r}; write rates as 0.12 or "
            f"12%, or head the column '{column.name} (%)'"
        )
    source.account.notes.append(f"{column.name!r} is read as percentages")
    return 100
