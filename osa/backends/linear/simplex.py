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
from osa.backends.linear.working_set import LONGEST_CALL, WorkingSet, item_choice
from osa.compiler import bare_kernel
from osa.data.arrays import Floats, Positions
from osa.sweeps.listing import NOISE

_RUNS = 1024
_NEAR = 1  # in recent gains: how far from gaining an item may be, and still be read in every pass


def simplex(
    pairs: WorkingSet, reach: Floats, least: float, budget: float, settings: Settings
) -> float:
    """Pivot until no unit gains more than `least`, among prices within `reach` of the users' own.

    A user whose price would go further passes its limits instead. Returns the work done, in pairs
    and nodes read, or `inf` if the budget or the time ran out.
    """
    basis, work = basis_of(pairs, reach), 0
    order = _scattered(len(pairs.item_capacity) + len(pairs.user_price))
    near = np.empty_like(order)
    longest = max(LONGEST_CALL, 8 * (len(pairs.user) + len(near)))
    while work < budget and not settings.out_of_time():
        allowed = int(min(budget - work, longest)) + 1
        done = _pivot_on(pairs, basis, order, near, float(least), allowed)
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
def _pivot_on(
    pairs: WorkingSet, basis: Basis, order: Positions, near: Positions, least: float, budget: int
) -> int:
    """Read items and users in turn, and after each block of them pivot on the best.

    A block costs about half a pivot. A pass over all keeps those that are `near` to gaining, and
    only they are read until none gains, or until that has cost a few such passes.
    """
    n, price = len(pairs.item_capacity), basis.tree.price
    work = due = count = 0
    block = recent = 0.0
    while work < budget:
        whole, kept, pivoted = work >= due, 0, False
        if whole:
            count, due = len(near), work + 3 * (len(pairs.user) + len(near))
        best, chosen, start = least, -1, work
        for place in range(count):
            c = order[place] if whole else near[place]
            if c < n:
                wanted, held, _, _ = item_choice(pairs, c, price, basis.item_load[c], NOISE)
                gain = item_gain(basis, c, wanted, held)
                work += pairs.starts[c + 1] - pairs.starts[c] + 4
            else:
                gain = user_move(pairs, basis, c - n)[0] if basis.tree.depth[c - n] > 1 else 0.0
                work += 2
            near[kept] = c
            kept += (gain >= -_NEAR * recent) | (not whole)
            if gain > best:
                best, chosen = gain, c
            if chosen >= 0 and (work - start >= block or place == count - 1):
                if chosen < n:
                    tail, head, arc = item_move(pairs, basis, chosen)
                else:
                    _, tail, head, arc = user_move(pairs, basis, chosen - n)
                tail, head, arc, steps = pivot(basis.tree, tail, head, arc)
                release(pairs, basis, tail, head, arc)
                block, recent = block + (steps / 2 + 20 - block) / 16, recent + (best - recent) / 16
                work += steps
                best, chosen, start, pivoted = least, -1, work, True
                if work >= budget:
                    break
        if whole and not pivoted:
            break
        count, due = kept, due if pivoted else 0
    return work
