"""Products with the dual's Hessian over items whose pairs are not stored."""

import numpy as np

from osa.compiler import bare_vector_kernel
from osa.data.arrays import Floats, Positions
from osa.problems.shop import Shop
from osa.sweeps.formulas import link, lots, response
from osa.sweeps.product import aligned
from osa.sweeps.rows import Rows, limit_of, next_row, padded, rows_of


def curvature_chunk(
    shop: Shop, items: Positions, inverse: Floats, shadow_price: Floats, move: Floats
) -> tuple[Floats, Floats]:
    """The Hessian of `items` times a `move` of log weights, and how far their log prices follow."""
    rows, limits = rows_of(shop, items)
    product, drift = aligned(rows.tile.shape[1:]), np.zeros(len(items))
    _add_products(
        rows,
        limits,
        padded(inverse, rows, 1.0),
        shadow_price[items],
        padded(move, rows),
        product,
        drift,
    )
    return product[: len(move)], drift


@bare_vector_kernel
def _add_products(
    rows: Rows,
    limits: Floats | None,
    inverse: Floats,
    shadow_price: Floats,
    move: Floats,
    product: Floats,
    drift: Floats,
) -> None:
    for j in range(len(drift)):
        a = rows.tile[next_row(rows, j, limits)]
        price, capacity = rows.price[j], min(rows.capacity[j], rows.supply[j])
        shadow, total, moment = shadow_price[j], 0.0, 0.0
        for i in range(len(a)):
            markup = shadow * inverse[i]
            per_cost, most = 1 / (price + markup), limit_of(capacity, limits, i)
            quantity = lots(a[i], price, markup, per_cost, most)
            a[i] = strength = link(shadow, markup, response(quantity, per_cost, most))
            total += strength
            moment += strength * move[i]
        if total > 0:
            mean = drift[j] = moment / total
            for i in range(len(a)):
                product[i] += a[i] * (move[i] - mean)
