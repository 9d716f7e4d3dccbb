"""The dual's Hessian in the logarithm of the weights: a graph Laplacian, and solves with it.

Raising a user's weight takes an item from its other buyers, so each item links all its buyers:
`(H v)_i = sum_j h_ij (v_i - mean_j)`, where `mean_j` is the mean of `v` under `h_.j`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from osa.data.arrays import Floats, Mask, Positions
from osa.sweeps.compiler import kernel, vector_kernel
from osa.sweeps.workers import Threads

_MOST_ITERATIONS = 200
_WORTH_THREADS = 1 << 19  # links in all


class Links(NamedTuple):
    """The terms `h` of some items, laid out as sparse pairs are."""

    starts: Positions
    user: Positions
    strength: Floats


@dataclass(frozen=True, eq=False)
class Hessian:
    """The Laplacian of `links`, times `factor`. `diagonal` has the factor in it already."""

    links: Sequence[Links]
    diagonal: Floats
    threads: Threads
    factor: float = 1.0

    def times(self, vector: Floats) -> Floats:
        product = np.zeros(len(vector))
        if sum(len(part.user) for part in self.links) > _WORTH_THREADS:
            for piece in self.threads.map(_product, vector, self.links):
                product += piece
        else:
            for part in self.links:
                _add_product(*part, vector, product)
        return self.factor * product

    def solve(self, shift: Floats, right: Floats, free: Mask, enough: Floats) -> Floats:
        """Solve `(H + diag(shift)) x = right` for the `free` users, by conjugate gradients.

        It stops once each user's residual is within `enough`. A norm would not see light users.
        """
        preconditioner = np.divide(1, self.diagonal + shift, out=np.zeros(len(shift)), where=free)
        x, residual = np.zeros(len(right)), right * free
        direction = preconditioner * residual
        energy = residual @ direction
        for _ in range(_MOST_ITERATIONS):
            image = (self.times(direction) + shift * direction) * free
            curvature = direction @ image
            if not (curvature > 0 and energy > 0):
                break
            x += energy / curvature * direction
            residual -= energy / curvature * image
            if (np.abs(residual) <= enough).all():
                break
            scaled = preconditioner * residual
            energy, previous = residual @ scaled, energy
            direction = scaled + energy / previous * direction
        return x


def merged(strength: Floats) -> Links:
    """The links of many items, as if they were one whose price follows all its buyers.

    This overstates the Hessian, so steps stay safe. It is close when everybody buys everything.
    """
    return Links(np.array([0, len(strength)]), np.arange(len(strength), dtype=np.int32), strength)


def _product(vector: Floats, links: Links) -> Floats:
    product = np.zeros(len(vector))
    _add_product(*links, vector, product)
    return product


@kernel
def _add_product(
    starts: Positions, user: Positions, strength: Floats, vector: Floats, product: Floats
) -> None:
    for j in range(len(starts) - 1):
        # A lone buyer competes with nobody, and their term would be nothing but rounding.
        if starts[j + 1] - starts[j] > 1:
            mean = _mean(starts[j], starts[j + 1], user, strength, vector)
            for e in range(np.uint64(starts[j]), np.uint64(starts[j + 1])):
                i = np.uint32(user[e])
                product[i] += strength[e] * (vector[i] - mean)


@kernel
def fill_means(
    starts: Positions, user: Positions, strength: Floats, vector: Floats, means: Floats
) -> None:
    """How far each log shadow price moves if the log weights move by `vector`."""
    for j in range(len(starts) - 1):
        means[j] = _mean(starts[j], starts[j + 1], user, strength, vector)


@vector_kernel
def _mean(start: int, stop: int, user: Positions, strength: Floats, vector: Floats) -> float:
    total = moment = 0.0
    for e in range(np.uint64(start), np.uint64(stop)):
        total += strength[e]
        moment += strength[e] * vector[np.uint32(user[e])]
    return moment / total if total > 0 else 0.0
