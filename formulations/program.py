"""A cvxpy problem whose parts have names."""

from typing import Any

import cvxpy as cp


class Program(cp.Problem):
    """`quantity` has one entry a pair, and `surplus` one a user. `limits` names each constraint.

    `pairs` is a table of the user and the item of each entry of `quantity`. A model knows no
    ids, so it is left for the caller to fill in.
    """

    def __init__(
        self,
        objective: cp.Minimize | cp.Maximize,
        limits: dict[str, cp.Constraint],
        quantity: cp.Expression,
        surplus: cp.Expression,
    ) -> None:
        super().__init__(objective, list(limits.values()))
        self.limits = limits
        self.quantity = quantity
        self.surplus = surplus
        self.pairs: Any = None
