"""From positions and lots to the user's ids and units."""

from functools import cache

import numpy as np
import pandas as pd

from osa.compiler import kernel
from osa.data.arrays import Floats, Positions
from osa.problems.problem import Problem

_ROUNDING = 1e-14


def pair_table(problem: Problem, item: Positions, lots: Floats, **first: object) -> pd.DataFrame:
    """The columns in `first`, and then `item` and `quantity`. `lots` is used up."""
    item = item.astype(np.intp, copy=False)
    units = _in_units(lots, item, problem.lot)
    columns = first | {"item": problem.items.index.take(item), "quantity": units}
    # Indexing the names anew each time would take pandas longer than one user's list does.
    table = pd.DataFrame(dict(enumerate(columns.values())), copy=False)
    table.columns = _header(*columns).view()
    return table


def snapped(units: Floats) -> Floats:
    """Whole numbers made whole again after their trip through lots."""
    return _in_units(np.array(units, float), np.zeros(len(units), np.intp), np.ones(1))


@cache
def _header(*names: str) -> pd.Index:
    return pd.Index(names)


@kernel
def _in_units(lots: Floats, item: Positions, lot: Floats) -> Floats:
    for k in range(len(lots)):
        units = lots[k] * lot[item[k]]
        whole = np.rint(units)
        lots[k] = whole if abs(units - whole) <= _ROUNDING * whole else units
    return lots
