"""One phase: bring every load to where its price puts it, or prove that it cannot be done."""

from dataclasses import dataclass

import numpy as np

from osa.backends.answer import Settings
from osa.backends.linear.network import Network, mirror
from osa.backends.linear.pushing import discharge, reachable, reprice
from osa.backends.linear.working_set import DUST, LONGEST_CALL, MET
from osa.data.arrays import Mask, Positions

_FIRST_PASSES, _PASSES = 12, 4  # over the arcs, before the first repricing and between the others
_PATIENCE = 4  # repricings after which a guessed epsilon is taken to be too small
_PROBED = 16  # stranded nodes among which the smallest proof is sought


@dataclass
class Shortage(Exception):
    """The minimums of `users`, or else of `items`, pass all that they can reach by `amount`.

    The other side lists those that are used to capacity on their behalf.
    """

    users_lack: bool
    users: Positions
    items: Positions
    amount: float


def balance(
    network: Network, items: Positions, epsilon: float, guessed: bool, settings: Settings
) -> float | None:
    """Returns the epsilon that the network ends with, or None if time ran out."""
    size = len(network.arcs) + len(network.price)
    for users_lack in False, True:
        forgiven, repricings = np.zeros(len(network.price)), 0
        passes = _FIRST_PASSES
        while not discharge(network, epsilon, min(passes * size + 100, LONGEST_CALL)):
            if settings.out_of_time():
                return None
            repricings, passes = repricings + 1, _PASSES
            if guessed and repricings > _PATIENCE:
                epsilon *= 2
            stranded = np.zeros(len(network.price), bool)
            reprice(network, epsilon, stranded)
            if not stranded.any():
                continue
            nodes, amount = _closed_set(network, stranded)
            largest = nodes[np.argmax(np.abs(network.load[nodes]))]
            load = abs(network.load[largest])
            if amount > 4 * MET * load:
                users = nodes[nodes >= len(items)] - len(items)
                raise Shortage(users_lack, users, items[nodes[nodes < len(items)]], amount)
            # Totals that should be equal differ by rounding, which the largest node can bear.
            forgiven[largest] += amount + 4 * DUST * load
            network.load[largest] += amount + 4 * DUST * load
        network.load[:] -= forgiven
        mirror(network)
    return epsilon


def _closed_set(network: Network, stranded: Mask) -> tuple[Positions, float]:
    """A small set of nodes that no arc with room leaves, and the outflow that it still lacks."""
    sources = np.flatnonzero(stranded)
    sources = sources[:: 1 + len(sources) // _PROBED]
    nodes = np.sort(min((reachable(network, source) for source in sources.tolist()), key=len))
    return nodes, float((network.low[nodes] - network.load[nodes]).sum())
