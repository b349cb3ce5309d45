import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import decomposition
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel
from sklearn.utils.estimator_checks import parametrize_with_checks

import rkhs_fast as rk
from rkhs_fast.kernels import Constant, Energy, Gaussian, Linear
from tests.catalogue import ALL, G


def centred(matrix):
    matrix = matrix - matrix.mean(0)
    return np.asarray(matrix - matrix.mean(1)[:, None], float)


def assert_leading_pairs(model, matrix, count):
    rounding = 1e-14 * float(np.trace(matrix))  # centring cancels digits
    matrix, values, vectors = centred(matrix), model.eigenvalues_, model.eigenvectors_
    expected = np.linalg.eigvalsh(matrix)[::-1][:count]
    np.testing.assert_allclose(values, expected, rtol=1e-7, atol=1e-12 * expected[0] + rounding)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(count), atol=1e-10)
    residuals = np.linalg.norm(matrix @ vectors - vectors * values, axis=0)
    assert (residuals <= 1.1e-7 * values + 1e-12 * values[0] + rounding).all()


@parametrize_with_checks([rk.KernelPCA(), rk.KernelPCA(2, kernel="rbf")])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_parameters_and_defaults_are_scikit_learns():
    assert rk.KernelPCA().get_params() == decomposition.KernelPCA().get_params()


@pytest.mark.parametrize("shape", [(40, 3), (7, 12), (530, 3)])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_it_matches_scikit_learn_signs_and_inverse_included(kernel, shape, rng):
    x, z = rng.normal(1, 1, shape), rng.normal(1, 1, (9, shape[1]))
    options = {"kernel": kernel, "fit_inverse_transform": True, "alpha": 0.5}
    ours, theirs = rk.KernelPCA(3, **options), decomposition.KernelPCA(3, **options)
    np.testing.assert_allclose(ours.fit_transform(x), theirs.fit_transform(x), atol=1e-5)
    for name in "eigenvalues_", "eigenvectors_", "X_fit_", "gamma_", "X_transformed_fit_":
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-5)
    np.testing.assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=1e-4)
    np.testing.assert_allclose(scores := ours.transform(z), theirs.transform(z), atol=1e-5)
    back = ours.inverse_transform(scores)
    np.testing.assert_allclose(back, theirs.inverse_transform(scores), atol=1e-4)
    assert ours.get_feature_names_out().tolist() == theirs.get_feature_names_out().tolist()


@pytest.mark.parametrize("name", ["laplacian", "sinc", "combined", "energy", "constant"])
def test_our_kernels_give_the_leading_pairs(name, rng):
    (kernel, oracle), x = ALL[name](1.0), rng.normal(size=(490, 2))
    model = rk.KernelPCA(5, kernel=kernel).fit(x)
    assert_leading_pairs(model, oracle(x, x), 5)
    np.testing.assert_allclose(model.transform(x), model.fit_transform(x), atol=1e-6)


@pytest.mark.parametrize("gamma", [1e-6, 1, 100, 1e4, 1e8])
def test_steep_and_flat_spectra_converge(gamma, rng):
    x = rng.normal(size=(600, 3))
    model = rk.KernelPCA(12, kernel="rbf", gamma=gamma).fit(x)
    assert_leading_pairs(model, rk.gram(x, kernel=model.kernel_), 12)


@given(st.integers(1, 30), st.integers(1, 35), st.sampled_from(["linear", "rbf"]), st.randoms())
def test_small_samples_full_of_ties(rows, count, kernel, random):
    x = np.array([[random.randrange(3), random.randrange(2), 7] for _ in range(rows)], float)
    model = rk.KernelPCA(count, kernel=kernel).fit(x)
    assert_leading_pairs(model, x @ x.T if kernel == "linear" else rbf_kernel(x), min(rows, count))
    np.testing.assert_allclose(model.transform(x), model.fit_transform(x), atol=1e-9)


@pytest.mark.parametrize("rows", [100, 700])
def test_an_identity_matrix_has_eigenvalues_of_one(rows):
    model = rk.KernelPCA(2, kernel=G).fit(100.0 * np.arange(rows)[:, None])
    assert_leading_pairs(model, np.eye(rows), 2)


def test_repeated_eigenvalues_are_all_found():
    angles = np.linspace(0, 2 * np.pi, 600, endpoint=False)
    x = np.column_stack([np.cos(angles), np.sin(angles)])
    model = rk.KernelPCA(7, kernel="rbf", gamma=300).fit(x)
    assert_leading_pairs(model, rbf_kernel(x, gamma=300), 7)


def test_clusters_that_no_pivot_reaches_are_found():
    x = 100.0 * np.repeat(np.arange(2000), [3] * 6 + [2] * 1994)[:, None]
    np.testing.assert_allclose(rk.KernelPCA(5, kernel=G).fit(x).eigenvalues_, 3)


def test_linear_pca_far_from_the_origin():
    model = rk.KernelPCA().fit(1.7e9 + np.arange(3)[:, None])
    np.testing.assert_allclose(model.eigenvalues_, [2])
    np.testing.assert_allclose(model.transform([[1.7e9]]), [[1]])


@pytest.mark.parametrize(("kernel", "power"), [(Linear(), 2), (Energy(), 1), (Gaussian(), 0)])
@pytest.mark.parametrize(("unit", "offset"), [(1e150, 0), (1e-150, 0), (1, 1.7e9)])
def test_offsets_and_units_only_scale_the_result(kernel, power, unit, offset, rng):
    x = rng.integers(1000, size=(500, 2)) / 64
    moved, model = x * unit + offset, rk.KernelPCA(2, kernel=kernel)
    expected = model.fit_transform(x)
    found = model.fit(moved).transform(moved) / unit ** (power / 2)
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("rows", [30, 900])
def test_zero_eigenvalues_are_removed_unless_asked_for(rows, rng):
    x, options = rng.normal(size=(rows, 2)), {"kernel": "poly", "degree": 2}
    assert rk.KernelPCA(**options).fit_transform(x).shape == (rows, 5)
    assert rk.KernelPCA(8, remove_zero_eig=True, **options).fit_transform(x).shape == (rows, 5)
    assert not rk.KernelPCA(8, **options).fit(x).transform(x)[:, 5:].any()
    assert rk.KernelPCA(kernel=Constant()).fit(x).transform(x).shape == (rows, 0)


@pytest.mark.parametrize("rows", [50, 520])
def test_a_precomputed_matrix_is_read_and_left_alone(rows, rng):
    x, z = rng.normal(size=(rows, 3)), rng.normal(size=(5, 3))
    matrix = rbf_kernel(x) * (1 + 1e-7 * rng.normal(size=(rows, rows)))
    matrix.flags.writeable = False
    found = rk.KernelPCA(3, kernel="precomputed").fit(matrix).transform(rbf_kernel(z, x))
    np.testing.assert_allclose(found, rk.KernelPCA(3, kernel="rbf").fit(x).transform(z), atol=1e-5)
    scaling = rk.KernelPCA(kernel="precomputed").fit(euclidean_distances(x, squared=True) / -2)
    np.testing.assert_allclose(scaling.eigenvalues_, rk.KernelPCA().fit(x).eigenvalues_)


def test_any_thread_count_gives_the_same_bits_without_a_stored_matrix(rng):
    x, model = rng.normal(size=(1700, 4)), rk.KernelPCA(4, kernel="rbf")
    with rk.config_context(threads=1):
        expected = model.fit(x).transform(x)
    with rk.config_context(threads=3):
        assert np.array_equal(model.fit(x).transform(x), expected)
    assert 0 < model.n_passes_ <= 5


def test_a_saved_model_transforms_both_ways_and_owns_its_data(rng, tmp_path):
    x = rng.normal(size=(60, 3))
    table = pd.DataFrame(x.copy(), columns=list("abc"))
    model = rk.KernelPCA(2, kernel=Gaussian([1, 2, 3]), fit_inverse_transform=True)
    scores = model.fit(x).transform(x)
    x[:] = 0
    assert np.array_equal(model.transform(table.to_numpy()), scores)
    model.fit(table).save(tmp_path / "model")
    loaded = rk.load(tmp_path / "model")
    np.testing.assert_equal(vars(loaded), vars(model))
    assert np.array_equal(loaded.transform(table[list("cab")]), scores)
    assert np.array_equal(loaded.inverse_transform(scores), model.inverse_transform(scores))


@pytest.mark.parametrize(
    ("options", "x", "message"),
    [
        ({"n_components": 0}, np.eye(3), "n_components must be a positive integer"),
        ({"eigen_solver": "qr"}, np.eye(3), "eigen_solver must be"),
        ({"kernel": "precomputed"}, np.tri(3), "must be symmetric"),
        ({"kernel": "precomputed"}, -np.eye(3), "not positive semi-definite"),
        ({"kernel": "precomputed", "fit_inverse_transform": True}, np.eye(3), "needs points"),
        ({}, 1e200 * np.eye(3), "overflow"),
    ],
)
def test_bad_input_is_named(options, x, message):
    with pytest.raises(ValueError, match=message):
        rk.KernelPCA(**options).fit(x)


def test_what_was_not_done_is_said(rng, monkeypatch):
    x = rng.normal(size=(900, 5))
    with pytest.warns(ConvergenceWarning, match="raise max_iter"):
        model = rk.KernelPCA(3, kernel="rbf", max_iter=1).fit(x)
    with pytest.raises(NotFittedError, match="fit_inverse_transform"):
        model.inverse_transform(x[:, :3])
    monkeypatch.setattr("rkhs_fast.runtime.memory.memory_limit", lambda: 1e6)
    with pytest.raises(MemoryError, match="n_components"):
        rk.KernelPCA(kernel="rbf").fit(x)
