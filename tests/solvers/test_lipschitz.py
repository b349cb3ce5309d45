import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import linprog
from scipy.spatial.distance import cdist, pdist

from rkhs_fast.solvers.cutting_planes import Cut, brackets
from rkhs_fast.solvers.lipschitz.extension import least_slope, mcshane_whitney
from rkhs_fast.solvers.lipschitz.fit import WeightedTargets, fit
from rkhs_fast.solvers.lipschitz.search import lowest, search


def least_objective(rows, slope_price, cap_price):
    """The whole program, in the values, the losses under and over, the slope and the cap."""
    size = len(rows.points)
    eye, (i, j) = sparse.eye_array(size, format="csr"), np.triu_indices(size, 1)
    distances, ones = pdist(rows.points)[:, None], np.ones((size, 1))
    constraints = [
        [-eye, -eye, None, None, None],
        [eye, None, -eye, None, None],
        [eye[i] - eye[j], None, None, -distances, None],
        [eye[j] - eye[i], None, None, -distances, None],
        [eye, None, None, None, -ones],
        [-eye, None, None, None, -ones],
    ]
    return linprog(
        np.r_[np.zeros(size), rows.under, rows.over, slope_price, cap_price],
        sparse.block_array(constraints),
        np.r_[-rows.targets, rows.targets, np.zeros(2 * len(i) + 2 * size)],
        bounds=[(None, None)] * size + [(0, None)] * (2 * size + 2),
    ).fun


@pytest.mark.parametrize("prices", [(0.05, 0.0), (2.0, 0.0), (1.0, 3.0), (500.0, 0.0)], ids=str)
@pytest.mark.parametrize("loss", ["absolute", "hinge"])
def test_a_fit_attains_the_optimum_of_the_whole_program(loss, prices, rng):
    points, (under, over) = rng.normal(size=(31, 2)), rng.uniform(0.5, 2, (2, 31))
    targets = points[:, 0] + 0.5 * rng.normal(size=31)
    if loss == "hinge":
        targets, under, over = np.sign(targets), under * (targets > 0), over * (targets < 0)
    rows = WeightedTargets(points, targets, under, over)
    found, expected = fit(rows, 2.0, *prices), least_objective(rows, *prices)
    errors, norms = targets - found.values, [found.slope, np.abs(found.values).max()]
    attained = under @ errors.clip(min=0) - over @ errors.clip(max=0) + np.dot(prices, norms)
    assert_allclose([found.lower, attained, found.upper], expected, rtol=1e-7)
    assert (pdist(found.values[:, None]) <= found.slope * pdist(points) + 1e-10).all()


def test_the_least_slope_is_that_of_the_steepest_pair(rng):
    points, values = rng.normal(size=(53, 3)), rng.normal(size=53)
    expected = (pdist(values[:, None]) / pdist(points)).max()
    assert least_slope(points, values, 2.0) == pytest.approx(expected, rel=1e-10)


def test_the_extension_lies_midway_between_mcshanes_and_whitneys(rng):
    anchors, values, points = rng.normal(size=(53, 3)), rng.random(53), rng.normal(size=(29, 3))
    slope = least_slope(anchors, values, 2.0)
    reach = slope * cdist(points, anchors)
    expected = ((values + reach).min(axis=1) + (values - reach).max(axis=1)) / 2
    assert_allclose(mcshane_whitney(points, anchors, values, slope, 2.0), expected, atol=1e-10)
    assert_allclose(mcshane_whitney(anchors, anchors, values, slope, 2.0), values, atol=1e-10)


@pytest.mark.parametrize(("limits", "expected"), [((0, 100), 7), ((0, 5), 5), ((9, 100), 9)])
def test_cutting_planes_end_at_the_median_or_the_nearest_limit(limits, expected):
    knots = np.array([1.0, 2.0, 7.0, 30.0, 31.0])

    def cut_at(here):
        """A tangent of Σ |here − knot|."""
        signs = np.where(here > knots, 1, -1)
        return Cut(-signs @ knots, signs.sum(), signs.sum() > 0, here)

    *_, (last, _) = brackets(cut_at, np.mean(limits), limits, lambda _: 2.0)
    assert last.proof == pytest.approx(expected)


def test_the_search_over_a_box_finds_and_proves_the_least_value(rng):
    touching = rng.uniform(0, 4, (40, 2))
    slopes = 2 * (touching - [1, 3])
    heights = 1 + (slopes**2).sum(axis=1) / 4
    planes = np.column_stack([heights - (slopes * touching).sum(axis=1), slopes])
    point, box = np.array([3.0, 0.5]), np.array([[0.0, 4.0], [0.0, 4.0]])
    proof = search(lambda at: planes[(planes @ [1, *at]).argmax()], point, box, 1e-10)
    constraints = np.column_stack([-np.ones(40), slopes])
    expected = linprog([1, 0, 0], constraints, -planes[:, 0], bounds=[(None, None), *box]).fun
    assert lowest(proof, box) == pytest.approx(expected)
    assert (planes @ [1, *point]).max() == pytest.approx(expected)
