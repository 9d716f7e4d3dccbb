"""The README's plot, drawn from a page of tables so that the two cannot disagree."""

import re
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

_OURS = "osa (s)"


def times(page: str) -> pd.DataFrame:
    """Seconds by pairs, from the first table that has both. A cell with no number is NaN."""
    for table in re.findall(r"(?:^\|.*\n)+", page, re.MULTILINE):
        header, _, *rows = (
            [cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()
        )
        if {"Pairs", _OURS} <= set(header):
            cells = pd.DataFrame(rows, columns=header).replace(",", "", regex=True)
            numbers = cells.apply(pd.to_numeric, errors="coerce")
            return numbers.set_index("Pairs").filter(like=" (s)")
    raise ValueError(f"no table has the columns 'Pairs' and {_OURS!r}")


def draw(page: str, path: Path) -> None:
    figure = Figure(figsize=(7, 3.6), layout="constrained")
    axes = figure.subplots()
    for name, column in times(page).dropna(axis=1, how="all").items():
        style = {"color": "black", "linewidth": 2.5} if name == _OURS else {}
        axes.loglog(column.dropna(), marker="o", label=name.removesuffix(" (s)"), **style)
    axes.set(xlabel="User-item pairs", ylabel="Seconds", title="Time to solve a generated shop")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(path, dpi=130)
