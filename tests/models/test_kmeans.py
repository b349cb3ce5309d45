import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs, make_circles
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel
from sklearn.utils.estimator_checks import parametrize_with_checks

import rkhs_fast as rk
from rkhs_fast.kernels import Constant, Energy, Gaussian, Linear


def assert_settled(model, matrix, weights):
    """Each row is in the cluster with the nearest mean, and `inertia_` sums those distances."""
    shares = np.eye(model.n_clusters)[model.labels_] * weights[:, None]
    assert shares.any(axis=0).all()
    shares /= shares.sum(axis=0)
    distances = (
        matrix.diagonal()[:, None] - 2 * matrix @ shares + np.diag(shares.T @ matrix @ shares)
    )
    own = distances[np.arange(len(matrix)), model.labels_]
    np.testing.assert_allclose(own, distances.min(axis=1), atol=1e-9)
    assert model.inertia_ == pytest.approx(weights @ own, abs=1e-9)


@pytest.mark.filterwarnings("ignore:X has . distinct rows")
@parametrize_with_checks([rk.KernelKMeans(), rk.KernelKMeans(3, rank=30)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kernel", ["rbf", "linear", Energy()])
@pytest.mark.parametrize(("rows", "clusters"), [(90, 1), (200, 5), (1700, 5), (1700, 40)])
def test_the_result_is_a_fixed_point_of_exact_k_means(kernel, rows, clusters, rng):
    x, weights = rng.normal(size=(rows, 4)), rng.exponential(size=rows)
    weights[:3] = 0
    model = rk.KernelKMeans(clusters, kernel=kernel, tol=0, random_state=0).fit(x, None, weights)
    assert_settled(model, rk.gram(x, kernel=model.kernel_), weights)
    assert np.array_equal(model.predict(x), model.labels_)


@given(st.integers(1, 12), st.integers(0, 1000), st.sampled_from([0, 30]))
def test_no_cluster_is_empty_whatever_the_weights(clusters, seed, digits):
    rng = np.random.default_rng(seed)
    x, weights = rng.standard_cauchy((14, 1)), 0.1 ** rng.uniform(0, digits, 14)
    model = rk.KernelKMeans(clusters, gamma=1, tol=0, random_state=seed).fit(x, None, weights)
    assert_settled(model, rk.gram(x, kernel=model.kernel_), weights)


@pytest.mark.parametrize("rank", [None, 3])
@pytest.mark.parametrize("value", [0, 1])
def test_rows_that_the_kernel_cannot_tell_apart_still_fill_the_clusters(value, rank, rng):
    model = rk.KernelKMeans(4, kernel=Constant(value), rank=rank).fit(rng.normal(size=(20, 2)))
    assert (set(model.labels_), model.n_iter_) == ({0, 1, 2, 3}, 1)


def test_fewer_distinct_rows_than_clusters_warns():
    with pytest.warns(ConvergenceWarning, match="2 distinct rows"):
        model = rk.KernelKMeans(3).fit([[0], [0], [1], [1]])
    assert (sorted(model.labels_), model.inertia_) == ([0, 0, 1, 1], 0)


@pytest.mark.parametrize("rank", [None, 60])
def test_it_separates_rings(rank):
    x, ring = make_circles(1800, factor=0.2, noise=0.04, random_state=0)
    model = rk.KernelKMeans(2, gamma=3, rank=rank, n_init=10, random_state=0).fit(x[:1600])
    assert adjusted_rand_score(ring, model.predict(x)) == 1


def test_the_linear_kernel_matches_scikit_learn():
    x, _ = make_blobs(300, centers=5, random_state=1)
    ours = rk.KernelKMeans(5, kernel="linear", n_init=10, random_state=0).fit(x)
    assert ours.inertia_ == pytest.approx(
        KMeans(5, n_init=10, tol=0, random_state=0).fit(x).inertia_
    )


def test_inertia_at_a_rank_measures_to_the_centres_that_predict(rng):
    x = rng.normal(size=(400, 3))
    model = rk.KernelKMeans(4, gamma=0.5, rank=20, random_state=0).fit(x)
    centres, coefficients = model.centres_, model.coefficients_
    norms = np.diag(coefficients.T @ rbf_kernel(centres, gamma=0.5) @ coefficients)
    distances = 1 - 2 * rbf_kernel(x, centres, gamma=0.5) @ coefficients + norms
    assert (len(centres), model.inertia_) == (20, pytest.approx(distances.min(axis=1).sum()))
    assert np.array_equal(distances.argmin(axis=1), model.labels_)


def test_more_starts_find_a_lower_inertia(rng):
    x = rng.normal(size=(300, 3))
    one, many = (rk.KernelKMeans(12, n_init=n, random_state=0).fit(x).inertia_ for n in (1, 20))
    assert many < one


def test_weights_count_as_repeats_in_any_order(rng):
    x, counts = rng.normal(size=(80, 2)), rng.integers(4, size=80)
    weighted = rk.KernelKMeans(random_state=0).fit(x, sample_weight=counts)
    repeated = rk.KernelKMeans(random_state=0).fit(rng.permutation(np.repeat(x, counts, axis=0)))
    assert weighted.inertia_ == repeated.inertia_
    assert np.array_equal(weighted.labels_, repeated.predict(x))


@pytest.mark.parametrize("kernel", ["rbf", Linear(), Gaussian()])
@pytest.mark.parametrize(("unit", "offset"), [(1e150, 0), (1e-150, 0), (1, 1.7e9)])
def test_offsets_and_units_change_no_cluster(kernel, unit, offset):
    x, blob = make_blobs(90, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    model = rk.KernelKMeans(3, kernel=kernel, n_init=3, random_state=0).fit(x * unit + offset)
    assert adjusted_rand_score(blob, model.predict(x * unit + offset)) == 1


@pytest.mark.parametrize("rank", [None, 3])
def test_precomputed_kernels_and_squared_distances(rank, rng):
    x, weights = rng.normal(size=(70, 3)), np.arange(70) % 3
    for matrix in x @ x.T, euclidean_distances(x, squared=True) / -2:
        model = rk.KernelKMeans(4, kernel="precomputed", rank=rank, tol=0, random_state=0)
        assert_settled(model.fit(matrix, sample_weight=weights), x @ x.T, weights)
        assert np.array_equal(model.predict(matrix[:9]), model.labels_[:9])


def test_any_thread_count_gives_the_same_model_which_loads_whole(rng, tmp_path):
    x = rng.normal(size=(1700, 4))
    with rk.config_context(threads=1):
        rk.KernelKMeans(random_state=0).fit(x).save(tmp_path / "model")
    with rk.config_context(threads=3):
        model = rk.KernelKMeans(random_state=0).fit(x)
    x[:] = 0
    np.testing.assert_equal(vars(rk.load(tmp_path / "model")), vars(model))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_clusters": 10}, "more than the rows"),
        ({"n_clusters": 2.5}, "n_clusters must be a positive integer"),
        ({"rank": 0}, "rank must be"),
        ({"n_init": "all"}, "n_init must be"),
        ({"kernel": "precomputed", "rank": 5}, "positive semi-definite"),
    ],
)
def test_bad_parameters_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        rk.KernelKMeans(**options).fit(2 - np.eye(9))
