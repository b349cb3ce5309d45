import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA, FastICA
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

import rkhs_fast as rk
from rkhs_fast.solvers.ica.contrast import Contrast
from rkhs_fast.solvers.ica.descent import turned
from tests.sources import LAWS, amari_error, mixture


@pytest.fixture
def x(rng):
    return mixture(rng, ["exponential", "uniform", "laplace"], 600)[0]


def fitted(x, *count, **options):
    return rk.KernelICA(*count, random_state=0, **options).fit(x)


@parametrize_with_checks([rk.KernelICA()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_contrast_is_close_to_that_of_whole_gram_matrices(rng):
    sources = rng.normal(size=(3, 3)) @ rng.uniform(-1, 1, (3, 80))
    contrast, roots = Contrast(1.0, 80), []
    for values in sources:
        variances, axes = np.linalg.eigh(np.exp(-np.square(values[:, None] - values) / 2))
        roots.append(axes * np.sqrt(variances.clip(0)))

    def log_volume(features):
        covariance = np.cov(features.T, bias=True)
        return np.linalg.slogdet(covariance + contrast.ridge * np.eye(len(covariance)))[1]

    expected = (sum(map(log_volume, roots)) - log_volume(np.hstack(roots))) / 2
    assert contrast(sources)[0] == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize(("bandwidth", "size"), [(1.0, 101), (0.25, 4000)])
def test_the_gradient_matches_finite_differences(bandwidth, size, rng):
    problem = rng.exponential(size=(4, size)) - 1, Contrast(bandwidth, size)
    angles = 20 * rng.normal(size=6)
    differences = [
        (turned(angles + step, *problem)[0] - turned(angles - step, *problem)[0]) / 2e-3
        for step in 1e-3 * np.eye(6)
    ]
    np.testing.assert_allclose(turned(angles, *problem)[1], differences, rtol=1e-5, atol=1e-9)


@pytest.mark.parametrize("law", LAWS)
def test_every_start_separates_the_sources(law, rng):
    for seed in range(3):
        x, mixing = mixture(rng, [law] * 3, 5000)
        assert amari_error(rk.KernelICA(random_state=seed).fit(x).components_ @ mixing) < 0.04


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_median_error_is_below_fastica(rng):
    errors = []
    for _ in range(11):
        x, mixing = mixture(rng, rng.choice(list(LAWS), 4), 5000)
        models = fitted(x), FastICA(random_state=0).fit(x)
        errors.append([amari_error(model.components_ @ mixing) for model in models])
    ours, theirs = np.median(errors, axis=0)
    assert ours < theirs


def test_the_bandwidth_narrows_for_fine_modes_but_not_for_dependent_data(rng):
    assert fitted(mixture(rng, ["seven modes"] * 3, 5000)[0]).bandwidth_ < 1
    t = rng.normal(size=2000)
    assert fitted(np.column_stack([t, t**2, np.sin(3 * t)])).bandwidth_ == 1


def test_sources_are_white_and_mix_back(x):
    model = fitted(x)
    sources = model.transform(x)
    np.testing.assert_allclose(sources.T @ sources / len(x), np.eye(3), atol=1e-10)
    np.testing.assert_allclose(model.inverse_transform(sources), x, atol=1e-10)
    with pytest.raises(ValueError, match="2 columns, but there are 3 sources"):
        model.inverse_transform(sources[:, :2])


def test_order_and_signs_do_not_depend_on_the_start(x):
    other = rk.KernelICA(n_init=3, random_state=5).fit(x[::-1])
    np.testing.assert_allclose(other.mixing_, fitted(x).mixing_, atol=0.01)


def test_fewer_components_span_the_principal_ones(x):
    model, pca = fitted(x, 2), PCA(2).fit(x)
    expected = pca.inverse_transform(pca.transform(x))
    np.testing.assert_allclose(model.inverse_transform(model.transform(x)), expected, atol=1e-10)


def test_units_offsets_and_idle_columns_leave_the_sources(x):
    shifted = x + 1.7e9
    padded = np.column_stack([shifted, shifted[:, 0] + shifted[:, 1], np.full(len(x), 0.1)])
    padded[::2, -1] = 0.3 - 0.2  # constant but for rounding
    expected = fitted(x).transform(x)
    for changed in (x * [1e-150, 1, 1e150], x * 1e-200, x * 1e290, padded):
        sources = fitted(changed).transform(changed)
        assert sources.shape == x.shape
        assert amari_error(sources.T @ expected) < 1e-3


def test_the_step_limit_warns(x):
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        assert fitted(x, max_iter=1).n_iter_ == 1


def test_too_many_sources_are_refused_at_once(x, monkeypatch):
    monkeypatch.setattr("rkhs_fast.runtime.memory.LEAST_MEMORY", 0)
    monkeypatch.setattr("rkhs_fast.runtime.memory.memory_limit", lambda: 20 * x.nbytes)
    with pytest.raises(MemoryError, match="set n_components"):
        fitted(x)


def test_a_saved_model_loads_whole(x, tmp_path):
    table = pd.DataFrame(x, columns=list("abc"))
    model = fitted(table, bandwidth=0.7)
    model.save(tmp_path / "model")
    loaded = rk.load(tmp_path / "model")
    np.testing.assert_equal(vars(loaded), vars(model))
    assert np.array_equal(loaded.transform(table[list("cab")]), model.transform(table))


@pytest.mark.parametrize(
    ("options", "rows", "message"),
    [
        ({"n_components": 4}, 9, "rank 3 .* too low for n_components=4"),
        ({}, 1, "rank 0 .*n_samples=1"),
        ({"n_init": 0}, 9, "n_init must be a positive integer"),
        ({"bandwidth": "median"}, 9, "bandwidth must be 'auto' or"),
        ({"tol": -1}, 9, "tol must be"),
    ],
)
def test_bad_input_is_named(options, rows, message, x):
    with pytest.raises(ValueError, match=message):
        rk.KernelICA(**options).fit(x[:rows])


@pytest.mark.parametrize("seed", [33, 39, 76, 90])
def test_a_start_that_leaves_binary_sources_mixed_is_not_the_last(seed):
    rng = np.random.default_rng(seed)
    mixing = rng.normal(size=(4, 4))
    model = rk.KernelICA(random_state=seed).fit(rng.integers(2, size=(3000, 4)) @ mixing.T)
    assert abs(model.components_ @ mixing).max(axis=1) == pytest.approx([2] * 4, abs=0.05)
