"""Solve a working set, by the method that suits its size."""

import numpy as np

from osa.backends.answer import Settings
from osa.backends.linear.scaling import REACH, finish, scale
from osa.backends.linear.simplex import simplex
from osa.backends.linear.working_set import MET, WorkingSet, add_loads, bid, item_margins

ROUGH = 0.3
"""The share of epsilon that a pair may still gain, if a solve need not be exact."""

_MOST_USERS = 8192  # a pivot may visit every user
_MOST_PAIRS = 256  # of an item, on average: a pivot reads them all to move one
_WIDENING = 3
_FAR = 100  # in the largest value: a reach past which limits are likely out of reach too
_TRIES = 3  # at such a reach
_PASSES = 3000  # over the pairs, after which pivots are taken to have stalled
_SAMPLED = 4096  # pairs from which the first epsilon is judged


def suits_pivots(pairs: WorkingSet) -> bool:
    m, n = len(pairs.user_price), len(pairs.item_capacity)
    return m <= _MOST_USERS and len(pairs.user) <= _MOST_PAIRS * n


class Refiner:
    """Improves a working set, which may gain pairs between calls.

    `epsilon` is about how far off its prices are. `feasible` says whether it meets every limit.
    """

    def __init__(self, pairs: WorkingSet, settings: Settings) -> None:
        self.epsilon, self.feasible = _open_bids(pairs), False
        self._settings, self._reach, self._excess = settings, REACH * self.epsilon, np.inf
        self._tries = _TRIES if suits_pivots(pairs) else 0

    def refine(self, pairs: WorkingSet, finest: float, patience: float = np.inf) -> None:
        """Go on until no unit gains more than `finest`, or until time is out.

        Once it has read `patience` pairs, it may stop short of feasible and wait for better ones.
        """
        settings = self._settings
        budget = _PASSES * (len(pairs.user) + len(pairs.item_capacity) + 100)
        while self._tries and not self.feasible:
            if patience <= 0 or settings.out_of_time():
                return
            patience -= self._widen(pairs, budget)
            if self._reach > _FAR * np.abs(pairs.value).max(initial=0) and not self.feasible:
                self._tries, patience = self._tries - 1, 0 if patience < np.inf else patience
            if not self._tries:  # prices have run far, after limits that perhaps cannot be met
                pairs.user_price[:], pairs.quantity[:] = 0, 0
                self.epsilon = _open_bids(pairs)
        if not (self.feasible and suits_pivots(pairs) and finish(pairs, finest, budget, settings)):
            scale(pairs, self.epsilon, settings, self.feasible, finest)
            self.feasible = True

    def _widen(self, pairs: WorkingSet, budget: float) -> float:
        """Let prices move only so far, and next time further. Returns the work done.

        So the first pairs need not carry the market, and a missing one cannot make prices soar.
        """
        low, high = pairs.user_minimum, pairs.user_capacity
        reach = np.full(len(high), self._reach)
        # Totals that should be equal differ by rounding, which the largest user can bear.
        reach[np.argsort(np.where(high < np.inf, high, 0))[-1:]] /= 2
        bid(pairs, False)
        least = ROUGH * min(self.epsilon, self._reach / REACH)
        work = simplex(pairs, reach, least, budget, self._settings)
        taken, given = np.zeros(len(high)), np.zeros(len(pairs.item_capacity))
        add_loads(pairs, taken, given)
        excess = np.abs(taken - taken.clip(low, high))
        short = given * (1 + MET) < pairs.item_minimum
        self.feasible = bool((excess <= MET * taken).all() and not short.any())
        self._reach *= _WIDENING if excess.sum() < 0.9 * self._excess else _WIDENING**2
        self._excess = excess.sum()
        return min(work, budget)


def _open_bids(pairs: WorkingSet) -> float:
    """Allocate at the users' prices, and return a first epsilon to suit how far off they are."""
    bid(pairs, True)
    load = np.zeros(len(pairs.user_price))
    add_loads(pairs, load, np.zeros(len(pairs.item_capacity)))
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
