"""A number for each user-item pair, by position, in one of three layouts.

Every layout is read a block of items at a time, since it is the items that clear.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from osa.data.arrays import Floats, Mask, Positions

_PAIRS_PER_GATHER = 1 << 12  # the gathered factors stay in cache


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
        for start in range(0, len(user), _PAIRS_PER_GATHER):
            part = slice(start, start + _PAIRS_PER_GATHER)
            values[part] = np.vecdot(self.user_factors[user[part]], self.item_factors[item[part]])
        return values

    def block(self, items: Positions) -> Floats:
        return self.item_factors[items] @ self.user_factors.T

    def rows(self, users: Positions) -> Floats:
        return self.user_factors[users] @ self.item_factors.T

    def take(self, users: Positions, items: Positions) -> "FactorPairs":
        return FactorPairs(self.user_factors[users], self.item_factors[items])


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
        keys = item.astype(np.int64)
        keys *= shape[0]
        keys += user
        starts, order = _sort(keys, shape)
        user, value = user.astype(np.int32, copy=False), value.astype(np.float64, copy=False)
        return cls(starts, user.take(order), value.take(order), shape[0])

    @classmethod
    def from_repeats(
        cls, user: Positions, item: Positions, shape: tuple[int, int]
    ) -> "SparsePairs":
        """The distinct pairs among these, each with the value 0."""
        pairs = cls.from_columns(user, item, np.zeros(len(user)), shape)
        return pairs.where(np.diff(pairs._keys, prepend=-1) != 0)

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
        return np.repeat(np.arange(self.shape[1], dtype=np.int32), np.diff(self.starts))

    def find(self, user: Positions, item: Positions) -> tuple[Positions, Mask]:
        """Where each pair is stored, and whether it is."""
        if not len(self.user):
            return np.zeros(len(user), np.int64), np.zeros(len(user), bool)
        wanted = item.astype(np.int64) * self.n_users + user
        place = np.searchsorted(self._keys, wanted).clip(max=len(self.user) - 1)
        return place, self._keys[place] == wanted

    def at(self, user: Positions, item: Positions, absent: float | Floats = 0.0) -> Floats:
        place, stored = self.find(user, item)
        values = np.full(len(user), absent, np.float64)
        values[stored] = self.value[place[stored]]
        return values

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
        renumbered = np.full(self.n_users, -1)
        renumbered[users] = np.arange(len(users))
        part = self.of_items(items)
        user = renumbered[part.user]
        kept = user >= 0
        shape = len(users), len(items)
        return self.from_columns(user[kept], part.item[kept], part.value[kept], shape)

    def where(self, kept: Mask) -> "SparsePairs":
        """Only the stored pairs that `kept` marks."""
        counts = np.bincount(self.item[kept], minlength=self.shape[1])
        return self.from_counts(counts, self.user[kept], self.value[kept], self.n_users)

    def updated(self, other: "SparsePairs") -> "SparsePairs":
        """The pairs of both, with the value in `other` of a pair that is in both."""
        if not self.size:
            return other
        kept = ~other.find(self.user, self.item)[1]
        return self.from_columns(
            np.concatenate([self.user[kept], other.user]),
            np.concatenate([self.item[kept], other.item]),
            np.concatenate([self.value[kept], other.value]),
            self.shape,
        )

    def transposed(self) -> "SparsePairs":
        """With the two sides swapped, so that `of_items` reads the pairs of users."""
        return self.from_columns(self.item, self.user, self.value, self.shape[::-1])

    def user_totals(self) -> Floats:
        return np.bincount(self.user, self.value, self.n_users).astype(np.float64, copy=False)

    def item_totals(self) -> Floats:
        return np.bincount(self.item, self.value, self.shape[1]).astype(np.float64, copy=False)

    def with_values(self, value: Floats) -> "SparsePairs":
        return SparsePairs(self.starts, self.user, value, self.n_users)

    @cached_property
    def _keys(self) -> Positions:
        return self.item.astype(np.int64) * self.n_users + self.user


def _sort(keys: Positions, shape: tuple[int, int]) -> tuple[Positions, Positions]:
    """Where each item starts among the sorted keys, and the order. `keys` is used up."""
    firsts = np.arange(shape[1] + 1) * shape[0]
    shift = len(keys).bit_length()
    if (int(shape[0]) * int(shape[1])).bit_length() + shift > 63:
        order = np.argsort(keys)
        return np.searchsorted(keys[order], firsts), order
    # Sorting keys that carry their row in the low bits is several times faster than argsort.
    keys <<= shift
    keys |= np.arange(len(keys))
    if (keys[1:] < keys[:-1]).any():
        keys.sort()
    starts = np.searchsorted(keys, firsts << shift)
    keys &= (1 << shift) - 1
    return starts, keys


PairValues = DensePairs | FactorPairs | SparsePairs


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
