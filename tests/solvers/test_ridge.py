import numpy as np
import pytest
from numpy.testing import assert_allclose

from rkhs_fast.solvers.ridge import nystrom
from rkhs_fast.solvers.ridge.exact import solve_exactly, solve_for_weights
from rkhs_fast.solvers.ridge.paths import leave_one_out_errors, solve_within_norm
from rkhs_fast.solvers.ridge.problem import Ridge


@pytest.fixture
def problem(gaussian_matrix, rng):
    def make(size, outputs=2):
        matrix, dense = gaussian_matrix(size)
        targets = np.sin(matrix.points[:, :outputs]) + 0.1 * rng.normal(size=(size, outputs))
        return Ridge(matrix, targets, rng.uniform(0.2, 3, size), 0.05), dense

    return make


def dense_coefficients(ridge, dense):
    weights = ridge.weights[:, None]
    system = weights * dense + ridge.alpha * np.eye(len(dense))
    return np.linalg.solve(system, weights * ridge.targets)


@pytest.mark.parametrize("solver", ["cholesky", "cg"])
def test_each_exact_solver_agrees_with_a_dense_solve(solver, problem):
    ridge, dense = problem(151)
    fit = solve_exactly(ridge, solver)
    assert fit.solver == solver
    assert_allclose(fit.coefficients, dense_coefficients(ridge, dense), atol=1e-6)


@pytest.mark.parametrize(("size", "rank"), [(151, 20), (401, 20)], ids=["all rows", "sampled"])
def test_a_low_rank_fit_is_the_best_on_its_centres(size, rank, problem, monkeypatch):
    monkeypatch.setattr(nystrom, "_FEWEST_SAMPLED", 1)
    ridge, dense = problem(size)
    fit = nystrom.solve_at_rank(ridge, rank)
    across = dense[fit.centres]
    system = across * ridge.weights @ across.T + ridge.alpha * across[:, fit.centres]
    expected = np.linalg.solve(system, across * ridge.weights @ ridge.targets)
    assert len(fit.centres) == rank
    assert_allclose(across.T @ fit.coefficients, across.T @ expected, atol=1e-6)


def test_a_linear_functions_weights_solve_the_normal_equations(rng):
    points, targets, weights = rng.normal(size=(41, 3)), rng.normal(size=(41, 2)), rng.random(41)
    found, _ = solve_for_weights(points, targets, weights, 0.3)
    weighted = points.T * weights
    assert_allclose((weighted @ points + 0.3 * np.eye(3)) @ found, weighted @ targets)


def test_leave_one_out_errors_are_those_of_refitting(problem):
    (ridge, dense), alphas = problem(23), np.array([0.01, 1.0])
    found = leave_one_out_errors(ridge, alphas)
    for row in range(23):
        weights = ridge.weights.copy()
        weights[row] -= min(weights[row], 1)
        for errors, alpha in zip(found[row].T, alphas, strict=True):
            coefficients = dense_coefficients(ridge._replace(weights=weights, alpha=alpha), dense)
            assert_allclose(errors, ridge.targets[row] - dense[row] @ coefficients, atol=1e-8)


def test_a_limit_on_the_norm_is_met_by_the_ridge_fit_at_the_alpha_returned(problem):
    ridge, dense = problem(53, outputs=1)
    fit, alpha = solve_within_norm(ridge, 1.5, lambda each: solve_exactly(each, "cholesky"))
    assert 1.5 - 1e-6 < np.sqrt(fit.coefficients.T @ dense @ fit.coefficients).item() <= 1.5
    expected = dense_coefficients(ridge._replace(alpha=alpha), dense)
    assert_allclose(fit.coefficients, expected, atol=1e-7)
