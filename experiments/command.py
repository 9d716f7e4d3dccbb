"""What the experiments share: the command line, and how tables and curves are written."""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from benchmarks.harness import print_table


class Result(NamedTuple):
    """A table. With `curves`, its columns `x`, `line` and those in `curves` are also drawn."""

    name: str
    title: str
    table: pd.DataFrame
    x: str = ""
    line: str = ""
    curves: tuple[str, ...] = ()
    printed: tuple[int, ...] = ()
    """The values of `x` to print, where the whole table is too long to read."""


def main(
    description: str | None, columns: list[str], run: Callable[[pd.DataFrame], Iterator[Result]]
) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help=f"a Parquet or CSV file with {', '.join(columns)}")
    parser.add_argument("--out", type=Path, help="a folder for each table as CSV, and its curves")
    arguments = parser.parse_args()
    started = perf_counter()
    try:
        read = pd.read_parquet if arguments.data.suffix == ".parquet" else pd.read_csv
        data = read(arguments.data)[columns]
        if arguments.out:
            arguments.out.mkdir(parents=True, exist_ok=True)
    except (OSError, KeyError, ValueError) as error:
        parser.error(str(error))
    print(description)
    for result in run(data):
        table = result.table
        shown = table[table[result.x].isin(result.printed)] if result.printed else table
        shown = shown.astype(object).fillna("")
        print_table(result.title, list(table.columns), shown.itertuples(index=False))
        if arguments.out:
            table.to_csv(arguments.out / f"{result.name}.csv", index=False)
            if result.curves:
                draw(result).savefig(arguments.out / f"{result.name}.png")
    print(f"\nThe experiment took {perf_counter() - started:.0f} s.")


def draw(result: Result) -> Figure:
    figure = Figure((5 * len(result.curves) + 2, 4), layout="constrained")
    for place, column in enumerate(result.curves, 1):
        axes = figure.add_subplot(1, len(result.curves), place, xlabel=result.x, ylabel=column)
        for number, (name, rows) in enumerate(result.table.groupby(result.line, sort=False)):
            style = ("o-", "s--", "^:")[number % 3]
            axes.plot(rows[result.x], rows[column], style, markersize=3, label=name)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")
    figure.suptitle(result.title)
    return figure
