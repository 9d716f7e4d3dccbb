"""Allocate scarce things, with a certified gap on every answer."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Each name is imported on first use, so that `import osa` loads neither Numba nor cvxpy.
_PUBLIC = {
    "data.errors": ["Error", "InfeasibleError", "InputError", "SolverError"],
    "data.forms": ["Factors", "LogUtility", "Matrix", "Pairs"],
    "economics.welfare": ["AlphaFair", "Welfare"],
    "problems.per": ["PER"],
    "problems.pip": ["PIP"],
    "problems.replication": ["replicate"],
    "problems.tsm": ["TSM"],
    "problems.assignment": ["Assignment"],
    "problems.lending": ["Lending"],
    "problems.freelancing": ["Freelancing"],
    "backends.penalty": ["Penalty"],
    "backends.exact": ["formulate"],
    "solution.solution": ["Solution"],
    "solving": ["solve"],
    "analysis.verification": ["verify"],
    "analysis.crosschecking": ["crosscheck"],
    "analysis.comparison": ["compare"],
    "analysis.reservation": ["reserve"],
    "analysis.rounding": ["round_units"],
    "learning.fitting": ["fit"],
    "evaluation.evaluating": ["evaluate"],
    "files.reading": ["read_table"],
    "files.loading": ["load"],
    "report.figures": ["plot"],
}
_HOME = {name: module for module, names in _PUBLIC.items() for name in names}
__all__ = sorted(_HOME)


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(f"module 'osa' has no attribute {name!r}")
    return getattr(import_module(f"osa.{_HOME[name]}"), name)


def __dir__() -> list[str]:
    return __all__
