"""Allocations, read a block at a time: what is certified is what the user gets."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from osa.data.arrays import Floats, Positions
from osa.data.pairs import SparsePairs


class Block(NamedTuple):
    """Pairs that get something, sorted by item and then by user. Quantities are in lots."""

    user: Positions
    item: Positions
    quantity: Floats


class Allocation(Protocol):
    def blocks(self) -> Iterator[Block]:
        """Every pair with a quantity, once, in pieces of bounded size."""

    def at(self, user: Positions, item: Positions) -> Floats:
        """The quantities of the given pairs."""


@dataclass(frozen=True, eq=False)
class Explicit:
    """An allocation that stores each quantity."""

    quantities: SparsePairs

    def blocks(self) -> Iterator[Block]:
        pairs = self.quantities
        given = pairs.value != 0
        yield Block(pairs.user[given], pairs.item[given], pairs.value[given])

    def at(self, user: Positions, item: Positions) -> Floats:
        return self.quantities.at(user, item)
