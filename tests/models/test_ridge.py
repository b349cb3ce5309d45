import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge as Reference

import rkhs_fast as rk
from rkhs_fast.kernels import Gaussian, Matern
from rkhs_fast.solvers import cholesky
from rkhs_fast.solvers.ridge import nystrom
from tests.catalogue import G


def regression(rng, size, outputs=2):
    x = rng.normal(size=(size, 3))
    return x, np.sin(x[:, :outputs] * 2) + 0.1 * rng.normal(size=(size, outputs))


@pytest.mark.parametrize("solver", ["auto", "cholesky", "cg"])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "laplacian", "precomputed"])
@pytest.mark.parametrize("alpha", [0.1, [0.01, 3]])
def test_predictions_and_coefficients_match_scikit_learn(alpha, kernel, solver, rng, monkeypatch):
    monkeypatch.setattr(cholesky, "_BLOCK", 70)
    (x, y), weights = regression(rng, 250), rng.integers(0, 3, 250) * 0.7
    x[:20] = x[20:40]
    x = rk.gram(x, kernel=Matern()) if kernel == "precomputed" else x
    ours = rk.KernelRidge(alpha, kernel=kernel, solver=solver).fit(x, y, weights)
    theirs = Reference(alpha, kernel=kernel).fit(x, y, weights)
    np.testing.assert_allclose(ours.predict(x), theirs.predict(x), atol=1e-6)
    np.testing.assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=1e-5)
    assert ours.solver_ == solver.replace("auto", "primal" if kernel == "linear" else "cholesky")
    assert kernel == "precomputed" or np.array_equal(ours.X_fit_, x)
    assert ours.residual_ < 1e-7


@pytest.mark.slow
@pytest.mark.parametrize(
    ("bandwidth", "alpha", "solver"), [(2, 0.1, "cg"), (0.5, 1e-5, "cholesky")]
)
def test_auto_iterates_while_that_pays(bandwidth, alpha, solver, rng):
    x, y = regression(rng, 3500, 1)
    ours = rk.KernelRidge(alpha, kernel=Gaussian(bandwidth)).fit(x, y[:, 0])
    expected = Reference(alpha, kernel="rbf", gamma=0.5 / bandwidth**2).fit(x, y[:, 0]).predict(x)
    np.testing.assert_allclose(ours.predict(x), expected, atol=1e-6)
    assert ours.solver_ == solver


@pytest.mark.parametrize("options", [{"solver": "cholesky"}, {"solver": "cg"}, {"rank": 5}])
@pytest.mark.parametrize("apart", [0, 1e-12])
@pytest.mark.parametrize("alpha", [1e-15, 0])
def test_repeated_points_are_averaged_when_alpha_vanishes(alpha, apart, options):
    model = rk.KernelRidge(alpha, kernel=G, **options).fit([[0], [apart], [1]], [0, 2, 5])
    assert model.predict([[0], [1]]) == pytest.approx([1, 5], abs=1e-6)


@pytest.mark.parametrize("solver", ["auto", "cholesky"])
def test_a_singular_linear_kernel_gives_least_squares(solver, rng):
    x, y = regression(rng, 100)
    expected = x @ np.linalg.lstsq(x, y)[0]
    np.testing.assert_allclose(
        rk.KernelRidge(1e-14, solver=solver).fit(x, y).predict(x), expected, atol=1e-9
    )


@pytest.mark.slow
@pytest.mark.parametrize(("size", "rank"), [(300, 40), (2500, 40), (14_000, 1100)])
def test_a_rank_gives_the_best_function_on_its_centres(size, rank, rng, monkeypatch):
    monkeypatch.setattr(nystrom, "_FEWEST_SAMPLED", 500)
    (x, y), weights, kernel = regression(rng, size), rng.random(size), Matern(1.0)
    model = rk.KernelRidge(0.3, kernel=kernel, rank=rank).fit(x, y, weights)
    assert np.array_equal(x[model.support_], model.centres_)
    assert len(model.centres_) == rank
    tall, square = rk.gram(x, model.centres_, kernel=kernel), rk.gram(model.centres_, kernel=kernel)
    best = np.linalg.solve(tall.T * weights @ tall + 0.3 * square, tall.T * weights @ y)
    np.testing.assert_allclose(model.predict(x), tall @ best, atol=1e-4)


@pytest.mark.parametrize("options", [{}, {"solver": "cg"}, {"rank": 200}])
def test_a_norm_limit_is_met_by_the_ridge_solution_that_reaches_it(options, rng):
    x, y = regression(rng, 120)
    model = rk.KernelRidge(kernel=G, max_norm=1.5, **options).fit(x, y)
    c = model.coefficients_
    assert np.diag(c.T @ rk.gram(model.centres_, kernel=G) @ c) == pytest.approx([2.25, 2.25])
    expected = Reference(model.alpha_, kernel="rbf", gamma=1).fit(x, y).predict(x)
    np.testing.assert_allclose(model.predict(x), expected, atol=1e-6)


def test_a_huge_column_does_not_hide_the_others(rng):
    z = rng.normal(size=(500, 2))
    x = np.c_[1e7 * (1 + z[:, 0] / 10), z[:, 1]]
    assert rk.KernelRidge().fit(x, z[:, 1]).score(x, z[:, 1]) > 0.999
    for model in rk.KernelRidge(kernel="poly"), rk.KernelRidgeCV():
        with pytest.raises(np.linalg.LinAlgError, match="scale the columns"):
            model.fit(x, z[:, 1])


def test_an_indefinite_matrix_is_refused(rng):
    x, y = regression(rng, 200)
    with pytest.raises(np.linalg.LinAlgError, match="not positive semi-definite"):
        rk.KernelRidge(kernel="precomputed").fit(np.tanh(x @ x.T + 1), y)


@pytest.mark.parametrize("scale", [1e-170, 1e160])
def test_neither_the_targets_unit_nor_single_precision_costs_digits(scale, rng):
    x, y = regression(rng, 100)
    model = rk.KernelRidge(1e-5, kernel="rbf", solver="cg")
    expected = model.fit(x, y).predict(x)
    with rk.config_context(precision="single"):
        np.testing.assert_allclose(model.fit(x, scale * y).predict(x) / scale, expected, atol=1e-6)


def test_a_rank_finds_rare_rows_and_heavy_ones(rng):
    x = np.c_[rng.normal(size=(60_000, 2)), np.eye(60_000, 8)]
    y = x @ np.r_[1, 1, [100] * 8]
    np.testing.assert_allclose(rk.KernelRidge(1e-6, rank=50).fit(x, y).predict(x), y, atol=1e-3)
    weights = np.where(np.arange(60_000) < 30, 1, 1e-12)
    model = rk.KernelRidge(1e-4, kernel=Gaussian(0.1), rank=60).fit(x[:, :2], x[:, 0], weights)
    assert model.score(x[:30, :2], x[:30, 0]) > 0.999


def test_a_slack_norm_limit_interpolates():
    model = rk.KernelRidge(kernel=G, max_norm=100).fit([[0], [1]], [1, 5])
    assert (model.alpha_, *model.predict([[0], [1]])) == pytest.approx([0, 1, 5])


def test_leave_one_out_errors_match_refitting(rng):
    (x, y), alphas = regression(rng, 25), [1e-4, 0.05, 10]
    x[1], weights = x[0], rng.choice([0.3, 1, 3], 25)
    model = rk.KernelRidgeCV(alphas, kernel="rbf").fit(x, y, weights)
    expected = np.empty((25, 2, 3))
    for row, at in np.ndindex(25, 3):
        others = np.maximum(weights - (np.arange(25) == row), 0)
        refit = Reference(alphas[at], kernel="rbf").fit(x, y, others)
        expected[row, :, at] = (y[row] - refit.predict(x[[row]])[0]) ** 2
    np.testing.assert_allclose(model.cv_results_, expected, rtol=1e-6, atol=1e-10)
    assert model.alpha_ == alphas[np.argmin(weights @ expected.mean(1))]
    best = Reference(model.alpha_, kernel="rbf").fit(x, y, weights)
    np.testing.assert_allclose(model.predict(x), best.predict(x), atol=1e-8)


def test_a_factorisation_that_cannot_fit_is_refused_with_its_size(rng, monkeypatch):
    monkeypatch.setattr("rkhs_fast.runtime.memory.memory_limit", lambda: 1e6)
    with pytest.raises(MemoryError, match=r"needs 8 MB.*solver='cg'"):
        rk.KernelRidge(solver="cholesky").fit(*regression(rng, 1000))


@pytest.mark.parametrize("bound", [1e-3, 1.0, 30.0, 1e3, 1e5])
def test_max_norm_holds_on_a_matrix_that_is_nearly_singular(bound, rng):
    x, y = rng.normal(size=(200, 1)), rng.normal(size=200)
    model = rk.KernelRidge(kernel="rbf", gamma=0.5, max_norm=bound).fit(x, y)
    weights, exact = model.coefficients_.ravel(), model.centres_.astype(np.longdouble)
    assert weights @ np.exp(-0.5 * (exact - exact.T) ** 2) @ weights <= bound**2 * (1 + 1e-5)
