"""The kernel of the TSM sweep: find each item's buyers, clear it, and add up what they take."""

from typing import NamedTuple

import numpy as np

from osa.data.arrays import Floats, Positions
from osa.sweeps.compiler import kernel, vector_kernel
from osa.sweeps.poisson_item import LN2, Pulled, clearing_cost, fill_demand, fill_expected_log

_LANES = 256
_RUN = 64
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


@kernel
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
            low, high = _bracket(row, pulled, supply[j], low, scratch.peaks)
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


@kernel
def _bracket(
    row: Floats, pulled: Pulled, supply: float, cost: float, peaks: Floats
) -> tuple[float, float]:
    """Costs below and above the one that clears the item.

    Fewer users pay less. The best of each lane hold most buyers of a scarce item, so the cost at
    which they alone clear it rules out nearly everyone else.
    """
    peaks = peaks[: min(len(row), _LANES)]
    for i in range(len(peaks)):
        peaks[i] = row[i]
    for first in range(_LANES, len(row), _LANES):
        part = row[first : first + _LANES]
        for i in range(len(part)):
            peaks[i] = max(peaks[i], part[i])
    best = 0.0
    for peak in peaks:
        best = max(best, peak)
    # At `low`, unless that is the bare cost, the keenest user alone wants more than there is.
    low, high = max(cost, best / (1.1 * supply + 3)), max(cost, best * LN2)
    for k in range(len(pulled.a)):
        high = max(high, pulled.a[k] * LN2 + 2 * pulled.eta * pulled.observed[k])
    high *= 1 + 1e-9
    if len(row) > _LANES:
        near = clearing_cost(peaks, pulled, 1.1 * supply, low, high, low, 0.05)[0]
        low = max(low, near * (1 - 1e-9))  # or rounding could leave out a buyer at the margin
    return low, high


@vector_kernel
def _gather(row: Floats, threshold: float, place: Positions, a: Floats) -> int:
    """Copy out the coefficients above `threshold` and count them, or give -1 if they are many."""
    count, most = 0, _LANES + len(row) // 8
    for first in range(0, len(row), _RUN):
        run, above = row[first : first + _RUN], False
        for i in range(len(run)):
            above |= run[i] > threshold
        if above:
            for i in range(len(run)):
                place[count], a[count] = first + i, run[i]
                count += run[i] > threshold
            if count > most:
                return -1
    return count


@vector_kernel
def _totals(a: Floats, mean: Floats, expected: Floats) -> tuple[float, float, int]:
    allocated, utility, buyers = 0.0, 0.0, 0
    for i in range(len(a)):
        allocated += mean[i]
        utility += a[i] * expected[i]
        buyers += mean[i] > 0
    return allocated, utility, buyers


@vector_kernel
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
