import numpy as np
import pytest
from numpy.testing import assert_allclose

from rkhs_fast.solvers.in_memory import Factored, Stored
from rkhs_fast.solvers.low_rank import pivoted_cholesky


@pytest.mark.parametrize("rank", [1, 7, 75])
def test_the_factor_is_the_nystrom_approximation_on_its_pivots(rank, gaussian_matrix, rng):
    (matrix, dense), weights = gaussian_matrix(203), rng.uniform(0.1, 2, 203)
    factor = pivoted_cholesky(matrix, weights, rank)
    across = dense[factor.pivots]
    expected = across.T @ np.linalg.solve(across[:, factor.pivots], across)
    assert len(set(factor.pivots)) == rank
    assert_allclose(factor.features @ factor.features.T, expected, atol=1e-9)
    assert factor.error == pytest.approx(weights @ (dense - expected).diagonal())


def test_the_nystrom_map_gives_the_factors_features_and_functions(gaussian_matrix, rng):
    matrix, dense = gaussian_matrix(101)
    factor, weights = pivoted_cholesky(matrix, np.ones(101), 40), rng.normal(size=40)
    nystrom, across = factor.nystrom_map, dense[factor.pivots]
    assert_allclose(nystrom.features(across.copy()), factor.features.T, atol=1e-9)
    assert_allclose(nystrom.coefficients(weights) @ across, factor.features @ weights, atol=1e-9)


def test_a_matrix_of_low_rank_needs_no_more_pivots_than_that(rng):
    factor = pivoted_cholesky(Factored(rng.normal(size=(90, 5))), np.ones(90), 50)
    assert (len(factor.pivots), factor.error, factor.is_indefinite) == (5, 0, False)


def test_the_factor_stops_growing_within_the_trace_tolerance(gaussian_matrix):
    matrix, dense = gaussian_matrix(203)
    features = pivoted_cholesky(matrix, np.ones(203), 203, trace_tolerance=5.0).features
    assert 0 < np.trace(dense - features @ features.T) <= 5
    assert features.shape[1] < 150


def test_rows_without_weight_are_never_pivots(gaussian_matrix):
    factor = pivoted_cholesky(gaussian_matrix(60)[0], np.arange(60) % 2.0, 60)
    assert sorted(factor.pivots) == list(range(1, 60, 2))


def test_an_indefinite_matrix_has_no_factor_to_stand_for_it():
    factor = pivoted_cholesky(Stored(np.array([[1.0, 2.0], [2.0, 1.0]])), np.ones(2), 2)
    with pytest.raises(np.linalg.LinAlgError, match="not positive semi-definite"):
        factor.definite()
