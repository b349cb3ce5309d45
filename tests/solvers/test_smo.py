import numpy as np
import pytest
from scipy.optimize import minimize

from rkhs_fast.solvers.in_memory import Stored
from rkhs_fast.solvers.svm.batch import Duals, solve
from rkhs_fast.solvers.svm.working_sets import NotSeparableError, Options

TOLERANCE = 1e-6
STORED = Options(TOLERANCE, most_steps=10**6, cache_bytes=1e9, shrinking=True)
ROUTES = {
    "stored": STORED,
    "working sets": STORED._replace(cache_bytes=2e4, shrinking=False),
    "shrinking": STORED._replace(cache_bytes=2e4),
}


def classification(matrix, signs, cost):
    bounds = np.minimum(cost * signs, 0), np.maximum(cost * signs, 0)
    return Duals(matrix, np.arange(len(signs)), np.array([0, len(signs)]), signs, *bounds)


def noisy_signs(matrix, rng):
    return np.sign(matrix.points[:, 0] + 0.3 * rng.normal(size=len(matrix)))


def assert_optimal(duals, dense, found):
    """The KKT conditions, from a gradient that is computed afresh."""
    for problem, own in enumerate(map(slice, duals.edges[:-1], duals.edges[1:])):
        beta, targets = found.beta[own], duals.targets[own]
        low, high, points = duals.low[own], duals.high[own], duals.points[own]
        values = dense[np.ix_(points, points)] @ beta
        errors = targets - values - found.intercept[problem]
        assert ((low <= beta) & (beta <= high)).all()
        assert abs(beta.sum()) < 1e-10
        assert errors[beta < high].max() <= TOLERANCE
        assert errors[beta > low].min() >= -TOLERANCE
        assert found.squared_norm[problem] == pytest.approx(beta @ values)
        assert found.objective[problem] == pytest.approx(beta @ (values / 2 - targets))


@pytest.mark.parametrize("cost", [0.01, 10.0])
@pytest.mark.parametrize("route", ROUTES)
def test_a_weighted_classifier_meets_the_kkt_conditions(route, cost, gaussian_matrix, rng):
    matrix, dense = gaussian_matrix(151)
    duals = classification(matrix, noisy_signs(matrix, rng), cost * rng.uniform(0.5, 2, 151))
    assert_optimal(duals, dense, solve(duals, ROUTES[route]))


@pytest.mark.parametrize("route", ROUTES)
def test_a_regression_with_two_variables_a_point_meets_them(route, gaussian_matrix, rng):
    matrix, dense = gaussian_matrix(75)
    y, signs = np.sin(matrix.points[:, 0]) + 0.2 * rng.normal(size=75), np.repeat([1.0, -1.0], 75)
    duals = classification(matrix, signs, 2.0)._replace(
        points=np.tile(np.arange(75), 2), targets=np.tile(y, 2) - 0.1 * signs
    )
    assert_optimal(duals, dense, solve(duals, ROUTES[route]))


@pytest.mark.parametrize("route", ROUTES)
def test_several_problems_on_one_matrix_each_meet_them(route, gaussian_matrix, rng):
    matrix, dense = gaussian_matrix(101)
    points = np.concatenate([rng.choice(101, size, replace=False) for size in (70, 19, 51)])
    duals = classification(matrix, noisy_signs(matrix, rng)[points], 1.0)
    duals = duals._replace(points=points, edges=np.array([0, 70, 89, 140]))
    assert_optimal(duals, dense, solve(duals, ROUTES[route]))


def test_the_objective_is_that_of_a_general_optimiser(gaussian_matrix, rng):
    matrix, dense = gaussian_matrix(25)
    duals = classification(matrix, noisy_signs(matrix, rng), 3.0)
    expected = minimize(
        lambda beta: beta @ (dense @ beta / 2 - duals.targets),
        np.zeros(25),
        bounds=np.column_stack([duals.low, duals.high]),
        constraints={"type": "eq", "fun": np.sum},
        tol=1e-12,
    )
    assert solve(duals, STORED).objective[0] == pytest.approx(expected.fun)


@pytest.mark.parametrize("route", ROUTES)
def test_a_run_that_is_cut_short_reports_its_gap(route, gaussian_matrix, rng):
    matrix, dense = gaussian_matrix(151)
    duals = classification(matrix, noisy_signs(matrix, rng), 10.0)
    found = solve(duals, ROUTES[route]._replace(most_steps=5))
    errors = duals.targets - dense @ found.beta
    gap = errors[found.beta < duals.high].max() - errors[found.beta > duals.low].min()
    assert found.steps[0] == 5
    assert found.gap[0] == pytest.approx(gap)


def test_a_hard_margin_between_equal_points_is_refused():
    duals = classification(Stored(np.ones((2, 2))), np.array([1.0, -1.0]), np.inf)
    with pytest.raises(NotSeparableError):
        solve(duals, STORED)
