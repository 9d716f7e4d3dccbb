"""A number for each user-item pair, by position, in one of three layouts.

Every layout is read a block of items at a time, since it is the items that clear.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from osa.compiler import vector_kernel
from osa.data import ordering
from osa.data.arrays import Floats, Mask, Positions


@dataclass(frozen=True, eq=False)
class DensePairs:
    """Every pair, stored as a C-ordered `(items, users)` array."""

    by_item: Floats

    @property
    def shape(self) -> tuple[int, int]:
        """`(users, items)`."""
        return self.by_item.shape[1], self.by_item.shape[0]

    @property
    def size(self) -> int:
        """How many pairs have a value."""
        return self.by_item.size

    def at(self, user: Positions, item: Positions) -> Floats:
        return self.by_item[item, user]

    def block(self, items: Positions) -> Floats:
        """A new `(items, users)` array."""
        return self.by_item[items]

    def rows(self, users: Positions) -> Floats:
        """A new `(users, items)` array."""
        return np.ascontiguousarray(self.by_item[:, users].T)

    def take(self, users: Positions, items: Positions) -> "DensePairs":
        return DensePairs(self.by_item[np.ix_(items, users)])


@dataclass(frozen=True, eq=False)
class FactorPairs:
    """Every pair, as the product `user_factors @ item_factors.T`, which is never formed."""

    user_factors: Floats
    item_factors: Floats

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.user_factors), len(self.item_factors)

    @property
    def size(self) -> int:
        return len(self.user_factors) * len(self.item_factors)

    def at(self, user: Positions, item: Positions) -> Floats:
        values = np.empty(len(user))
        user, item = ordering.plain(user), ordering.plain(item)
        _fill_products(self.user_factors, self.item_factors, user, item, values)
        return values

    def block(self, items: Positions) -> Floats:
        return self.item_factors[items] @ self.user_factors.T

    def rows(self, users: Positions) -> Floats:
        return self.user_factors[users] @ self.item_factors.T

    def take(self, users: Positions, items: Positions) -> "FactorPairs":
        return FactorPairs(self.user_factors[users], self.item_factors[items])


@vector_kernel
def _fill_products(
    user_factors: Floats, item_factors: Floats, user: Positions, item: Positions, values: Floats
) -> None:
    for k in range(len(values)):
        i, j, total = user[k], item[k], 0.0
        for column in range(user_factors.shape[1]):
            total += user_factors[i, column] * item_factors[j, column]
        values[k] = total


@dataclass(frozen=True, eq=False)
class SparsePairs:
    """Stored pairs only, each once, sorted by item and then by user.

    Item `j` owns `starts[j]:starts[j + 1]` (int64) of `user` (int32) and `value` (float64).
    """

    starts: Positions
    user: Positions
    value: Floats
    n_users: int

    @classmethod
    def from_columns(
        cls, user: Positions, item: Positions, value: Floats, shape: tuple[int, int]
    ) -> "SparsePairs":
        """From pairs in any order, none of them repeated."""
        return cls(*ordering.sort(user, item, value, shape), shape[0])

    @classmethod
    def from_repeats(
        cls, user: Positions, item: Positions, shape: tuple[int, int]
    ) -> "SparsePairs":
        """The distinct pairs among these, each with the value 0."""
        pairs = cls.from_columns(user, item, np.zeros(len(user)), shape)
        return pairs.where(~pairs.repeats())

    @classmethod
    def from_counts(
        cls, counts: Positions, user: Positions, value: Floats, n_users: int
    ) -> "SparsePairs":
        """From sorted pairs, and the number that each item has."""
        starts = np.zeros(len(counts) + 1, np.int64)
        np.cumsum(counts, out=starts[1:])
        return cls(starts, np.asarray(user, np.int32), np.asarray(value, np.float64), n_users)

    @classmethod
    def empty(cls, shape: tuple[int, int]) -> "SparsePairs":
        return cls(np.zeros(shape[1] + 1, np.int64), np.zeros(0, np.int32), np.zeros(0), shape[0])

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_users, len(self.starts) - 1

    @property
    def size(self) -> int:
        return len(self.user)

    @cached_property
    def item(self) -> Positions:
        """The item of each stored pair."""
        return ordering.owners(self.starts)

    def find(self, user: Positions, item: Positions) -> tuple[Positions, Mask]:
        """Where each pair is stored, and whether it is."""
        place, stored = ordering.search(self.starts, self.user, user, item)
        return np.minimum(place, max(self.size - 1, 0), out=place), stored

    def at(self, user: Positions, item: Positions, absent: float | Floats = 0.0) -> Floats:
        if not self.size:
            return np.full(len(user), absent, np.float64)
        place, stored = self.find(user, item)
        values = self.value[place]
        np.copyto(values, absent, where=~stored)
        return values

    def repeats(self) -> Mask:
        """Which pairs are the same as the one before, as none may be once they are checked."""
        same = np.zeros(self.size + 1, bool)
        same[1:-1] = self.user[1:] == self.user[:-1]
        same[self.starts] = False
        return same[:-1]

    def block(self, items: Positions, absent: float | Floats = 0.0) -> Floats:
        part = self.of_items(items)
        values = np.full((len(items), self.n_users), absent, np.float64)
        values[part.item, part.user] = part.value
        return values

    def of_items(self, items: Positions) -> "SparsePairs":
        """The pairs of `items`, which are numbered anew."""
        counts = self.starts[items + 1] - self.starts[items]
        place = np.repeat(self.starts[items + 1] - np.cumsum(counts), counts)
        place += np.arange(len(place))
        return self.from_counts(counts, self.user[place], self.value[place], self.n_users)

    def take(self, users: Positions, items: Positions) -> "SparsePairs":
        renumbered = np.full(self.n_users, -1, np.int32)
        renumbered[users] = np.arange(len(users))
        part = self.of_items(items)
        user = renumbered[part.user]
        kept = user >= 0
        shape = len(users), len(items)
        return self.from_columns(user[kept], part.item[kept], part.value[kept], shape)

    def where(self, kept: Mask) -> "SparsePairs":
        """Only the stored pairs that `kept` marks."""
        return SparsePairs(*ordering.thin(self.starts, self.user, self.value, kept), self.n_users)

    def updated(self, other: "SparsePairs") -> "SparsePairs":
        """The pairs of both, with the value in `other` of a pair that is in both."""
        if not self.size:
            return other
        rest = self.where(~other.find(self.user, self.item)[1])
        place = ordering.search(rest.starts, rest.user, other.user, other.item)[0]
        user = np.insert(rest.user, place, other.user)
        value = np.insert(rest.value, place, other.value)
        return SparsePairs(rest.starts + other.starts, user, value, self.n_users)

    def transposed(self) -> "SparsePairs":
        """With the two sides swapped, so that `of_items` reads the pairs of users."""
        return self.from_columns(self.item, self.user, self.value, self.shape[::-1])

    def user_totals(self) -> Floats:
        return np.bincount(self.user, self.value, self.n_users).astype(np.float64, copy=False)

    def item_totals(self) -> Floats:
        return np.bincount(self.item, self.value, self.shape[1]).astype(np.float64, copy=False)

    def with_values(self, value: Floats) -> "SparsePairs":
        return SparsePairs(self.starts, self.user, value, self.n_users)


PairValues = DensePairs | FactorPairs | SparsePairs


def listed(values: PairValues) -> SparsePairs:
    """Every pair that has a value, one by one."""
    if isinstance(values, SparsePairs):
        return values
    m, n = values.shape
    user = np.tile(np.arange(m, dtype=np.int32), n)
    return SparsePairs.from_counts(np.full(n, m), user, values.block(np.arange(n)).ravel(), m)


@dataclass(frozen=True, eq=False)
class PairCapacity:
    """The most that each pair may take: a default for each item, and exceptions to it.

    An excluded pair is an exception of 0.
    """

    default: Floats
    exceptions: SparsePairs

    def at(self, user: Positions, item: Positions) -> Floats:
        return self.exceptions.at(user, item, self.default[item])

    def block(self, items: Positions) -> Floats:
        return self.exceptions.block(items, self.default[items, None])

    def take(self, users: Positions, items: Positions) -> "PairCapacity":
        return PairCapacity(self.default[items], self.exceptions.take(users, items))
