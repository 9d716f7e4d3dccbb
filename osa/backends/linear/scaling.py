"""Solve a working set in phases, each several times as precise as the one before.

A phase ends with every limit met, and with no pair in its window able to gain more than epsilon
a unit. Windows are a guess, so every phase is followed by a check of the whole working set.
"""

from typing import NamedTuple

import numpy as np

from osa.backends.answer import Settings
from osa.backends.linear.balancing import LONGEST_CALL, Shortage, balance
from osa.backends.linear.network import Network, Window, mirror, undecided
from osa.backends.linear.pushing import tighten
from osa.backends.linear.working_set import Margins, WorkingSet, bid, item_margins
from osa.data.arrays import Positions

ROUGH = 0.1
"""The share of its first epsilon at which a solve stops, if it need not be exact."""

_SHARPENING = 6  # how much smaller epsilon is in each phase
_REACH = 10  # in epsilons: about how far prices move in a phase
_REOPENED = 6  # pairs of a user that its window is narrowed down to
_PHASES = 1000  # more than it takes to cross the whole range of float64
_SMALL = 1 << 15  # pairs of a network on which exact prices are always worth a try
_SWAMPED = 1e3
_SAMPLED = 4096  # pairs from which the first epsilon is judged


class _Phase(NamedTuple):
    """The epsilon that a phase ended with, and how many pairs of each user it reopened."""

    epsilon: float
    reopened: Positions


def open_bids(pairs: WorkingSet) -> float:
    """Allocate at the users' prices, and return a first epsilon to suit how far off they are."""
    load = np.zeros(len(pairs.user_price))
    bid(pairs, load)
    price, low, high = pairs.user_price, pairs.user_minimum, pairs.user_capacity
    target = np.where(price > 0, high, np.where(price < 0, low, load.clip(low, high)))
    misplaced = np.abs(load - target).sum() / load.sum() if load.any() else 1.0
    places = np.arange(0, len(pairs.user), 1 + 2 * (len(pairs.user) // _SAMPLED))
    margin = pairs.value[places] - price[pairs.user[places]]
    wanted = item_margins(pairs, noise=0).wanted[pairs.item_of(places)]
    for sizes in np.abs(margin - wanted), np.abs(pairs.value[places]):
        sizes = sizes[(sizes > 1e-12 * np.abs(margin)) & (sizes < np.inf)]
        if len(sizes):  # a median, since a ban may be given as a huge cost
            return float(np.median(sizes) * np.clip(misplaced, 1e-3, 1) / 3)
    return 1.0


def refine(
    pairs: WorkingSet, epsilon: float, settings: Settings, feasible: bool, finest: float
) -> None:
    """Go on to the optimum, or until epsilon would be under `finest`, or until time is out.

    `feasible` says whether the quantities already meet every limit. Only a finished phase
    changes them, and it leaves them feasible.
    """
    degree = np.bincount(pairs.user, minlength=len(pairs.user_price)) + 1
    mean_degree = degree.sum() / max(len(degree), 1)
    # A user with few pairs has a price that is known less well.
    reach = _REACH * epsilon * np.sqrt(np.maximum(mean_degree / degree, 0.5))
    # A network that is small beside the working set costs little, so it may stay wide.
    reopened = max(_REOPENED, mean_degree / 32)
    margins, least_regret, restarted = item_margins(pairs), np.inf, False
    for done in range(_PHASES):
        before, window = pairs.user_price.copy(), Window(epsilon, reach, not (feasible or done))
        try:
            phase = _phase(pairs, margins, window, not done, settings)
        except Shortage:  # perhaps only among the pairs in reach
            window = window._replace(reach=np.full(len(reach), np.inf))
            phase = _phase(pairs, margins, window, not done, settings)
        if phase is None or settings.out_of_time():
            return
        if not restarted and (typical := _swamped(pairs)) is not None:
            restarted, epsilon, least_regret = True, typical or epsilon, np.inf
            pairs.user_price[:], reach[:] = 0, _REACH * epsilon
            margins = item_margins(pairs)
            continue
        margins = item_margins(pairs)
        regrets = margins.regrets()
        if not len(regrets):
            return
        epsilon = float(
            np.clip(regrets.mean() / _REACH, phase.epsilon / _SHARPENING, phase.epsilon)
        )
        if phase.epsilon < finest * _SHARPENING:
            return
        if regrets.sum() > least_regret / 2:  # prices are running past pairs that were left out
            reopened *= 2
        least_regret, moved = min(least_regret, regrets.sum()), np.abs(pairs.user_price - before)
        narrowed = reach * np.clip(reopened / (phase.reopened + 0.5), 1 / _SHARPENING, 2)
        reach = np.maximum(np.where(2 * moved > reach, moved + reach, narrowed), _REACH * epsilon)


def _swamped(pairs: WorkingSet) -> float | None:
    """The mean size of a value in use, if prices are so much larger that rounding would hide it.

    That happens when bans are given as huge costs, and the first epsilon is of their size.
    """
    quantity, price = pairs.quantity, np.abs(pairs.user_price)
    if price.max(initial=0) * quantity.sum() <= _SWAMPED * abs(pairs.value @ quantity):
        return None
    size = np.abs(pairs.value) @ quantity
    return float(size / quantity.sum()) if price[pairs.user] @ quantity > _SWAMPED * size else None


def _phase(
    pairs: WorkingSet, margins: Margins, window: Window, first: bool, settings: Settings
) -> _Phase | None:
    """Balance the network of the pairs in the window. None if time ran out first."""
    network, places, items = undecided(pairs, margins, window)
    epsilon = balance(network, items, window.epsilon, first, settings)
    if epsilon is None:
        return None
    quantity = network.arcs["back"][: len(places)].copy()
    gain = pairs.value[places] @ (quantity - pairs.quantity[places])
    pairs.quantity[places], pairs.user_price[:] = quantity, -network.price[len(items) :]
    # A phase that gains nothing has most likely met the optimum, which lacks only its prices.
    passes = 200 if abs(gain) < 1e-3 * epsilon else 8 if len(places) < _SMALL else 0
    if passes and _tightened(network, passes):
        pairs.user_price[:] = network.price[len(items) :]
    return _Phase(epsilon, np.diff(network.starts[len(items) :]))


def _tightened(network: Network, passes: int) -> bool:
    """Seek prices at which no arc gains anything. If found, they are left with signs changed."""
    budget = min(passes * (len(network.arcs) + len(network.price)), LONGEST_CALL)
    if not tighten(network, budget):
        return False
    mirror(network)
    return tighten(network, budget)
