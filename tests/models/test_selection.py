import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import rankdata
from sklearn.utils.estimator_checks import parametrize_with_checks

import rkhs_fast as rk
from rkhs_fast.solvers import selection

both_directions = pytest.mark.parametrize("direction", ["forward", "backward"])


def chosen(x, y, count, direction="forward"):
    return rk.HSICSelector(count, direction=direction).fit(x, y).get_support(True).tolist()


def naive_kernel(values):
    """Centred, with an HSIC of 1 with itself."""
    u, centring = (rankdata(values) - 0.5) / len(values), np.eye(len(values)) - 1 / len(values)
    kernel = sum(np.outer(np.cos(m * np.pi * u), np.cos(m * np.pi * u)) / m for m in range(1, 5))
    kernel = centring @ kernel @ centring
    return kernel * len(values) / np.linalg.norm(kernel)


@parametrize_with_checks([rk.HSICSelector(), rk.HSICSelector(direction="backward")])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_score_alone_is_hsic_over_its_noise(rng):
    x = rng.normal(size=(3, 70)).round(1)
    y = x[0] ** 2 + rng.normal(size=70)
    factors, target = (
        np.array([selection.wave_factor(column) for column in x]),
        selection.wave_factor(y),
    )
    expected = [np.vdot(naive_kernel(column), naive_kernel(y)) / (70 * 2**0.5) for column in x]
    np.testing.assert_allclose(selection.alone(factors @ target.T, target), expected)


def test_the_score_together_is_the_slope_of_the_joint_dependence(rng):
    x, target = rng.normal(size=(3, 70)), rng.normal(size=(2, 70))
    kernel = np.exp(-np.square(x[:, :, None] - x[:, None]).sum(axis=0) / 2) - np.eye(70)
    alike = target.T @ target
    noise = 2**0.5 * np.linalg.norm(kernel * (alike - np.average(alike, weights=kernel)))

    def dependence(wave, step):
        return np.average(alike, weights=kernel * (1 + step * np.outer(wave, wave)))

    slopes = np.array([dependence(wave, 1e-5) - dependence(wave, -1e-5) for wave in x]) / 2e-5
    np.testing.assert_allclose(
        selection.together(x, target, x), slopes * kernel.sum() / noise, 1e-6
    )


@both_directions
@pytest.mark.parametrize("shape", [np.sign, np.asarray])
def test_xor_is_found_among_20_noise_columns(direction, shape):
    for seed in range(20):
        x = shape(np.random.default_rng(seed).normal(size=(300, 22)))
        assert chosen(x, x[:, 5] * x[:, 17] > 0, 2, direction) == [5, 17]


@both_directions
def test_a_weak_effect_is_found_beside_a_strong_interaction_in_sorted_rows(direction, rng):
    x = rng.normal(size=(3001, 20))
    y = 3 * np.sign(x[:, 0] * x[:, 1]) + x[:, 2] ** 2 / 4 + rng.normal(size=3001)
    assert chosen(x[y.argsort()], np.sort(y), 3, direction) == [0, 1, 2]


@both_directions
def test_copies_of_a_strong_column_do_not_displace_weak_ones(direction, rng):
    x = rng.normal(size=(400, 10))
    y = 3 * x[:, 0] + x[:, 1] ** 2 + np.sin(2 * x[:, 2])
    copies = np.hstack([x, np.exp(x), -x + 0.05 * rng.normal(size=x.shape)])
    assert sorted(index % 10 for index in chosen(copies, y, 3, direction)) == [0, 1, 2]


@both_directions
def test_more_columns_than_rows(direction, rng):
    x = rng.normal(size=(150, 700))
    assert chosen(x, x[:, 7] ** 2 + x[:, 600], 2, direction) == [7, 600]


@both_directions
def test_units_offsets_and_outliers_change_nothing(direction, rng):
    x = rng.normal(size=(200, 8))
    y = x[:, 3] + rng.normal(size=200)
    moved = x * np.logspace(-150, 150, 8)
    moved[:, 3], moved[x[:, 5].argmax(), 5] = x[:, 3] + 1.7e9, 1e290
    assert chosen(moved, y * 1e-150, 5, direction) == chosen(x, y, 5, direction)


@both_directions
@given(st.integers(2, 12), st.integers(1, 9), st.integers(1, 4), st.data())
def test_the_count_is_exact_and_constant_columns_come_last(direction, rows, columns, levels, data):
    x = np.random.default_rng(rows).integers(levels, size=(rows, columns))
    count = data.draw(st.integers(1, columns))
    varies = np.ptp(x, axis=0) > 0
    found = chosen(x, np.arange(rows) % 2, count, direction)
    assert (len(found), varies[found].sum()) == (count, min(count, varies.sum()))


@pytest.mark.parametrize(("wanted", "count"), [("auto", 50), (0.29, 29), (1e-9, 1), (1.0, 100)])
def test_shares_of_the_columns(wanted, count, rng):
    x = rng.normal(size=(20, 100))
    assert rk.HSICSelector(wanted).fit_transform(x, x[:, 0]).shape == (20, count)


def test_labels_of_any_type_and_several_targets(rng):
    x = rng.normal(size=(600, 8))
    codes = np.digitize(x[:, 2], [-0.5, 0.5])
    names = np.array(["b", "c", "a"])[codes]
    mixed, many = np.array([1, "a", 2.5], object)[codes], (x[:, 2] * 60).round().astype(str)
    for y in (codes, codes / 3, names, list(names), pd.Categorical(names), mixed, many):
        assert chosen(x, y, 1) == [2]
    table = pd.DataFrame({"label": names, "amount": 1e9 * x[:, 6] ** 2, "same": 0})
    assert chosen(x, table, 2) == [2, 6]


def test_forward_selection_lists_the_strongest_first_and_saves(rng, tmp_path):
    x = pd.DataFrame(rng.normal(size=(300, 4)), columns=list("abcd"))
    model = rk.HSICSelector(2).fit(x, x.b + 3 * x.d)
    model.save(tmp_path / "model")
    loaded = rk.load(tmp_path / "model")
    np.testing.assert_equal(vars(loaded), vars(model))
    assert loaded.selected_.tolist() == [3, 1]
    assert loaded.get_feature_names_out().tolist() == ["b", "d"]


def test_memory_is_linear_in_the_rows(rng):
    x = rng.normal(size=(20_000, 4))
    chosen(x[:50], x[:50, 0], 1)
    tracemalloc.start()
    found, peak = chosen(x, x[:, 1] * x[:, 2], 2), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == [1, 2]
    assert peak < 30 * x.nbytes


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({"n_features_to_select": 4}, [0, 1, 1], "from 1 to n_features=3, not 4"),
        ({"n_features_to_select": 1.5}, [0, 1, 1], "a share in"),
        ({"direction": "up"}, [0, 1, 1], "direction must be"),
        ({}, ["a", "a", "a"], "one class"),
        ({}, ["a", None, "b"], "None at row 1"),
        ({}, pd.Series(["a", "b", None], dtype="string"), "missing value at row 2"),
        ({}, [0, np.nan, 1], "NaN"),
    ],
)
def test_bad_input_is_named(options, y, message):
    with pytest.raises(ValueError, match=message):
        rk.HSICSelector(**options).fit(np.eye(3), y)


def test_a_whole_number_target_keeps_its_order(rng):
    found = 0
    for _ in range(30):
        x = rng.normal(size=(500, 22))
        y = np.round(x[:, 0] + x[:, 1] + 4 * rng.normal(size=500))
        found += set(rk.HSICSelector(2).fit(x, y).selected_) == {0, 1}
    assert found >= 26
