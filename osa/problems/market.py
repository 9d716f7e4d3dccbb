"""What the kernels need to know of a linear problem."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from osa.data.arrays import Floats, Positions
from osa.data.pairs import DensePairs, FactorPairs, PairCapacity, PairValues, SparsePairs

_LISTED = 1 << 14  # with no more pairs than this, listing them all is quicker than sweeping


@dataclass(frozen=True, eq=False)
class RatedPairs:
    """Pair `(i, j)` is worth `scale[j] tanh(rating[i, j] / 2) + offset[j]`, with `scale >= 0`."""

    rating: DensePairs | FactorPairs
    scale: Floats
    offset: Floats

    @property
    def shape(self) -> tuple[int, int]:
        return self.rating.shape

    @property
    def size(self) -> int:
        return self.rating.size

    @cached_property
    def largest_factors(self) -> Floats:
        """The size of each column of the users' factors, which bounds a rating's rounding."""
        assert isinstance(self.rating, FactorPairs)
        return np.abs(self.rating.user_factors).max(axis=0)

    def at(self, user: Positions, item: Positions) -> Floats:
        return self.scale[item] * np.tanh(self.rating.at(user, item) / 2) + self.offset[item]

    def block(self, items: Positions) -> Floats:
        share = np.tanh(self.rating.block(items) / 2)
        return self.scale[items, None] * share + self.offset[items, None]

    def rows(self, users: Positions) -> Floats:
        return self.scale * np.tanh(self.rating.rows(users) / 2) + self.offset

    def take(self, users: Positions, items: Positions) -> "RatedPairs":
        return RatedPairs(self.rating.take(users, items), self.scale[items], self.offset[items])


@dataclass(frozen=True, eq=False)
class Limits:
    """The least and the most that each user, or each item, takes in all."""

    minimum: Floats
    capacity: Floats

    def take(self, positions: Positions) -> "Limits":
        return Limits(self.minimum[positions], self.capacity[positions])

    def payable(self, price: Floats) -> Floats:
        """The nearest prices that pay only for limits that exist."""
        low, high = (
            np.where(self.minimum > 0, -np.inf, 0),
            np.where(self.capacity < np.inf, np.inf, 0),
        )
        return np.where(np.isfinite(price), price, 0.0).clip(low, high)

    def times(self, share: float) -> "Limits":
        return Limits(self.minimum * share, self.capacity * share)


@dataclass(frozen=True, eq=False)
class Market:
    """Maximise the sum of `values` times quantities, within the limits.

    Ids are positions, and every item has the same default pair capacity.
    """

    values: PairValues | RatedPairs
    capacity: PairCapacity
    users: Limits
    items: Limits

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape

    @cached_property
    def listed(self) -> tuple[SparsePairs, Floats] | None:
        """`every_pair()`, or None if the market is so large that it must be swept."""
        small = isinstance(self.values, SparsePairs) or self.values.size <= _LISTED
        return self.every_pair() if small else None

    def every_pair(self) -> tuple[SparsePairs, Floats]:
        """The value and the capacity of each pair."""
        values, exceptions, (m, n) = self.values, self.capacity.exceptions, self.shape
        if not isinstance(values, SparsePairs):
            items, user = np.arange(n), np.tile(np.arange(m, dtype=np.int32), n)
            pairs = SparsePairs.from_counts(np.full(n, m), user, values.block(items).ravel(), m)
            return pairs, self.capacity.block(items).ravel()
        if exceptions.user is values.user:
            return values, exceptions.value
        if not exceptions.size:
            return values, np.full(values.size, self.most_a_pair)
        return values, self.capacity.at(values.user, values.item)

    @cached_property
    def most_a_pair(self) -> float:
        """The largest pair capacity."""
        exceptions, default = self.capacity.exceptions, self.capacity.default
        return float(max(exceptions.value.max(initial=0), default.max(initial=0)))

    @cached_property
    def turned(self) -> "Market":
        """A dense or factored market with users and items exchanged."""
        values, barred = self.values, self.capacity.exceptions
        if isinstance(values, FactorPairs):
            values = FactorPairs(values.item_factors, values.user_factors)
        else:
            assert isinstance(values, DensePairs)
            values = DensePairs(values.by_item.T)
        capacity = PairCapacity(
            np.full(self.shape[0], self.capacity.default[0]),
            SparsePairs.from_columns(barred.item, barred.user, barred.value, values.shape),
        )
        return Market(values, capacity, self.items, self.users)

    @property
    def turns(self) -> bool:
        """Whether to sweep the turned market. Sweeps serve the side with fewer pairs a member."""
        return self.shape[0] > self.shape[1] and not isinstance(self.values, RatedPairs)
