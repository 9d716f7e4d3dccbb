"""A saved solution or model, back from its file."""

import os
from importlib import import_module
from typing import Any

from osa.data import archive

# All that a file can ask to have built. Each is plain data, and is filled in field by field.
_RECORDS = {
    "data.ids": ["Ids"],
    "data.folding": ["FoldIn"],
    "data.pairs": ["DensePairs", "FactorPairs", "PairCapacity", "SparsePairs"],
    "economics.welfare": ["AlphaFair", "MaxMin", "Relative", "Shortfall", "Utilitarian"],
    "problems.assignment": ["Assignment"],
    "problems.freelancing": ["Freelancing"],
    "problems.lending": ["Lending"],
    "problems.market": ["Limits", "Market", "RatedPairs"],
    "problems.per": ["PER"],
    "problems.pip": ["PIP"],
    "problems.shop": ["Shop"],
    "problems.tsm": ["PoissonShop", "TSM"],
    "sweeps.allocation": ["Explicit"],
    "sweeps.poisson_priced": ["PoissonPriced"],
    "sweeps.priced": ["Priced"],
    "certificate.record": ["Certificate", "Prices"],
    "backends.answer": ["Answer"],
    "backends.penalty.trial": ["Trial"],
    "solution.saving": ["UnsavedWelfare"],
}
_HOME = {name: module for module, names in _RECORDS.items() for name in names}
_KINDS = {"solution": ("solution.solution", "Solution"), "model": ("learning.model", "Model")}


def load(path: str | os.PathLike[str]) -> Any:
    """The solution or model that `save` wrote to `path`.

    Raises:
        InputError: The file is missing, cut off, altered, or from a newer version of `osa`.
    """
    return archive.read(
        path,
        classes=lambda name: _class(_HOME[name], name),
        restore=lambda kind, contents: _class(*_KINDS[kind]).restore(contents),
    )


def _class(module: str, name: str) -> Any:
    return getattr(import_module(f"osa.{module}"), name)
