import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog
from scipy.spatial.distance import cdist
from sklearn.utils.estimator_checks import parametrize_with_checks

import rkhs_fast as rk
from rkhs_fast.solvers import highs

KINDS = [rk.LipschitzClassifier, rk.LipschitzRegressor]
NORMS = {"lipschitz": (1, 0), "bounded": (1, 1), "sup": (0, 1)}
METRICS = ["euclidean", "cityblock", "chebyshev"]


def full_program(model, x, y, weights):
    """The optimum over (f, losses, L, c), with every constraint written out."""
    n, lengths = len(x), cdist(x, x, model.metric)
    one, (i, j) = np.eye(n), np.nonzero(~np.eye(n, dtype=bool))

    def rows(f, loss=0, slope=0, cap=0):
        ones = np.ones(len(f))
        return np.column_stack([f, loss * np.eye(len(f), n), slope * ones, cap * ones])

    blocks = [(rows(one[i] - one[j], slope=-lengths[i, j]), np.zeros(len(i)))]
    blocks += [(rows(sign * one, cap=-1), np.zeros(n)) for sign in (1, -1)]
    if isinstance(model, rk.LipschitzClassifier):
        blocks += [(rows(-y * one, loss=-1), -np.ones(n))]
    else:
        blocks += [(rows(sign * one, loss=-1), sign * y) for sign in (1, -1)]
    prices = model.alpha * np.array(NORMS[model.norm])
    costs = np.concatenate([np.zeros(n), weights / weights.sum(), prices])
    bounds = [(None, None)] * n + [(0, None)] * (n + 2)
    return linprog(costs, *map(np.concatenate, zip(*blocks, strict=True)), bounds=bounds).fun


def function(model, x):
    return getattr(model, "decision_function", model.predict)(x)


def objective(model, x, y, weights):
    """What the model's predictions really cost."""
    f, lengths = function(model, x), cdist(x, x, model.metric)
    slope = (np.abs(f[:, None] - f) / np.where(lengths, lengths, np.inf)).max()
    is_hinge = isinstance(model, rk.LipschitzClassifier)
    loss = np.average(np.maximum(1 - y * f, 0) if is_hinge else np.abs(y - f), weights=weights)
    alpha, length = np.ravel([model.alpha_, model.length_])
    level = np.median(y) if model.alpha == "auto" and not is_hinge else 0
    return loss + alpha * np.dot(NORMS[model.norm], [slope, np.abs(f - level).max() / length])


def sample(kind, rng, n, d=2):
    x = rng.normal(size=(n, d))
    y = np.sin(2 * x[:, 0]) + 0.4 + 0.3 * rng.normal(size=n)
    return x, np.where(y > 0, 1.0, -1.0) if kind is rk.LipschitzClassifier else y


def assert_optimal(model, x, y, weights):
    expected = pytest.approx(full_program(model.fit(x, y, weights), x, y, weights), abs=1e-7)
    assert objective(model, x, y, weights) == expected
    assert np.ravel([model.lower_bound_, model.objective_]).tolist() == [expected] * 2


@parametrize_with_checks([kind() for kind in KINDS])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("alpha", [0, 1e-4, 0.03, 0.2, 5])
@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("kind", KINDS)
def test_the_fit_is_the_optimum_of_the_full_program(kind, norm, alpha, rng):
    assert_optimal(kind(alpha, norm=norm), *sample(kind, rng, 41), rng.uniform(0.1, 3, 41))


@given(
    st.sampled_from(KINDS),
    st.sampled_from(list(NORMS)),
    st.sampled_from(METRICS),
    st.sampled_from([0, 0.01, 0.1, 0.25, 0.5, 1]),
    st.integers(0, 10**6),
)
def test_ties_and_repeated_points_reach_the_optimum(kind, norm, metric, alpha, seed):
    rng = np.random.default_rng(seed)
    x = rng.integers(3, size=(n := rng.integers(2, 30), rng.integers(1, 4))).astype(float)
    y = rng.integers(4, size=n) - rng.integers(-2, 6.0)
    if kind is rk.LipschitzClassifier:
        y = np.append([-1, 1], rng.choice([-1, 1], n - 2))
    assert_optimal(kind(alpha, norm=norm, metric=metric), x, y, rng.integers(1, 3, n))


@pytest.mark.parametrize("d", [1, 2, 20])
@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("kind", KINDS)
def test_a_fit_through_subsamples_costs_what_its_bounds_say(kind, norm, d, rng):
    x, y = sample(kind, rng, 901, d)
    model = kind(norm=norm).fit(x, y)
    expected = pytest.approx(objective(model, x, y, None), rel=2e-8)
    assert np.ravel([model.lower_bound_, model.objective_]).tolist() == [expected] * 2


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("norm", NORMS)
def test_a_prediction_is_midway_between_the_envelopes(norm, metric, rng):
    (x, y), z = sample(rk.LipschitzRegressor, rng, 70), 2 * rng.normal(size=(53, 2))
    model = rk.LipschitzRegressor(norm=norm, metric=metric).fit(x, y)
    f, lengths = model.predict(x), cdist(x, x, metric) + np.eye(70)
    rises = (np.abs(f[:, None] - f) / lengths).max() * cdist(z, x, metric)
    np.testing.assert_allclose(model.predict(z), ((f + rises).min(1) + (f - rises).max(1)) / 2)


@pytest.mark.parametrize("kind", KINDS)
def test_neither_sign_is_favoured(kind, rng):
    x, y = sample(kind, rng, 500, 3)
    plus, minus = (function(kind().fit(x, sign * y), x + 0.1) for sign in (1, -1))
    np.testing.assert_allclose(plus, -minus, atol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_the_default_beats_interpolation(kind, rng):
    train, test = sample(kind, rng, 1000), sample(kind, rng, 3000)
    rough = kind(norm="sup").fit(*train)
    assert rough.score(*train) > 0.98
    assert kind().fit(*train).score(*test) > max(rough.score(*test) + 0.02, 0.75)


@pytest.mark.parametrize("edge", [1.4, 2.2])
def test_the_default_finds_a_rare_class(edge):
    x = np.random.default_rng(0).normal(size=(2000, 2))
    y = x[:, 0] > edge
    found = rk.LipschitzClassifier().fit(x, y).predict(x)
    assert found[y].mean() > 0.6
    assert found[~y].mean() < 0.002


def test_the_default_penalty_is_the_radius_over_the_root_of_the_rows(rng):
    x, y = sample(rk.LipschitzClassifier, rng, 400)
    expected = np.median(np.linalg.norm(x - np.median(x, axis=0), axis=1)) / 20
    assert rk.LipschitzRegressor().fit(x, y).alpha_ == pytest.approx(expected)
    assert rk.LipschitzClassifier().fit(x, y).alpha_ == pytest.approx([expected * y.var()])
    assert rk.LipschitzRegressor().fit(x, y, 1 / 400).alpha_ == pytest.approx(expected)
    assert rk.LipschitzRegressor(0.3).fit(x, y).alpha_ == 0.3


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("kind", KINDS)
def test_the_default_ignores_the_unit_and_takes_weights_as_repeats(kind, norm, rng):
    (x, y), counts = sample(kind, rng, 120), rng.integers(4, size=120)
    expected = function(kind(norm=norm).fit(x.repeat(counts, 0), y.repeat(counts)), x + 0.1)
    for unit in 1e-150, 1, 1000, 1e150:
        found = function(kind(norm=norm).fit(x * unit, y, counts), (x + 0.1) * unit)
        np.testing.assert_allclose(found, expected, atol=1e-6)


def test_several_classes_vote_by_pairs(rng):
    x = rng.normal(size=(150, 2))
    y = np.array(list("abcd"))[np.digitize(x[:, 0] + 0.3 * rng.normal(size=150), [-1, 0, 1])]
    model = rk.LipschitzClassifier().fit(x, y, y != "b")
    assert model.classes_.tolist() == list("acd")
    votes = np.zeros((150, 3))
    for pair in ("ac", "ad", "cd"):
        rows = np.isin(y, list(pair))
        votes += rk.LipschitzClassifier().fit(x[rows], y[rows]).predict(x)[:, None] == list("acd")
    assert np.array_equal(model.decision_function(x).round(), votes)


@pytest.mark.parametrize(("unit", "offset"), [(1e-150, 0), (1e150, 0), (1, 1.7e9)])
def test_units_and_offsets_change_nothing(unit, offset, rng):
    x, y = (np.round(64 * each) / 64 for each in sample(rk.LipschitzRegressor, rng, 80))
    expected = rk.LipschitzRegressor(0.03).fit(x, y).predict(x + 0.25)
    model = rk.LipschitzRegressor(0.03 * unit).fit(x * unit + offset, y / unit + offset)
    found = (model.predict((x + 0.25) * unit + offset) - offset) * unit
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_a_bounded_fit_keeps_its_digits_far_from_zero(rng):
    x, y = sample(rk.LipschitzRegressor, rng, 80)
    near, far = (rk.LipschitzRegressor(norm="bounded").fit(x, y + at) for at in (9, 1.7e9))
    np.testing.assert_allclose(far.predict(x) - 1.7e9, near.predict(x) - 9, atol=1e-5)


@pytest.mark.parametrize("stray", [99999, 1e15, 1e37])
def test_a_stray_target_or_row_counts_no_more_than_a_far_one(stray, rng):
    x, y = sample(rk.LipschitzRegressor, rng, 200)
    fits = []
    for x[0, 0], y[1] in [(1e3, 1e3), (stray, stray)]:
        fits.append(model := rk.LipschitzRegressor().fit(x, y))
        assert model.lower_bound_ == pytest.approx(objective(model, x, y, None), rel=1e-7)
    np.testing.assert_allclose(*(model.predict(x[1:]) for model in fits), atol=1e-6)


def test_a_stray_target_is_reached_when_that_is_cheap():
    model = rk.LipschitzRegressor().fit([[0], [1], [2], [3], [1e12]], [0, 1, 2, 3, 1e12])
    assert model.predict([[5e11]]) == pytest.approx(5e11)


def test_points_a_rounding_apart_spoil_no_other_prediction():
    model = rk.LipschitzRegressor(0).fit([[0.3], [0.1 + 0.2], [5], [9]], [0, 1, 2, 3])
    assert model.predict([[4], [8], [1e300]])[:2] == pytest.approx([2, 3])


@pytest.mark.parametrize("norm", NORMS)
def test_one_point_or_one_target_gives_a_constant(norm):
    for x, y in ([[1]], [7]), ([[1], [1], [1]], [6, 7, 7]), ([[1], [2]], [7, 7]):
        assert rk.LipschitzRegressor(norm=norm).fit(x, y).predict([[0], [1]]).tolist() == [7, 7]


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_model_loads_whole_and_owns_its_data(kind, rng, tmp_path):
    x, y = rng.normal(size=(40, 2)), rng.integers(3, size=40).astype(float)
    table = pd.DataFrame(x.copy(), columns=["a", "b"])
    model = kind(metric="chebyshev").fit(pd.DataFrame(x, columns=["a", "b"], copy=False), y)
    before = function(model, table)
    x[:] = y[:] = 0
    model.save(tmp_path / "model")
    np.testing.assert_equal(vars(loaded := rk.load(tmp_path / "model")), vars(model))
    assert np.array_equal(function(loaded, table[["b", "a"]]), before)


def test_a_wrong_solution_from_highs_is_not_believed(monkeypatch, rng):
    def lie(costs, matrix, targets, basic):
        return highs.Solution(np.zeros(len(costs)), 1e3 * rng.normal(size=len(targets)), 1)

    monkeypatch.setattr(highs, "minimise", lie)
    with pytest.raises(rk.UnfinishedError, match="the value lies between"):
        rk.LipschitzRegressor().fit(*sample(rk.LipschitzRegressor, rng, 30))


@pytest.mark.parametrize("kind", KINDS)
def test_bad_input_is_named(kind, rng):
    x, y = sample(kind, rng, 20)
    for name, value in [
        ("alpha", -1),
        ("alpha", "big"),
        ("alpha", np.inf),
        ("norm", "l2"),
        ("metric", "cosine"),
    ]:
        with pytest.raises(ValueError, match=f"{name} must be"):
            kind(**{name: value}).fit(x, y)
    x[0] = 1e200
    with pytest.raises(ValueError, match="underflow"):
        kind().fit(x, y)


@pytest.mark.parametrize("norm", ["bounded", "sup"])
def test_the_default_fit_follows_an_offset_in_y(norm, rng):
    x, y = rng.normal(size=(80, 2)), rng.normal(size=80)
    plain, moved = (rk.LipschitzRegressor(norm=norm).fit(x, y + offset) for offset in (0, 1024))
    assert moved.objective_ == pytest.approx(plain.objective_, rel=1e-5)
