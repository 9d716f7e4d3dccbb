"""Solve a working set in phases, each several times as precise as the one before."""

from typing import NamedTuple

import numpy as np

from osa.backends.answer import Settings
from osa.backends.linear.balancing import Shortage, balance
from osa.backends.linear.network import Network, Window, mirror, undecided
from osa.backends.linear.pushing import tighten
from osa.backends.linear.working_set import Margins, WorkingSet, bid, item_margins

SHARPENING = 6.0  # how much smaller epsilon is in each phase
REACH = 12.0  # in epsilons: about how far prices move in a phase
FIRST = 0.5
_PHASES = 1000  # more than it takes to cross the whole range of float64
_SMALL = 1 << 15  # pairs of a network on which exact prices are always worth a try
LOG = False
import time


class _Phase(NamedTuple):
    """The epsilon that a phase ended with, and the pairs that it reopened."""

    epsilon: float
    size: int


def open_bids(pairs: WorkingSet) -> float:
    """Allocate at the users' prices, and return a first epsilon to suit how far off they are."""
    load = np.zeros(len(pairs.user_price))
    bid(pairs, load)
    price, low, high = pairs.user_price, pairs.user_minimum, pairs.user_capacity
    target = np.where(price > 0, high, np.where(price < 0, low, load.clip(low, high)))
    misplaced = np.abs(load - target).sum() / load.sum() if load.any() else 1.0
    places = np.arange(0, len(pairs.user), 1 + 2 * (len(pairs.user) // 4096))
    margin = pairs.value[places] - price[pairs.user[places]]
    wanted = item_margins(pairs, noise=0).wanted[pairs.item_of(places)]
    # A median is blind to bans, and to the few items that nothing else comes near.
    for sizes in np.abs(margin - wanted), np.abs(pairs.value[places]):
        sizes = sizes[(sizes > 1e-12 * np.abs(margin)) & (sizes < np.inf)]
        if len(sizes):
            return float(FIRST * np.median(sizes) * np.clip(misplaced, 1e-3, 1))
    return 1.0


def refine(
    pairs: WorkingSet, epsilon: float, settings: Settings, *, feasible: bool, finest: float = 0.0
) -> None:
    """Go on to the optimum, or until epsilon is under `finest`, or until time is out.

    `feasible` says whether the quantities already meet every limit. Only a finished phase
    changes them, and it leaves them feasible.
    """
    degree = np.bincount(pairs.user, minlength=len(pairs.user_price)) + 1
    # A user with few pairs has a price that is known less well.
    reach = REACH * epsilon * np.sqrt(np.maximum(degree.sum() / len(degree) / degree, 0.5))
    margins, earlier = item_margins(pairs), np.inf
    for done in range(_PHASES):
        before = pairs.user_price.copy()
        window = Window(epsilon, reach, every_held_pair=not (feasible or done))
        t0=time.thread_time()
        try:
            phase = _phase(pairs, margins, window, not done, not finest, settings)
        except Shortage:  # perhaps only among the pairs in reach
            window = window._replace(reach=np.full(len(reach), np.inf))
            phase = _phase(pairs, margins, window, not done, not finest, settings)
        if phase is None:
            return
        margins = item_margins(pairs)
        regret = float(margins.regrets().sum())
        if LOG: print(f"    eps {epsilon:.1e} {phase} reach {np.median(reach):.1e} regret {regret:.1e} of {len(pairs.user)} t {time.thread_time()-t0:.3f} obj {pairs.value@pairs.quantity:.6f}")
        if regret == 0 or phase.epsilon < finest * SHARPENING or settings.out_of_time():
            return
        reach = np.maximum(reach, REACH * phase.epsilon)
        if regret > earlier / 2:  # prices are running past pairs that were left out
            epsilon, reach = phase.epsilon / 2, reach * SHARPENING
        else:
            # A network that is small beside the working set costs little, so it may stay wide.
            small = phase.size < len(pairs.user) / 32 + 2 * len(reach)
            moved = np.abs(pairs.user_price - before)
            reach = np.where(2 * moved > reach, moved, reach / (1.5 if small else SHARPENING))
            epsilon = phase.epsilon / SHARPENING
        earlier = regret


def _phase(
    pairs: WorkingSet,
    margins: Margins,
    window: Window,
    guessed: bool,
    exact: bool,
    settings: Settings,
) -> _Phase | None:
    """Balance the network of the pairs in the window. None if time ran out first."""
    network, places, items = undecided(pairs, margins, window)
    epsilon = balance(network, items, window.epsilon, guessed, settings)
    if epsilon is None:
        return None
    quantity = network.arcs["back"][: len(places)].copy()
    pairs.user_price[:] = -network.price[len(items) :]
    if exact:
        # A phase that gains nothing has most likely met the optimum, which lacks only its prices.
        gain = pairs.value[places] @ (quantity - pairs.quantity[places])
        passes = 200 if abs(gain) < 1e-3 * epsilon else 8 if len(places) < _SMALL else 0
        if passes and _tightened(network, passes):
            pairs.user_price[:] = network.price[len(items) :]
    pairs.quantity[places] = quantity
    return _Phase(epsilon, len(places))


def _tightened(network: Network, passes: int) -> bool:
    """Seek prices at which no arc gains anything. If found, they are left with signs changed."""
    budget = passes * (len(network.arcs) + len(network.price))
    if not tighten(network, budget):
        return False
    mirror(network)
    return tighten(network, budget)
