"""Solve a working set in phases, each several times as precise as the one before."""

import numpy as np

from osa.backends.answer import Settings
from osa.backends.linear.network import Network, Window, mirrored, undecided
from osa.backends.linear.pushing import DUST, discharge, reachable, reprice, tighten
from osa.backends.linear.working_set import MET, WorkingSet, bid, item_margins
from osa.data.arrays import Floats, Mask, Positions

SHARPENING = 6.0
_REACH = 12.0  # in epsilons: about how far prices move in a phase
_PHASES = 400  # enough to cross the whole range of float64
_LONGEST_CALL = 1 << 25  # arcs that a kernel reads before Python may look at the clock
_PROBED = 16  # stranded nodes among which the smallest proof of infeasibility is sought
LOG = False
FIRST = 0.25
BUDGET = 2

class Shortage(Exception):
    """The minimums of one side of a closed set pass what the set can supply by `amount`."""

    def __init__(self, users_lack: bool, users: Positions, items: Positions, amount: float) -> None:
        self.users_lack, self.users, self.items, self.amount = users_lack, users, items, amount


def open_bids(pairs: WorkingSet) -> float:
    """Allocate at the users' prices, and return a first epsilon to suit how far off they are."""
    load = np.zeros(len(pairs.user_price))
    bid(pairs, load)
    price, low, high = pairs.user_price, pairs.user_minimum, pairs.user_capacity
    target = np.where(price > 0, high, np.where(price < 0, low, load.clip(low, high)))
    misplaced = min(1.0, np.abs(load - target).sum() / load.sum()) if load.any() else 1.0
    places = np.arange(0, len(pairs.user), 1 + 2 * (len(pairs.user) // 4096))
    margin = pairs.value[places] - price[pairs.user[places]]
    # The spread is measured from the margins that items have taken, and a median ignores bans.
    taken = item_margins(pairs)[0][pairs.item_of(places)]
    for sizes in np.abs(margin - taken), np.abs(pairs.value[places]):
        sizes = sizes[(sizes > 1e-12 * np.abs(margin)) & (sizes < np.inf)]
        if len(sizes):
            return float(FIRST * np.median(sizes) * max(misplaced, 1e-3))
    return 1.0


def refine(
    pairs: WorkingSet, epsilon: float, settings: Settings, *, feasible: bool, finest: float = 0.0
) -> float:
    """Go on to the optimum, or until epsilon is `finest` or time is out. Returns the last epsilon.

    `feasible` says whether the quantities respect the users' limits and the items' minimums.
    """
    window, done, patience = Window(epsilon, _REACH * epsilon, not feasible), 0, 0
    for _ in range(_PHASES):
        import time; t0=time.thread_time()
        wanted, held = item_margins(pairs)
        worst = (wanted - held).max(initial=0.0)
        if settings.out_of_time() or (feasible and (worst <= 0 or (done and epsilon <= finest))):
            break
        if done and worst > 2 * window.reach:  # a price ran past pairs that were left out
            window = window._replace(reach=worst / 2)
        network, places, items = undecided(pairs, wanted, held, window)
        epsilon = window.epsilon; t1=time.thread_time()
        try:
            rounds = _balance(network, items, epsilon, settings)
        except Shortage:
            if window.reach == np.inf:
                raise
            window = window._replace(reach=np.inf)
            continue
        if rounds is None:
            break
        t2=time.thread_time()
        feasible, done, patience = True, done + 1, patience + len(pairs.user) // 2
        pairs.quantity[places] = network.back[: len(places)]
        budget = len(network.head) * rounds + patience + 1000 if not finest else 0
        price = _exact_prices(network, budget)
        pairs.item_price[items], pairs.user_price[:] = price[: len(items)], -price[len(items) :]
        if LOG: print(f"    eps {epsilon:.1e} reach {window.reach:.1e} worst {worst:.1e} n>0 {(wanted>held).sum()} items {len(items)} pairs {len(places)}/{len(pairs.user)} build {t1-t0:.3f} flow {t2-t1:.3f} rounds {rounds} tight {time.thread_time()-t2:.3f} obj {pairs.value@pairs.quantity:.6f}")
        # A network that is small beside the working set costs nothing, so it may as well be wide.
        narrowing = SHARPENING if 32 * len(places) > len(pairs.user) else 2
        reach = min(window.reach / narrowing, 1e3 * _REACH * epsilon)
        window = Window(epsilon / SHARPENING, reach if window.reach < np.inf else _REACH * epsilon / SHARPENING, False)
    return epsilon


def _balance(network: Network, items: Positions, epsilon: float, settings: Settings) -> int | None:
    """Bring every load to where its price puts it. Returns the rounds taken, or None if too late."""
    budget, rounds = min(BUDGET * (len(network.head) + len(network.price)) + 100, _LONGEST_CALL), 1
    for users_lack in False, True:
        forgiven = np.zeros(len(network.price))
        while not discharge(network, epsilon, budget):
            if settings.out_of_time():
                return None
            rounds += 1
            stranded = np.zeros(len(network.price), bool)
            if reprice(network, epsilon, stranded):
                nodes, amount = _closed_set(network, stranded)
                largest = nodes[np.argmax(np.abs(network.load[nodes]))]
                size = abs(network.load[largest])
                if amount > 4 * MET * size:
                    users = nodes[nodes >= len(items)] - len(items)
                    raise Shortage(users_lack, users, items[nodes[nodes < len(items)]], amount)
                # Totals that should be equal differ by rounding, which the largest node can bear.
                forgiven[largest] += amount + 4 * DUST * size
                network.load[largest] += amount + 4 * DUST * size
        network.load[:] -= forgiven
        network = mirrored(network)
    return rounds


def _closed_set(network: Network, stranded: Mask) -> tuple[Positions, float]:
    """A small set of nodes that no arc with room leaves, and the outflow that it still lacks."""
    nodes = min((reachable(network, v) for v in np.flatnonzero(stranded)[:_PROBED]), key=len)
    return np.sort(nodes), float((network.low[nodes] - network.load[nodes]).sum())


def _exact_prices(network: Network, budget: int) -> Floats:
    """Prices at which no arc gains anything, if they are soon found, or else the present ones."""
    price = network.price.copy()
    if budget and tighten(network, budget) and tighten(mirrored(network), budget):
        return -network.price
    return price
