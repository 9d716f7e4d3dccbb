"""Any linear program over pairs with limits on both sides."""

import cvxpy as cp
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from formulations.program import Program

Floats = NDArray[np.floating]
Positions = NDArray[np.integer]


def assignment(
    user: Positions,
    item: Positions,
    *,
    value: Floats,
    pair_capacity: Floats,
    user_capacity: Floats,
    item_capacity: Floats,
    user_minimum: Floats,
    item_minimum: Floats,
    maximize: bool = True,
) -> Program:
    """Pair `p` joins `user[p]` and `item[p]`.

        maximise or minimise  sum_p value_p quantity_p
        subject to            0 <= quantity <= pair_capacity
                              user_minimum <= each user's total <= user_capacity
                              item_minimum <= each item's total <= item_capacity

    Each limit has a row for every finite capacity, or every positive minimum, in order.
    """
    pairs, ones = np.arange(len(user)), np.ones(len(user))
    by_user = csr_array((ones, (user, pairs)), (len(user_capacity), len(pairs)))
    by_item = csr_array((ones, (item, pairs)), (len(item_capacity), len(pairs)))
    quantity = cp.Variable(len(pairs), bounds=[0 * ones, pair_capacity], name="quantity")
    limits = {}
    for side, totals, minimum, capacity in (
        ("user", by_user, user_minimum, user_capacity),
        ("item", by_item, item_minimum, item_capacity),
    ):
        if (rows := capacity < np.inf).any():
            limits[f"{side}_capacity"] = totals[rows] @ quantity <= capacity[rows]
        if (rows := minimum > 0).any():
            limits[f"{side}_minimum"] = totals[rows] @ quantity >= minimum[rows]
    objective = (cp.Maximize if maximize else cp.Minimize)(value @ quantity)
    return Program(objective, limits, quantity, by_user @ cp.multiply(value, quantity))
