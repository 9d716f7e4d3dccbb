"""Algorithm 1 of the PER paper: gradient descent on the quantities, with penalties for limits."""

from osa.backends.penalty.schedule import Penalty

__all__ = ["Penalty"]
