import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeClassifier

import rkhs_fast as rk
from rkhs_fast.theory.risk import Joint, empirical

LOSSES = {
    "squared": [2.25, 0.25, 1, 4],
    "absolute": [1.5, 0.5, 1, 2],
    "hinge": [1.5, 0.5, 1, 0],
    "zero_one": [1, 0, 1, 0],
    "linear": [1, -1, 0, -6],
}


@pytest.mark.parametrize("name", LOSSES)
def test_each_loss_follows_its_formula(name):
    y, t = [-1, 1, 1, 1], [0.5, 0.5, 0, 3]
    assert getattr(rk.risk, name)(y, t).tolist() == LOSSES[name]
    expected = np.average(LOSSES[name], weights=[1, 2, 0, 5])
    assert empirical(t, range(4), y, name, weights=[1, 2, 0, 5]) == pytest.approx(expected)


@pytest.mark.parametrize("d", [1, 3])
@pytest.mark.parametrize("metric", [rk.mmd, rk.wasserstein, rk.dudley, rk.total_variation])
def test_a_witness_has_linear_risk_of_minus_its_metric(metric, d, rng):
    p, q = rng.normal(size=(40, d)).round(), rng.normal(0.5, size=(25, d)).round()
    y, weights = np.repeat([1, -1], [40, 25]), np.repeat([1 / 40, 1 / 25], [40, 25])
    result = metric(p, q)
    found = empirical(result, np.vstack([p, q]), y, "linear", weights=weights)
    assert found == pytest.approx(-result.value, rel=1e-7)


def test_the_linear_bayes_risk_is_minus_total_variation():
    p, q = [1 / 3, 1 / 6, 1 / 8, 1 / 4, 1 / 8, 0], [0, 0, 1 / 4, 1 / 4, 1 / 4, 1 / 4]
    assert Joint(range(6), [1, -1], np.transpose([p, q])).bayes_risk("linear") == pytest.approx(-1)


@pytest.mark.parametrize("name", LOSSES)
def test_no_prediction_beats_the_bayes_function(name, rng):
    y = [1, -1] if name not in ("squared", "absolute") else [0.5, -1, 0.25, 1]
    table = rng.integers(4, size=(30, len(y))) * (np.arange(30) > 0)[:, None]
    tried = [getattr(rk.risk, name)(each, np.linspace(-1, 1, 4001)) for each in y]
    expected = (table @ tried).min(axis=1).sum() / table.sum()
    assert Joint(range(30), y, table).bayes_risk(name) == pytest.approx(expected, abs=1e-7)


def test_an_uneven_grid_gives_the_bayes_risk_of_two_normals():
    def density(x, y):
        return norm.pdf(x[:, 0], y) * norm.pdf(x[:, 1], y / 2)

    joint = Joint.on_grid(
        density, np.sinh(np.linspace(-3, 3, 301)), np.arange(-7, 7, 0.1), y=[-1, 1]
    )
    assert joint.bayes_risk("zero_one") == pytest.approx(norm.cdf(-(1.25**0.5)), abs=2e-4)
    assert joint.bayes_risk("hinge") == pytest.approx(2 * joint.bayes_risk("zero_one"))


def test_the_targets_of_an_uneven_grid_are_weighted_by_their_cells():
    def risk(y, density=lambda x, y: norm.pdf(y, x), **options):
        return Joint.on_grid(density, np.linspace(-1, 1, 50), y=y, **options).bayes_risk("squared")

    uneven = np.r_[np.linspace(-7, 0, 20)[:-1], np.linspace(0, 7, 200)]
    assert [risk(uneven), risk(uneven[::-1])] == pytest.approx([1, 1], abs=0.01)
    assert risk([0, 1, 5], lambda x, y: 1, discrete=True) == pytest.approx(np.var([0, 1, 5]))
    with pytest.raises(ValueError, match="pass discrete=True"):
        risk([0, 1, 5])


@pytest.mark.parametrize("labels", [[0, 1], [1, 2], [-1, 0, 1], [2.5, 0, 7]])
def test_the_bayes_error_of_any_labels_is_what_the_likeliest_misses(labels, rng):
    table = rng.random((9, len(labels)))
    joint, expected = Joint(range(9), labels, table), 1 - table.max(axis=1).sum() / table.sum()
    assert joint.bayes_function("zero_one").tolist() == [labels[j] for j in table.argmax(axis=1)]
    constant = DecisionTreeClassifier().fit([[0]], [labels[1]])
    split = joint.excess_risk(constant, "zero_one", best=labels[1])
    risk = 1 - table[:, 1].sum() / table.sum()
    assert split == pytest.approx((risk, expected, risk - expected, 0))


def test_a_distance_to_a_label_judges_the_predicted_label(rng):
    x = rng.normal(size=(200, 2))
    y = 3 * (x[:, 0] + 0.3 * rng.normal(size=200) > 0)
    error = 1 - (model := rk.SVC().fit(x, y)).score(x, y)
    assert empirical(model, x, y, "squared") == pytest.approx(9 * error)
    assert empirical(model, x, y, "absolute") == pytest.approx(3 * error)
    with pytest.raises(ValueError, match="classes that are numbers"):
        empirical(model.fit(x, y.astype(str)), x, y.astype(str), "squared")


def test_a_line_fitted_to_a_parabola_has_the_known_errors(rng):
    grids = np.linspace(-1, 1, 401), np.linspace(-4, 5, 181)
    joint = Joint.on_grid(lambda x, y: norm.pdf(y, x**2, 0.5), grids[0], y=grids[1])
    np.testing.assert_allclose(joint.bayes_function("squared"), grids[0] ** 2, atol=1e-9)
    model, best = (LinearRegression().fit(*at) for at in (joint.sample(20, rng), joint.support()))
    split = joint.excess_risk(model, "squared", best=best)
    estimation = (model.intercept_ - 1 / 3) ** 2 + model.coef_[0] ** 2 / 3
    assert split[1:] == pytest.approx((0.25, 4 / 45, estimation), abs=1e-4)
    assert split.risk == pytest.approx(sum(split[1:]))
    sampled = empirical(model, *joint.sample(100_000, rng), "squared")
    assert sampled == pytest.approx(split.risk, rel=0.02)


def test_a_classifier_is_judged_on_its_own_labels(rng):
    x = pd.DataFrame(rng.normal(size=(80, 2)), columns=["a", "b"])
    y = np.where(x.a + rng.normal(size=80) > 0, "yes", "no")
    model = rk.LipschitzClassifier().fit(x, y)
    penalty = model.alpha_[0] * model.lipschitz_constant_[0]
    assert empirical(model, x, y, "hinge") + penalty == pytest.approx(model.objective_[0])
    tree = DecisionTreeClassifier(max_depth=1).fit(x, y)
    assert empirical(tree, x, y, "hinge") == pytest.approx(2 - 2 * tree.score(x, y))
    with pytest.raises(ValueError, match="label 'maybe', but the classes are"):
        empirical(model, x, ["maybe"] * 80, "hinge")
    model.fit(x, y := rng.integers(3, size=80))
    assert empirical(model, x, y, "zero_one") == pytest.approx(1 - model.score(x, y))
    with pytest.raises(ValueError, match="for two classes, not 3"):
        empirical(model, x, y, "hinge")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: empirical(0, [1, 2], [0, 1], "hinge"), "labels of -1 and 1, not 0"),
        (lambda: empirical(0, [1, 2], [0, 1], "log"), "loss must be one of"),
        (lambda: empirical(0, [1, 2], [0], "squared"), "y has shape .* each of 2 rows"),
        (lambda: empirical([0, np.nan], [1, 2], [0, 1], "squared"), r"f\(x\) has NaN at row 1"),
        (lambda: rk.risk.squared([0, 1], [[0], [1]]), r"shape \(2,\) but t has shape \(2, 1\)"),
        (lambda: rk.risk.zero_one(-1, np.nan), "t has NaN"),
        (lambda: rk.risk.absolute([np.inf], [0]), "y has inf"),
        (lambda: rk.risk.zero_one([0, 1], [0.2, 0.9]), "0.2 is not a label"),
        (lambda: rk.risk.zero_one([0, 1], [-1, 1]), "-1 is not a label"),
        (lambda: Joint([0], [1, 1], [[1, 1]]), "repeats a value"),
        (lambda: Joint([0, 1], [0, 1], [[1, 1]]), "a row for each point"),
        (lambda: Joint([0], [0, 1], [[2, -1]]), "non-negative"),
        (lambda: Joint([0.0, -0.0], [1], [1, 1]), "repeats a point"),
        (lambda: Joint([0], [0, 1], [[1, 1]]).bayes_function("hinge"), "labels of -1 and 1"),
        (lambda: Joint.on_grid(np.add, [1, 0], y=[1]), "ascending"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
