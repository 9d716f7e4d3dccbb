"""The pairs that are still undecided, as a residual network."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from osa.backends.linear.working_set import Margins, WorkingSet
from osa.compiler import kernel
from osa.data.arrays import Floats, Positions

# One record an arc, since arcs are met in no order and each array would be a cache miss.
ARC = np.dtype([("value", "f8"), ("room", "f8"), ("back", "f8"), ("head", "u4"), ("twin", "u4")])


class Network(NamedTuple):
    """Nodes are some items, then every user. Each pair is two arcs: to add, and to take back.

    Node `v` owns `arcs[starts[v]:starts[v + 1]]`. An arc leads to `head`, has `room` left, and
    gains `value + price[head] - price[v]` a unit. Its `twin` runs the other way and has `back`
    left. The net outflow `load[v]` belongs at `high[v]` if the node's price is positive, at
    `low[v]` if it is negative, and anywhere between if it is zero. So a user's price, load and
    limits are stored with their signs changed.
    """

    starts: Positions
    arcs: NDArray[Any]
    price: Floats
    load: Floats
    low: Floats
    high: Floats


@kernel
def mirror(network: Network) -> None:
    """Turn every arc round, so that a node with too much outflow has too little."""
    _, arcs, price, load, low, high = network
    for a in range(len(arcs)):
        arc = arcs[a]
        arc.value, arc.room, arc.back = -arc.value, arc.back, arc.room
    for v in range(len(price)):
        price[v], load[v], low[v], high[v] = -price[v], -load[v], -high[v], -low[v]


class Window(NamedTuple):
    """The pairs to reopen: those with a margin within their user's `reach` of the item's price.

    Until the users' limits are met, any pair that holds something may have to give it up.
    """

    epsilon: float
    reach: Floats
    every_held_pair: bool


def undecided(
    pairs: WorkingSet, margins: Margins, window: Window
) -> tuple[Network, Positions, Positions]:
    """Price the items, and return the network with the places of its pairs and of its items."""
    n, m = len(margins.held), len(pairs.user_price)
    places, items = np.empty(len(pairs.user) + 1, np.int64), np.empty(n, np.int64)
    starts, load = np.zeros(n + m + 1, np.int64), np.zeros(n + m)
    price = np.empty(n)
    count = _choose(pairs, margins, window, places, items, starts, price, load)
    places, items = places[: starts[count]], items[:count]
    network = Network(
        starts[: count + m + 1],
        np.empty(2 * len(places), ARC),
        np.concatenate([price[:count], -pairs.user_price]),
        np.concatenate([load[:count], load[n:]]),
        np.concatenate([pairs.item_minimum[items], -pairs.user_capacity]),
        np.concatenate([pairs.item_capacity[items], -pairs.user_minimum]),
    )
    _connect(pairs, places, count, window.epsilon, network)
    return network, places, items


@kernel
def _choose(
    pairs: WorkingSet,
    margins: Margins,
    window: Window,
    places: Positions,
    items: Positions,
    ends: Positions,
    item_price: Floats,
    load: Floats,
) -> int:
    starts, user, value, _, quantity, user_price = pairs[:6]
    wanted, held = margins
    epsilon, reach, every_held_pair = window
    user_load = load[len(wanted) :]
    count = chosen = 0
    for j in range(len(wanted)):
        best, worst = wanted[j], held[j]
        price = item_price[count] = _price_between(best, worst, epsilon)
        low, high = min(price, worst), max(price, best)
        if every_held_pair:
            low, high = min(low, best), np.inf
        total = 0.0
        for k in range(starts[j], starts[j + 1]):
            margin, near = value[k] - user_price[user[k]], reach[user[k]]
            places[chosen] = k
            chosen += ((low - near <= margin) | (quantity[k] > 0)) & (margin <= high + near)
            user_load[user[k]] -= quantity[k]
            total += quantity[k]
        if chosen > ends[count] or best > worst or worst == -np.inf:
            items[count], load[count], ends[count + 1] = j, total, chosen
            count += 1
    return count


@kernel
def _price_between(wanted: float, held: float, epsilon: float) -> float:
    """An item's price: as far as can be from both margins, and never `epsilon` under `wanted`."""
    if wanted == -np.inf:
        return min(held, 0.0) if held > -np.inf else 0.0
    price = max((wanted + held) / 2, wanted - epsilon) if held < np.inf else wanted
    if wanted >= 0:
        price = max(price, 0.0)
    return min(price, 0.0) if held <= 0 and wanted <= epsilon else price


@kernel
def _connect(
    pairs: WorkingSet, places: Positions, count: int, epsilon: float, network: Network
) -> None:
    """Write the arcs, and empty each pair that its item's new price has left behind."""
    starts, arcs, price, load = network[:4]
    free = np.zeros(len(pairs.user_price), np.int64)
    for k in places:
        free[pairs.user[k]] += 1
    for i in range(len(free)):
        starts[count + i + 1] = starts[count + i] + free[i]
        free[i] = starts[count + i]
    for v in range(count):
        for a in range(starts[v], starts[v + 1]):
            k = places[a]
            w, b, amount = count + pairs.user[k], free[pairs.user[k]], pairs.quantity[k]
            free[pairs.user[k]] += 1
            if amount > 0 and pairs.value[k] + price[w] < price[v] - epsilon:
                load[v] -= amount
                load[w] += amount
                amount = 0.0
            arc, twin = arcs[a], arcs[b]
            arc.head, arc.twin, arc.value = w, b, pairs.value[k]
            twin.head, twin.twin, twin.value = v, a, -pairs.value[k]
            arc.room = twin.back = pairs.capacity[k] - amount
            arc.back = twin.room = amount
