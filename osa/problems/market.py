"""What the kernels need to know of a linear problem."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from osa.data.arrays import Floats, Positions
from osa.data.pairs import DensePairs, FactorPairs, PairCapacity, PairValues, SparsePairs, listed

_LISTED = 1 << 14  # with no more pairs than this, listing them all is quicker than sweeping
_STORED = 64  # so it is with no more stored pairs than this for a member of the larger side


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

    @property
    def is_swept(self) -> bool:
        """Whether to work on a few of the pairs, and check the rest by sweeps."""
        few = _STORED * max(self.shape) if isinstance(self.values, SparsePairs) else 0
        return self.values.size > max(few, _LISTED)

    def every_pair(self) -> tuple[SparsePairs, Floats]:
        """The value and the capacity of each pair."""
        values, exceptions = self.values, self.capacity.exceptions
        if not isinstance(values, SparsePairs):
            return listed(values), self.capacity.block(np.arange(self.shape[1])).ravel()  # type: ignore[arg-type]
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

    @property
    def turned(self) -> "Market":
        """The market with users and items exchanged."""
        values = self.values
        if isinstance(values, FactorPairs):
            values = FactorPairs(values.item_factors, values.user_factors)
        elif isinstance(values, DensePairs):
            values = DensePairs(values.by_item.T)
        else:
            assert isinstance(values, SparsePairs)
            values = values.transposed()
        default = np.full(self.shape[0], self.capacity.default.max(initial=0))
        capacity = PairCapacity(default, self.capacity.exceptions.transposed())
        return Market(values, capacity, self.items, self.users)

    @property
    def turns(self) -> bool:
        """Whether to work on the turned market, whose items are the larger side."""
        return self.shape[0] > self.shape[1] and not isinstance(self.values, RatedPairs)
