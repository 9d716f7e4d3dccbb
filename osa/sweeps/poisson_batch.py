"""The kernel of the TSM sweep: find each item's buyers, clear it, and add up what they take."""

from typing import NamedTuple

import numpy as np

from osa.compiler import bare_kernel, bare_vector_kernel
from osa.data.arrays import Floats, Positions
from osa.sweeps.bits import WORD, lowest_bit
from osa.sweeps.poisson_item import LN2, Pulled, clearing_cost, fill_demand, fill_expected_log

_LANES = 256
THINNEST = 1e-5  # below this, rounding in a coefficient would show in the item's total


class Batch(NamedTuple):
    """Item `first + k` of a chunk has `counts[k]` coefficients in `a`, from `starts[k]` on.

    `user` lies beside `a`, and is not read for an item that has a pair with everyone.
    """

    first: int
    a: Floats
    starts: Positions
    counts: Positions
    user: Positions


class Scratch(NamedTuple):
    peaks: Floats
    place: Positions
    a: Floats
    mean: Floats
    expected: Floats

    @classmethod
    def for_users(cls, count: int) -> "Scratch":
        return cls(np.empty(_LANES), np.empty(count, np.int32), *np.empty((3, count)))


@bare_kernel
def clear_batch(
    batch: Batch,
    terms: tuple[Floats, ...],
    all_pulled: Pulled,
    pulled_starts: Positions,
    slack: float,
    few: int,
    scratch: Scratch,
    results: tuple,
) -> int:
    """Fill in `results` as `sweep_chunk` describes, and return how many pairs were stored."""
    cost, price, supply, lot = terms
    markup, allocated, utility, counts, quantity, surplus, stored_user, stored_mean = results
    stored = 0
    for k in range(len(batch.counts)):
        j, start = batch.first + k, batch.starts[k]
        row = batch.a[start : start + batch.counts[k]]
        own = slice(pulled_starts[j], pulled_starts[j + 1])
        pulled = Pulled(all_pulled.a[own], all_pulled.observed[own], all_pulled.eta)
        guess, searching, exact = cost[j] + markup[j], slack > 0 and supply[j] < np.inf, True
        low = high = cost[j] if slack > 0 else guess
        if searching:
            # The best of each lane hold most buyers of a scarce item, and rule out nearly all else.
            peaks = scratch.peaks[: len(row)]
            high = max(high, _peaks(row, peaks) * LN2)
            low = _oversold_cost(peaks, supply[j], low)
        count = _gather(row, low / LN2, scratch.place, scratch.a)
        if searching and count < 0:
            low = _oversold_cost(row, supply[j], low)
            count = _gather(row, low / LN2, scratch.place, scratch.a)
        a = row if count < 0 else scratch.a[:count]
        if searching:
            low, exact = clearing_cost(a, pulled, supply[j], low, high, guess, slack)
        if slack > 0:
            markup[j] = low - cost[j]
        mean, expected = scratch.mean[: len(a)], scratch.expected[: len(a)]
        fill_demand(a, low, mean)
        fill_expected_log(mean, expected)
        allocated[j], utility[j], buyers = _totals(a, mean, expected)
        thin = slack > 0 and supply[j] < THINNEST * buyers
        priced = buyers > few and exact and not thin
        counts[j] = -1 if priced else buyers
        if priced and len(a) == len(quantity):
            _add_all(a, mean, expected, price[j], lot[j], quantity, surplus)
            continue
        for i in range(len(a)):
            if mean[i] > 0:
                place = i if count < 0 else scratch.place[i]
                user = place if len(row) == len(quantity) else batch.user[start + place]
                if priced:
                    quantity[user] += lot[j] * mean[i]
                    surplus[user] += a[i] * expected[i] - price[j] * mean[i]
                else:
                    stored_user[stored], stored_mean[stored] = user, mean[i]
                    stored += 1
    return stored


@bare_vector_kernel
def _peaks(row: Floats, peaks: Floats) -> float:
    """Fill in the best coefficient of each lane, and return the best of all."""
    for i in range(len(peaks)):
        peaks[i] = row[i]
    for first in range(len(peaks), len(row), _LANES):
        part = row[first : first + _LANES]
        for i in range(len(part)):
            peaks[i] = max(peaks[i], part[i])
    best = 0.0
    for peak in peaks:
        best = max(best, peak)
    return best


@bare_vector_kernel
def _oversold_cost(a: Floats, supply: float, cost: float) -> float:
    """A cost near the clearing one at which `a` want more than the supply, or else `cost`.

    A user takes at least `a / cost - 1 / ln 2`, and for any set of users that has a simple root.
    """
    keen = 2 * len(a)
    while True:
        total, count, threshold = 0.0, 0, cost / LN2
        for i in range(len(a)):
            total += a[i] if a[i] > threshold else 0.0
            count += a[i] > threshold
        if count:
            cost = max(cost, total / (supply + count / LN2) * (1 - 1e-8))
        if count >= 0.7 * keen:
            return cost
        keen = count


@bare_kernel
def _gather(row: Floats, threshold: float, place: Positions, a: Floats) -> int:
    """Copy out the coefficients above `threshold` and count them, or give -1 if they are many."""
    count = 0
    for first in range(0, len(row), WORD):
        run, above = row[first : first + WORD], 0
        for i in range(len(run)):
            above |= int(run[i] > threshold) << i
        while above:
            i = lowest_bit(above)
            above &= above - 1
            place[count], a[count] = first + i, run[i]
            count += 1
        if count > _LANES + max(len(row) // 8, first // 3):
            return -1
    return count


@bare_vector_kernel
def _totals(a: Floats, mean: Floats, expected: Floats) -> tuple[float, float, int]:
    allocated, utility, buyers = 0.0, 0.0, 0
    for i in range(len(a)):
        allocated += mean[i]
        utility += a[i] * expected[i]
        buyers += mean[i] > 0
    return allocated, utility, buyers


@bare_vector_kernel
def _add_all(
    a: Floats,
    mean: Floats,
    expected: Floats,
    price: float,
    lot: float,
    quantity: Floats,
    surplus: Floats,
) -> None:
    for i in range(len(a)):
        quantity[i] += lot * mean[i]
        surplus[i] += a[i] * expected[i] - price * mean[i]
