"""The network simplex method: choose arcs that gain, and pivot on them until there are none."""

import numpy as np

from osa.backends.answer import Settings
from osa.backends.linear.basis import (
    Basis,
    basis_of,
    item_gain,
    item_move,
    release,
    user_move,
    write_back,
)
from osa.backends.linear.tree import pivot
from osa.backends.linear.working_set import LONGEST_CALL, WorkingSet, item_choice, item_margins
from osa.compiler import bare_kernel
from osa.data.arrays import Floats, Positions
from osa.sweeps.listing import NOISE

_RUNS = 1024
_STEP = 8  # the pairs that a node of the tree counts for, as work


def simplex(
    pairs: WorkingSet, reach: Floats, least: float, budget: float, settings: Settings
) -> float:
    """Pivot until no unit gains more than `least`, among prices within `reach` of the users' own.

    A user whose price would go further passes its limits instead. Returns the work done, in pairs
    read, or `inf` if the budget or the time ran out.
    """
    basis, work = basis_of(pairs, reach), 0
    order = _scattered(len(pairs.item_capacity) + len(pairs.user_price))
    if (widest := reach.max(initial=0)) < np.inf:
        # An item that is content by more than prices can move need not be read.
        wanted, held = item_margins(pairs)
        order = order[np.append(wanted + 2 * widest >= held, np.ones(len(reach), bool))[order]]
    longest = max(LONGEST_CALL, 8 * (len(pairs.user) + len(order)))
    while work < budget and not settings.out_of_time():
        allowed = int(min(budget - work, longest)) + 1
        done = _pivot_on(pairs, basis, order, float(least), allowed)
        write_back(pairs, basis)
        work += done
        if done < allowed:
            return work
    return np.inf


def _scattered(count: int) -> Positions:
    """Positions in shuffled runs. Neighbours tend to gain together, and then no longer to."""
    length = 1 + count // _RUNS
    runs = np.argsort(np.arange(-(-count // length)) * 0.618034 % 1)
    order = (length * runs[:, None] + np.arange(length)).ravel()
    return order[order < count].astype(np.int32)


@bare_kernel
def _pivot_on(pairs: WorkingSet, basis: Basis, order: Positions, least: float, budget: int) -> int:
    """Read items and users in turn, and after each block of them pivot on the best.

    Blocks are longer when pivots cost more, and when there is more to choose from.
    """
    n, price = len(pairs.item_capacity), basis.tree.price
    block = shortest = 10 + np.sqrt(len(pairs.user)) / 6
    work = start = place = idle = 0
    best, chosen = least, -1
    while idle < len(order) and work < budget:
        c, place, idle = order[place], place + 1 if place + 1 < len(order) else 0, idle + 1
        if c < n:
            wanted, held, _, _ = item_choice(pairs, c, price, basis.item_load[c], NOISE)
            gain = item_gain(basis, c, wanted, held)
            work += pairs.starts[c + 1] - pairs.starts[c] + 4
        else:
            gain = user_move(pairs, basis, c - n)[0] if basis.tree.depth[c - n] > 1 else 0.0
            work += 2
        if gain > best:
            best, chosen = gain, c
        if chosen >= 0 and (work - start >= block or idle == len(order)):
            if chosen < n:
                tail, head, arc = item_move(pairs, basis, chosen)
            else:
                _, tail, head, arc = user_move(pairs, basis, chosen - n)
            tail, head, arc, steps = pivot(basis.tree, tail, head, arc)
            release(pairs, basis, tail, head, arc)
            work, block = work + _STEP * steps, block + (shortest + steps / 2 - block) / 16
            best, chosen, start, idle = least, -1, work, 0
    return work
