import numpy as np
import pytest
from numpy.testing import assert_allclose

from rkhs_fast.solvers.davidson import iterate, leading_eigenpairs
from rkhs_fast.solvers.eigenpairs import of_features, of_stored_matrix
from rkhs_fast.solvers.in_memory import Factored, Stored
from rkhs_fast.solvers.low_rank import pivoted_cholesky


def assert_leading_pairs(pairs, dense):
    centring = np.eye(len(dense)) - 1 / len(dense)
    centred, count = centring @ dense @ centring, len(pairs.values)
    assert_allclose(pairs.values, np.linalg.eigvalsh(centred)[::-1][:count], atol=1e-9)
    assert_allclose(pairs.vectors @ pairs.vectors.T, np.eye(count), atol=1e-9)
    assert_allclose(pairs.vectors @ centred, pairs.values[:, None] * pairs.vectors, atol=1e-7)


@pytest.mark.parametrize("count", [3, 53])
def test_a_stored_matrix_gives_the_dense_eigenpairs(count, gaussian_matrix):
    matrix, dense = gaussian_matrix(53)
    pairs = of_stored_matrix(matrix, count)
    assert len(pairs.values) == count
    assert_leading_pairs(pairs, dense)


@pytest.mark.parametrize("count", [2, 6])
def test_features_give_the_dense_eigenpairs_even_past_their_rank(count, rng):
    features = rng.normal(size=(53, 4)) + 3
    assert_leading_pairs(of_features(features.copy(), count), features @ features.T)


@pytest.mark.parametrize("bandwidth", [2.0, 0.15], ids=["steep spectrum", "flat spectrum"])
def test_davidson_finds_the_dense_eigenpairs(bandwidth, gaussian_matrix):
    matrix, dense = gaussian_matrix(501, bandwidth=bandwidth)
    pairs = leading_eigenpairs(matrix, 6, 1e-10, 200)
    assert pairs.converged
    assert pairs.passes > 0
    assert_leading_pairs(pairs, dense)
    assert_allclose(pairs.row_means, dense.mean(axis=1))


def test_davidson_finds_every_copy_of_a_repeated_eigenvalue():
    angles = 2 * np.pi * np.arange(499) / 499
    dense = np.exp(5 * (np.cos(angles[:, None] - angles) - 1))
    pairs = leading_eigenpairs(Stored(dense), 4, 1e-10, 200)
    assert_leading_pairs(pairs, dense)
    assert_allclose(pairs.values[::2], pairs.values[1::2])


def test_without_a_count_all_that_are_not_zero_are_found(rng):
    features = rng.normal(size=(501, 5))
    pairs = leading_eigenpairs(Factored(features), None, 1e-10, 200)
    assert len(pairs.values) == 5
    assert_leading_pairs(pairs, features @ features.T)


def test_davidson_says_when_it_runs_out_of_passes(gaussian_matrix):
    matrix, _ = gaussian_matrix(301, bandwidth=0.15)
    pairs = iterate(matrix.block(), pivoted_cholesky(matrix, np.ones(301), 5), 6, 1e-10, 2)
    assert (pairs.passes, pairs.converged) == (2, False)
