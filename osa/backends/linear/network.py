"""The pairs that are still undecided, as a residual network."""

from typing import NamedTuple

import numpy as np

from osa.backends.linear.working_set import WorkingSet
from osa.data.arrays import Floats, Positions
from osa.sweeps.compiler import kernel


class Network(NamedTuple):
    """Nodes are some items, then every user. Each pair is two arcs: to add, and to take back.

    Node `v` owns the arcs `starts[v]:starts[v + 1]`. Arc `a` leads to `head[a]`, has `room[a]`
    left, and gains `value[a] + price[head[a]] - price[v]` a unit. Its `twin` runs the other way
    and has `back[a]` left. The net outflow `load[v]` belongs at `high[v]` if the node's price is
    positive, at `low[v]` if it is negative, and anywhere between if it is zero. So a user's price,
    load and limits are stored with their signs changed.
    """

    starts: Positions
    head: Positions
    twin: Positions
    value: Floats
    room: Floats
    back: Floats
    price: Floats
    load: Floats
    low: Floats
    high: Floats


def mirrored(network: Network) -> Network:
    """Turn every arc round, so that a node with too much outflow has too little.

    The arrays change in place, so the network given is spent.
    """
    for numbers in network.value, network.price, network.load, network.low, network.high:
        np.negative(numbers, out=numbers)
    return network._replace(
        room=network.back, back=network.room, low=network.high, high=network.low
    )


class Window(NamedTuple):
    """Which pairs a phase reopens: those with a margin this near to their item's price."""

    epsilon: float
    reach: float
    every_held_pair: bool


def undecided(
    pairs: WorkingSet, wanted: Floats, held: Floats, window: Window
) -> tuple[Network, Positions, Positions]:
    """Price the items, and return the network with the places of its pairs and of its items."""
    n, m = len(wanted), len(pairs.user_price)
    places, items = np.empty(len(pairs.user) + 1, np.int64), np.empty(n, np.int64)
    starts, load = np.zeros(n + m + 1, np.int64), np.zeros(n + m)
    count = _choose(pairs, wanted, held, window, places, items, starts, load)
    places, items = places[: starts[count]], items[:count]
    arcs = 2 * len(places)
    network = Network(
        starts[: count + m + 1],
        *(np.empty(arcs, kind) for kind in (np.int32, np.int32, float, float, float)),
        np.concatenate([pairs.item_price[items], -pairs.user_price]),
        np.concatenate([load[:count], load[n:]]),
        np.concatenate([pairs.item_minimum[items], -pairs.user_capacity]),
        np.concatenate([pairs.item_capacity[items], -pairs.user_minimum]),
    )
    _connect(pairs, places, count, window.epsilon, network)
    return network, places, items


@kernel
def _choose(
    pairs: WorkingSet,
    wanted: Floats,
    held: Floats,
    window: Window,
    places: Positions,
    items: Positions,
    ends: Positions,
    load: Floats,
) -> int:
    starts, user, value, _, quantity, user_price, item_price = pairs[:7]
    epsilon, reach, every_held_pair = window
    user_load = load[len(wanted) :]
    count = chosen = 0
    for j in range(len(wanted)):
        best, worst = wanted[j], held[j]
        price = item_price[j] = _price_between(best, worst, epsilon)
        low, high = min(price, worst) - reach, max(price, best) + reach
        if every_held_pair:
            low, high = min(low, best - reach), np.inf
        total = 0.0
        for k in range(starts[j], starts[j + 1]):
            margin = value[k] - user_price[user[k]]
            places[chosen] = k
            chosen += ((low <= margin) | (quantity[k] > 0)) & (margin <= high)
            user_load[user[k]] -= quantity[k]
            total += quantity[k]
        if chosen > ends[count] or best > worst:
            items[count], load[count], ends[count + 1] = j, total, chosen
            count += 1
    return count


@kernel
def _price_between(wanted: float, held: float, epsilon: float) -> float:
    """An item's price: as far as can be from both margins, and never `epsilon` under `wanted`."""
    if wanted == -np.inf:
        return min(held, 0.0)
    price = max((wanted + held) / 2, wanted - epsilon) if held < np.inf else wanted
    if wanted >= 0:
        price = max(price, 0.0)
    return min(price, 0.0) if held <= 0 and wanted <= epsilon else price


@kernel
def _connect(
    pairs: WorkingSet, places: Positions, count: int, epsilon: float, network: Network
) -> None:
    """Write the arcs, and empty each pair that its item's new price has left behind."""
    starts, head, twin, value, room, back, price, load = network[:8]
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
            head[a], twin[a], value[a] = w, b, pairs.value[k]
            room[a], back[a] = pairs.capacity[k] - amount, amount
            head[b], twin[b], value[b], room[b], back[b] = v, a, -value[a], amount, room[a]
