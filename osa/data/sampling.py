"""The users and items of a seeded sub-market."""

import numpy as np

from osa.data.arrays import Positions
from osa.data.pairs import PairValues, SparsePairs


def sample_pairs(
    values: PairValues, rng: np.random.Generator, n_pairs: int
) -> tuple[Positions, Positions]:
    """Sorted users and items with about `n_pairs` of `values` between them."""
    if isinstance(values, SparsePairs):
        return sample_stored(values, rng, n_pairs)
    return sample_grid(values.shape, rng, n_pairs)


def sample_grid(
    shape: tuple[int, int], rng: np.random.Generator, n_pairs: int
) -> tuple[Positions, Positions]:
    """Sorted users and items, at random, with about `n_pairs` between them."""
    n_items = min(shape[1], max(int(n_pairs**0.5), n_pairs // max(shape[0], 1)))
    n_users = min(shape[0], n_pairs // max(n_items, 1))
    return _some(shape[0], n_users, rng), _some(shape[1], n_items, rng)


def sample_stored(
    pairs: SparsePairs, rng: np.random.Generator, n_pairs: int
) -> tuple[Positions, Positions]:
    """Sorted users and items with about `n_pairs` stored between them.

    Two random sides would share almost no pair, so the users are drawn from the items' own.
    """
    order = rng.permutation(pairs.shape[1])
    counted = np.minimum(np.diff(pairs.starts)[order], n_pairs**0.5)
    items = np.sort(order[: np.searchsorted(np.cumsum(counted), 2 * n_pairs) + 1])
    degree = np.bincount(pairs.of_items(items).user, minlength=pairs.n_users)
    # Those with most pairs come first, since it is they who tie the items together.
    order = np.argsort(rng.random(pairs.n_users) - degree)[: np.count_nonzero(degree)]
    return np.sort(order[: np.searchsorted(np.cumsum(degree[order]), n_pairs) + 1]), items


def _some(total: int, count: int, rng: np.random.Generator) -> Positions:
    return np.sort(rng.choice(total, count, replace=False))
