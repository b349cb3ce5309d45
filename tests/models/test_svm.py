import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning

import rkhs_fast as rk
from rkhs_fast.kernels import Energy, Gaussian, Laplacian, Matern


def classes_of(rng, size, count=2, depth=4):
    x = rng.normal(size=(size, depth))
    score = np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] / 2 + 0.3 * rng.normal(size=size)
    return x, np.digitize(score, np.quantile(score, np.linspace(0, 1, count + 1)[1:-1]))


def column(values):
    return np.array(values, float)[:, None]


def dual_objective(model, matrix, targets, epsilon=0.0):
    beta, support = model.dual_coef_[0], model.support_
    return (
        beta @ matrix[np.ix_(support, support)] @ beta / 2
        - targets[support] @ beta
        + epsilon * abs(beta).sum()
    )


@pytest.mark.parametrize("count", [2, 4])
@pytest.mark.parametrize(
    "options",
    [
        {"kernel": "rbf", "gamma": 0.4, "C": 5},
        {"kernel": "linear"},
        {"kernel": "poly", "gamma": "auto", "coef0": 1, "class_weight": {0: 3}},
        {"gamma": 0.4, "decision_function_shape": "ovo", "shrinking": False},
        {"gamma": 0.4, "break_ties": True},
    ],
)
def test_classifiers_match_scikit_learn(options, count, rng):
    (x, y), (z, _), weights = (
        classes_of(rng, 230, count),
        classes_of(rng, 90),
        rng.random(230) + 0.5,
    )
    ours, theirs = (
        kind(tol=1e-9, **options).fit(x + 0.5, y, weights) for kind in (rk.SVC, svm.SVC)
    )
    for name in ("classes_", "support_", "n_support_", "support_vectors_"):
        assert np.array_equal(getattr(ours, name), getattr(theirs, name))
    for name in (
        "dual_coef_",
        "intercept_",
        "class_weight_",
        *["coef_"] * hasattr(theirs, "coef_"),
    ):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=2e-3)
    np.testing.assert_allclose(ours.decision_function(z), theirs.decision_function(z), atol=1e-3)
    assert np.array_equal(ours.predict(z), theirs.predict(z))


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"cache_size": 0.2}, {"shrinking": False}])
def test_working_sets_reach_the_dual_optimum(options, precision, rng):
    x, y = classes_of(rng, 4000)
    ours = rk.SVC(C=10, gamma=0.5, **options).fit(x, y)
    with rk.config_context(precision="double"):
        matrix, targets = rk.gram(x, kernel=Gaussian(1)), 2.0 * y - 1
    expected = dual_objective(svm.SVC(C=10, gamma=0.5).fit(x, y), matrix, targets)
    assert dual_objective(ours, matrix, targets) == pytest.approx(expected, rel=1e-6)
    assert ours.objective_ == pytest.approx([expected], rel=1e-5)
    beta = np.zeros(len(x))
    beta[ours.support_] = ours.dual_coef_[0]
    slope, ends = targets - matrix @ beta, 10 * targets
    gap = slope[beta < ends.clip(min=0)].max() - slope[beta > ends.clip(max=0)].min()
    assert ours.gap_[0] == pytest.approx(gap, abs={"double": 1e-9, "single": 3e-4}[precision])
    assert ours.gap_[0] <= 1e-3


@pytest.mark.parametrize(("size", "kernel"), [(150, "linear"), (150, "rbf"), (2500, "rbf")])
def test_regression_matches_scikit_learn(size, kernel, rng):
    x = rng.normal(size=(size, 3))
    y, weights = np.sinc(x[:, 0]) + x[:, 1] + 0.2 * rng.normal(size=size), rng.random(size) + 0.5
    options = {"kernel": kernel, "C": 3, "gamma": 0.5, "tol": 1e-6}
    ours, theirs = (kind(**options).fit(x, y, weights) for kind in (rk.SVR, svm.SVR))
    np.testing.assert_allclose(ours.predict(x), theirs.predict(x), atol=1e-3)
    assert len(np.setxor1d(ours.support_, theirs.support_)) <= size / 200
    shifted = rk.SVR(**options).fit(x, y + 1e9, weights)
    np.testing.assert_allclose(shifted.predict(x) - 1e9, ours.predict(x), atol=1e-4)


@pytest.mark.parametrize("size", [100, 2000])
@pytest.mark.parametrize("kind", [rk.SVC, rk.SVR])
@pytest.mark.parametrize("kernel", [Matern(2.0) + 0.5 * Laplacian(3.0), Energy()])
def test_our_kernels_precomputed_and_sparse_input_agree(kernel, kind, size, rng):
    x, y = classes_of(rng, size, 3)
    x, z = np.maximum(x, -0.5) + 3, rng.normal(3, size=(20, 4))
    method = "decision_function" if kind is rk.SVC else "predict"
    plain = kind(kernel=kernel, tol=1e-7).fit(x, y)
    sparse = kind(kernel=kernel, tol=1e-7).fit(scipy.sparse.csr_array(x), y)
    stored = kind(kernel="precomputed", tol=1e-7).fit(rk.gram(x, kernel=kernel), y)
    expected = getattr(plain, method)(z)
    assert np.array_equal(getattr(sparse, method)(scipy.sparse.coo_array(z)), expected)
    np.testing.assert_allclose(
        getattr(stored, method)(rk.gram(z, x, kernel=kernel)), expected, atol=1e-4
    )
    np.testing.assert_allclose(stored.intercept_, plain.intercept_, atol=1e-4)


@pytest.mark.parametrize("offset", [1e4, 1.7e9])
def test_a_linear_boundary_far_from_the_origin(offset):
    x, y = offset + column(range(8)), [0, 0, 0, 0, 1, 1, 1, 1]
    model = rk.SVC(kernel="linear", C=10).fit(x, y)
    assert -model.intercept_[0] / model.coef_[0, 0] == pytest.approx(offset + 3.5, abs=1e-3)
    assert (model.score(x, y), model.margin_[0]) == (1, pytest.approx(0.5, 1e-3))


def test_a_huge_c_on_mixed_classes_ends_with_a_warning():
    with pytest.warns(ConvergenceWarning, match="KKT gap"):
        model = rk.SVC(kernel="linear", C=1e8).fit(column(range(4)), [0, 1, 0, 1])
    assert model.fit_status_ == 1


def test_max_iter_caps_the_steps(rng):
    with pytest.warns(ConvergenceWarning, match="after 7 steps"):
        assert rk.SVC(max_iter=7).fit(*classes_of(rng, 2000)).n_iter_ == [7]


@pytest.mark.parametrize("size", [60, 3000])
def test_a_hard_margin_separates_or_says_that_it_cannot(size, rng):
    x = rng.normal(size=(size, 2))
    x[:, 0] += np.sign(x[:, 0]) / 4
    y = x[:, 0] > 0
    model = rk.SVC(kernel="linear", C=np.inf).fit(x, y)
    assert (model.decision_function(x) * (2 * y - 1)).min() == pytest.approx(1, abs=1e-3)
    assert model.margin_[0] >= 0.249
    y[abs(x[:, 1]).argmin()] ^= True
    y[abs(x[:, 0]).argmax()] ^= True
    with pytest.raises(ValueError, match="hard margin"):
        rk.SVC(kernel="linear", C=np.inf).fit(x, y)
    with pytest.raises(ValueError, match="hard margin"):
        rk.SVC(C=np.inf).fit([[1], [1]], [0, 1])


def test_balanced_class_weights_match_scikit_learn(rng):
    x, y = classes_of(rng, 200, 4)
    ours, theirs = (kind(class_weight="balanced").fit(x, y > 0) for kind in (rk.SVC, svm.SVC))
    assert ours.class_weight_ == pytest.approx(theirs.class_weight_)


def test_with_no_free_vector_the_intercept_is_the_middle_of_its_range(rng):
    for _ in range(20):
        y = np.arange(100) % 2
        x = (rng.normal(size=(100, 2)) + y[:, None] * [1, 0]).round()
        ours, theirs = (kind(C=0.01, gamma=0.3).fit(x, y) for kind in (rk.SVC, svm.SVC))
        assert ours.intercept_ == pytest.approx(theirs.intercept_, abs=0.02)


def test_a_tiny_c_and_tolerance_still_converge(rng):
    for size in (60, 150, 300, 2200):
        (x, y), weights = classes_of(rng, size), rng.random(size)
        model = rk.SVC(C=1e-5, tol=1e-7, shrinking=False, cache_size=2).fit(x, y, weights)
        assert model.gap_[0] <= 1e-7


def test_one_huge_row_does_not_stall_the_rest(rng):
    x, y = classes_of(rng, 300)
    x[0] = 1000
    ours, theirs = (kind(kernel="poly", gamma=0.25).fit(x, y) for kind in (rk.SVC, svm.SVC))
    assert ours.score(x, y) == pytest.approx(theirs.score(x, y), abs=0.02)
    assert ours.gap_[0] <= 1e-3


def test_a_median_bandwidth_counts_repeated_rows(rng):
    x, y = classes_of(rng, 400)
    x = x.round()
    assert rk.SVC(kernel=Gaussian()).fit(x, y).kernel_ == rk.resolve_kernel(Gaussian(), x)


def test_rows_without_weight_are_absent():
    x, y = column(range(6)), np.array([0, 0, 1, 1, 2, 2])
    model, expected = rk.SVC().fit(x, y, [0, 0, 1, 1, 1, 1]), rk.SVC().fit(x[2:], y[2:])
    assert np.array_equal(model.decision_function(x), expected.decision_function(x))
    assert np.array_equal(model.support_, expected.support_ + 2)
    assert model.classes_.tolist() == [1, 2]


@pytest.mark.parametrize("kind", [rk.SVC, rk.SVR])
def test_whole_weights_repeat_rows_and_a_constant_column_changes_nothing(kind, rng):
    (x, y), counts = classes_of(rng, 80), rng.integers(0, 4, 80)
    method = "decision_function" if kind is rk.SVC else "predict"
    expected = getattr(kind().fit(x.repeat(counts, 0), y.repeat(counts)), method)(x)
    np.testing.assert_allclose(getattr(kind().fit(x, y, counts), method)(x), expected, atol=1e-12)
    wider = np.c_[x, np.full(80, 1e4)]
    np.testing.assert_allclose(
        getattr(kind().fit(wider, y, counts), method)(wider), expected, atol=5e-3
    )


def test_two_equal_rows_with_opposite_labels_both_reach_c():
    assert rk.SVC(C=3).fit([[1], [1]], [0, 1]).dual_coef_.tolist() == [[-3, 3]]


def test_a_wide_tube_needs_no_support_vectors():
    model = rk.SVR(epsilon=10).fit(column(range(3)), [1, 2, 5])
    assert (len(model.support_), model.predict([[7]])[0]) == (0, pytest.approx(3))


def test_memory_stays_within_the_cache_size(rng):
    x, y = classes_of(rng, 1500)
    rk.SVC(cache_size=1).fit(x, y)
    tracemalloc.start()
    rk.SVC(cache_size=1).fit(x, y)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2**20 + 20 * x.nbytes


def test_the_model_is_the_same_at_any_thread_count(rng):
    x, y = classes_of(rng, 2700, 4)
    y[y == 3] = rng.choice([0, 0, 3], np.sum(y == 3))
    models = []
    for threads in (1, 3):
        with rk.config_context(threads=threads):
            models.append(rk.SVC().fit(x, y))
    assert np.array_equal(models[0].dual_coef_, models[1].dual_coef_)


def test_tables_are_matched_by_name(rng):
    x, y = classes_of(rng, 60)
    table = pd.DataFrame(x, columns=list("abcd"))
    model = rk.SVC().fit(table, y)
    assert np.array_equal(
        model.decision_function(table[list("dbca")]), model.decision_function(table)
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"C": 0}, "C must be"),
        ({"kernel": "sigmoid"}, "kernel must be"),
        ({"kernel": "precomputed"}, "must be square"),
        ({"gamma": "median"}, "gamma must be"),
        ({"class_weight": {"a": 1}}, "class_weight names"),
        ({"probability": True}, "CalibratedClassifierCV"),
    ],
)
def test_bad_parameters_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        rk.SVC(**options).fit([[0], [1]], [0, 1])
