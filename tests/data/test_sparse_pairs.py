"""Stored pairs behave as the matrix that they stand for, in which NaN is an absent pair."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from osa.data.pairs import SparsePairs


def matrix(rng, shape):
    return np.where(rng.random(shape) < rng.choice([0, 0.1, 0.6, 1]), rng.random(shape), np.nan)


def stored(dense, order=lambda user, item: slice(None)):
    user, item = np.nonzero(~np.isnan(dense))
    rows = order(user, item)
    return SparsePairs.from_columns(user[rows], item[rows], dense[user, item][rows], dense.shape)


def assert_stands_for(pairs, dense):
    item, user = np.nonzero(~np.isnan(dense.T))
    assert pairs.shape == dense.shape
    assert_array_equal([pairs.user, pairs.item, pairs.value], [user, item, dense[user, item]])


@pytest.mark.parametrize("seed", range(40))
def test_stored_pairs_agree_with_their_matrix(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(1, 20, 2))
    a, b = matrix(rng, shape), matrix(rng, shape)
    pairs = stored(a, lambda user, item: rng.permutation(len(user)))
    assert_stands_for(pairs, a)
    assert_stands_for(stored(a), a)
    assert_stands_for(stored(a, lambda user, item: np.lexsort((user, item))), a)
    assert_stands_for(pairs.transposed(), a.T)
    assert_stands_for(pairs.where(pairs.value > 0.5), np.where(a > 0.5, a, np.nan))
    assert_stands_for(pairs.updated(stored(b)), np.where(np.isnan(b), a, b))
    user, item = rng.integers(0, shape, (200, 2)).T
    assert_array_equal(pairs.at(user, item, np.nan), a[user, item])
    assert not pairs.find(user, np.full(200, -1))[1].any()
    assert not pairs.find(np.full(200, -1), item)[1].any()
    marked = np.full(shape, np.nan)
    marked[user, item] = 0
    assert_stands_for(SparsePairs.from_repeats(user, item, shape), marked)
