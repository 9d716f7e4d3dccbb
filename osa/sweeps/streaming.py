"""Clear items over all users, and keep only totals. Memory does not grow with the pairs."""

from typing import NamedTuple

import numpy as np

from osa.compiler import bare_vector_kernel
from osa.data.arrays import Floats, Positions
from osa.economics.arithmetic import ONE
from osa.problems.shop import Shop
from osa.sweeps.clearing import clear
from osa.sweeps.formulas import link, lots, response, surplus
from osa.sweeps.product import aligned
from osa.sweeps.rows import Rows, limit_of, next_row, padded, rough_inverse, rows_of

SLACK, ROUGH_SLACK = 1e-6, 3e-3
"""How near its supply an item's demand comes before the last step, which squares the error."""
AIM = 1 - 1e-11
"""The share of supply aimed at, so that what error is left never oversells."""


class Stream(NamedTuple):
    """Totals over a chunk of items.

    `links` is each user's sum of the Hessian's terms, `shadow_price ** 2 * response / weight`.
    `quantity` is in the items' own units.
    """

    shadow_price: Floats
    sold: Floats
    surplus: Floats
    links: Floats
    quantity: Floats


def stream_chunk(
    shop: Shop, items: Positions, inverse: Floats, shadow_price: Floats, rough: bool, search: bool
) -> Stream:
    """Totals at the clearing prices if `search`, and otherwise at `shadow_price` as it is."""
    rows, limits = rows_of(shop, items, rough=rough)
    dtype, n_users = rows.tile.dtype, len(inverse)
    # Rough sums need everything near 1. Exact ones keep the very numbers of the allocation.
    least, largest = (inverse.min(), rows.unit.max()) if rough else (1.0, 1.0)
    scaled = padded(rough_inverse(inverse) if rough else inverse, rows, 1.0)
    shadow, sold = shadow_price[items] * least / rows.unit, np.empty(len(items))
    totals = aligned((3, rows.tile.shape[1]), dtype)
    slack = (ROUGH_SLACK if rough else SLACK) if search else np.inf
    worth, lot = (rows.unit / largest).astype(dtype), shop.lot[items].astype(dtype)
    _add_totals(rows, limits, scaled, slack, worth, lot, shadow, sold, totals)
    totals = totals[:, :n_users]
    if rough:
        totals = totals * np.array([[largest], [largest / least], [1.0]])
    return Stream(shadow * rows.unit / least, sold, *totals)


@bare_vector_kernel
def _add_totals(
    rows: Rows,
    limits: Floats | None,
    inverse: Floats,
    slack: float,
    worth: Floats,
    lot: Floats,
    shadow_price: Floats,
    sold: Floats,
    totals: Floats,
) -> None:
    gain, links, taken = totals[0], totals[1], totals[2]
    for j in range(len(lot)):
        a = rows.tile[next_row(rows, j, limits)]
        price, capacity, supply = rows.price[j], rows.capacity[j], rows.supply[j]
        if slack < np.inf:
            found = clear(a, inverse, limits, price, capacity, supply * AIM, shadow_price[j], slack)
            shadow_price[j] = found[1]
        shadow, total = a.dtype.type(shadow_price[j]), a.dtype.type(0)
        capacity, unit, size = min(capacity, supply), worth[j], lot[j]
        for i in range(len(a)):
            markup = shadow * inverse[i]
            per_cost, most = ONE / (price + markup), limit_of(capacity, limits, i)
            quantity = lots(a[i], price, markup, per_cost, most)
            gain[i] += unit * surplus(a[i], price, quantity)
            links[i] += unit * link(shadow, markup, response(quantity, per_cost, most))
            taken[i] += size * quantity
            total += quantity
        sold[j] = total
