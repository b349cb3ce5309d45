import itertools
import pickle
import signal
import sys
import time
import tracemalloc

import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist, pdist

import rkhs_fast as rk
from rkhs_fast.runtime import progress
from tests import naive

METRICS = ["euclidean", "cityblock", "chebyshev"]
BOTH = [rk.wasserstein, rk.dudley]


def shares(weights, count):
    return np.full(count, 1 / count) if weights is None else weights / np.sum(weights)


def check_proofs(result, function, x, y, metric="euclidean", p=None, q=None, rtol=1e-8):
    """Verify the bounds as a sceptic would, from the witness and the plan alone."""
    p, q = shares(p, len(x)), shares(q, len(y))
    assert result.upper * (1 - rtol) <= result.lower <= result.value <= result.upper
    assert p @ result.witness(x) - q @ result.witness(y) >= result.lower - 1e-13
    elsewhere = np.random.default_rng(0).normal(scale=3, size=(50, x.shape[1]))
    z = np.unique(np.vstack([x[:300], y[:300], elsewhere]), axis=0)
    values = result.witness(z)
    slope = (pdist(values[:, None]) / pdist(z, metric)).max()
    if function is rk.dudley:
        assert slope + abs(values).max() <= 1 + 1e-9
        return
    assert slope <= 1 + 1e-9
    plan = result.plan.tocoo()
    assert plan.data.min() > 0
    assert plan.nnz <= 3 * (len(x) + len(y))
    np.testing.assert_allclose(plan.sum(1), p, atol=1e-13)
    np.testing.assert_allclose(plan.sum(0), q, atol=1e-13)
    assert plan.data @ cdist(x, y, metric)[plan.row, plan.col] == pytest.approx(result.value, 1e-10)


@pytest.mark.parametrize("kind", ["plain", "weighted", "tied"])
@pytest.mark.parametrize("depth", [1, 2, 6])
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("function", BOTH)
def test_small_problems_match_the_full_lp(function, metric, depth, kind, rng):
    x, y = rng.normal(size=(17, depth)), rng.normal(0.4, size=(23, depth))
    p, q = (rng.random(17), rng.integers(0, 4, 23)) if kind != "plain" else (None, None)
    if kind == "tied":
        x, y = np.round(x), np.round(y)
    result = function(x, y, metric=metric, x_weights=p, y_weights=q)
    expected = naive.lipschitz_lp(x, y, metric, p, q, bounded=function is rk.dudley)
    assert result.value == pytest.approx(expected, rel=1e-8)
    check_proofs(result, function, x, y, metric, p, q)


def lattice(side):
    return np.indices((side, side)).reshape(2, -1).T / side


SHAPES = {
    "plane": lambda rng: (rng.normal(size=(700, 2)), rng.normal(0.3, size=(700, 2))),
    "many columns": lambda rng: (rng.normal(size=(450, 140)), rng.normal(size=(610, 140))),
    "very unequal": lambda rng: (rng.normal(size=(7, 3)), rng.normal(size=(4000, 3))),
    "one point": lambda rng: (rng.normal(size=(900, 3)), np.zeros((1, 3))),
    "shifted lattice": lambda rng: (lattice(25), lattice(25) + np.array([0.31, 0])),
    "collinear": lambda rng: (rng.normal(mean, size=(600, 1)) * [1, 2] for mean in (0, 1)),
    "heavy tails": lambda rng: (rng.standard_cauchy((500, 3)), rng.standard_cauchy((600, 3))),
    "shared rows": lambda rng: (rng.poisson(3, (900, 3)) * 1.0, rng.poisson(3.3, (800, 3)) * 1.0),
}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("metric", METRICS)
def test_larger_problems_match_pot_and_prove_their_bounds(metric, shape, weighted, rng):
    x, y = SHAPES[shape](rng)
    p, q = (rng.lognormal(0, 3, len(z)) if weighted else None for z in (x, y))
    options = {"metric": metric, "x_weights": p, "y_weights": q}
    result = rk.wasserstein(x, y, **options)
    expected = pytest.importorskip("ot").emd2(
        shares(p, len(x)), shares(q, len(y)), cdist(x, y, metric), numItermax=10**8
    )
    assert result.value == pytest.approx(expected, rel=1e-8)
    check_proofs(result, rk.wasserstein, x, y, metric, p, q)
    check_proofs(rk.dudley(x, y, **options), rk.dudley, x, y, metric, p, q)


def test_dudley_is_the_best_truncated_transport_cost(rng):
    x, y = rng.normal(size=(300, 3)), rng.normal(0.5, size=(250, 3))
    costs, p, q = cdist(x, y), shares(None, 300), shares(None, 250)
    best = scipy.optimize.minimize_scalar(
        lambda b: -pytest.importorskip("ot").emd2(p, q, np.minimum(b * costs, 2 * (1 - b))),
        bounds=(0, 1),
        options={"xatol": 1e-10},
    )
    assert rk.dudley(x, y).value == pytest.approx(-best.fun, rel=2e-8)


def test_values_of_sriperumbudur_et_al_2012(rng):
    case = {"x": range(5), "y": range(2, 6), "x_weights": [1 / 3, 1 / 6, 1 / 8, 1 / 4, 1 / 8]}
    found = [metric(**case).value for metric in (rk.dudley, rk.wasserstein, rk.total_variation)]
    assert found == pytest.approx([19 / 36, 11 / 6, 1], rel=1e-12)
    cube = rng.random((400, 3))
    assert rk.wasserstein(cube - 0.5, cube, metric="cityblock").value == pytest.approx(1.5, 1e-8)


@pytest.mark.parametrize("t", [1e-200, 1e-15, 0.1, 2, 1e6, 1e21, 1e200])
def test_two_point_masses(t):
    assert rk.dudley([0], [t]).value == pytest.approx(2 * t / (2 + t), rel=1e-8, abs=0)


@pytest.mark.parametrize("scale", [1e-200, 1e-15, 1e-9, 1e21, 1e200])
def test_the_unit_of_length_only_scales_the_answer(scale, rng):
    a, b = rng.normal(size=(2, 20, 2))
    distance = scale * rk.wasserstein(a, b).value
    assert rk.wasserstein(scale * a, scale * b).value == pytest.approx(distance, rel=1e-8, abs=0)
    assert rk.dudley(scale * a, scale * b).value == pytest.approx(min(distance, 2), rel=1e-7, abs=0)


@pytest.mark.parametrize("size", [20, 400])
@pytest.mark.parametrize("apart", [0, 1])
@pytest.mark.parametrize("weights", [None, 0.1])
def test_a_far_point_in_both_samples_costs_no_digits(weights, apart, size, rng):
    a, b = rng.normal(size=(2, size, 2))
    x, y = np.vstack([a, [1e15, 0]]), np.vstack([b, [1e15, apart]])
    weights = weights and np.full(size + 1, weights)
    expected = (size * rk.wasserstein(a, b).value + apart) / (size + 1)
    assert rk.wasserstein(x, y, x_weights=weights).value == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("depth", [1, 2])
@pytest.mark.parametrize("far", [1e4, 1e8, 1e13, 1e17])
def test_a_light_far_point_beside_shared_rows_keeps_its_weight(far, depth, rng):
    shared = rng.normal(size=(20, depth))
    x, weights = np.vstack([shared, far * np.eye(depth)[:1]]), np.r_[np.ones(20), 1 / far]
    expected = np.linalg.norm(x[-1] - shared, axis=1).mean() / far / weights.sum()
    assert rk.wasserstein(x, shared, x_weights=weights).value == pytest.approx(expected, 1e-8)


@pytest.mark.parametrize("size", [30, 300])
@pytest.mark.parametrize("far", [1e6, 1e7, 1e8, 1e10])
def test_a_light_far_point_leaves_the_bounds_their_digits(far, size, rng):
    for _ in range(3):
        (x, y), weights = rng.normal(size=(2, size, 2)), np.r_[1 / far, np.ones(size - 1)]
        expected = rk.wasserstein(x[1:], y).value + 1 / (size - 1)
        x[0] = far, 0
        found = rk.wasserstein(x, y, x_weights=weights), rk.wasserstein(y, x, y_weights=weights)
        assert [result.value for result in found] == pytest.approx([expected] * 2, 1e-6)


def test_many_repeats_with_fractional_weights_cancel():
    counts, z = [30_000, 50_000, 20_000], [0, 1e6, 2e6]
    weights = np.repeat([0.1, 0.2, 0.3], counts)
    assert (
        rk.wasserstein(np.repeat(z, counts), z, x_weights=weights, y_weights=[3, 10, 6]).upper == 0
    )


def test_extreme_ranges_of_scale_are_right_or_refused(rng):
    a, b = rng.normal(size=(2, 20, 2))
    assert rk.wasserstein(a * 1e-200, b * 1e-200).witness([[3, 4]]) == pytest.approx([5])
    with pytest.raises(ValueError, match="underflow"):
        rk.wasserstein(np.r_[a, [[1e160, 0]]], np.r_[b, [[1e160, 1]]])


def test_an_offset_costs_no_digits(rng):
    x, y = rng.integers(0, 1000, (2, 300, 5)) / 64
    assert rk.wasserstein(x + 1.7e9, y + 1.7e9).value == pytest.approx(
        rk.wasserstein(x, y).value, 1e-8
    )


@pytest.mark.parametrize("columns", [[1], [1, 0]])
def test_a_little_mass_that_goes_far_counts(columns):
    z = np.outer([0, 1e8], columns)
    assert rk.wasserstein(z, z, x_weights=[0.5 - 1e-8, 0.5 + 1e-8]).value == pytest.approx(1, 1e-7)
    x, y = np.outer([0, 1e20], columns), np.outer([1], columns)
    assert rk.wasserstein(x, y, x_weights=[1, 1e-20]).value == pytest.approx(2, 1e-8)
    assert rk.wasserstein(y, x, y_weights=[1, 1e-20]).value == pytest.approx(2, 1e-8)


@pytest.mark.parametrize("function", [*BOTH, rk.total_variation])
def test_weights_are_normalised_and_checked(function, rng):
    x, y = rng.integers(0, 3, (2, 3, 2))
    plain = function(x, y).value
    assert function(x, y, x_weights=np.float32([1 / 3] * 3), y_weights=[7, 7, 7]).value == plain
    repeated = function(x.repeat([2, 0, 3], axis=0), y).value
    assert function(x, y, x_weights=[2, 0, 3]).value == pytest.approx(repeated, 1e-8)
    for bad in ([1, -1, 1], [1, np.nan, 1]):
        with pytest.raises(ValueError, match=r"x_weights has .* at row 1"):
            function(x, y, x_weights=bad)


@pytest.mark.parametrize("function", [*BOTH, rk.total_variation])
@pytest.mark.parametrize("depth", [1, 2])
def test_equal_distributions_are_at_distance_zero(function, depth):
    x = np.array([[0.0, 1], [2, -0.0], [2, 0]])[:, -depth:]
    result = function(x, np.vstack([x, -(-x + 0.0)])[::-1])
    assert (result.value, result.lower, result.upper) == (0, 0, 0)
    assert not result.witness(x).any()


@pytest.mark.parametrize("kind", ["alike", "shifted", "tied", "heavy", "clusters"])
def test_dudley_on_the_line_matches_the_general_solver(kind, rng):
    x, y = rng.normal(size=(700, 1)), rng.normal(kind != "alike", size=(500, 1))
    change = {
        "tied": lambda z: z.round(1),
        "heavy": np.tan,
        "clusters": lambda z: z + 1e9 * (z > 1),
    }
    x, y = (change.get(kind, np.asarray)(z) for z in (x, y))
    p = rng.lognormal(0, 2, 700) if kind == "shifted" else None
    result = rk.dudley(x, y, x_weights=p)
    in_the_plane = rk.dudley(x * [1, 0], y * [1, 0], x_weights=p)
    assert result.value == pytest.approx(in_the_plane.value, rel=2e-8)
    check_proofs(result, rk.dudley, x, y, p=p)
    with pytest.raises(rk.TimeLimitError) as caught:
        rk.dudley(x, y, x_weights=p, time_limit=0)
    assert caught.value.lower <= result.value <= caught.value.upper


def test_the_line_matches_scipy(rng):
    x, y, p = rng.normal(size=30_000), np.round(rng.lognormal(size=20_001), 2), rng.random(30_000)
    result = rk.wasserstein(x, y, x_weights=p)
    assert result.value == pytest.approx(scipy.stats.wasserstein_distance(x, y, p), 1e-11)
    assert result.upper * (1 - 1e-10) < result.lower
    np.testing.assert_allclose(result.plan.sum(1), p / p.sum(), atol=1e-13)


@pytest.mark.parametrize("function", BOTH)
def test_a_loose_tolerance_keeps_the_bounds_true(function, rng):
    x, y = SHAPES["plane"](rng)
    loose = function(x, y, rtol=0.1)
    assert loose.lower <= function(x, y).value <= loose.upper > loose.lower * (1 + 1e-8)
    check_proofs(loose, function, x, y, rtol=0.1)


@pytest.mark.parametrize("function", BOTH)
def test_a_time_limit_raises_with_the_bounds_so_far(function, rng, monkeypatch):
    x, y = SHAPES["plane"](rng)
    exact, gaps = function(x, y).value, []
    monkeypatch.setattr(time, "monotonic", itertools.count().__next__)  # one tick a look
    for limit in itertools.count(0, 2):
        try:
            assert function(x, y, time_limit=limit).value == exact
            break
        except rk.TimeLimitError as error:
            caught = pickle.loads(pickle.dumps(error))
        assert 0 <= caught.lower <= exact <= caught.upper < np.inf
        gaps.append(caught.upper - caught.lower)
    assert gaps == sorted(gaps, reverse=True)
    assert gaps[-1] < gaps[0] / 10


def test_no_cost_matrix_is_stored(rng):
    x, y = rng.normal(size=(2, 6000, 10))
    rk.wasserstein(x[:300], y[:300])
    tracemalloc.start()
    rk.wasserstein(x, y)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 6000 * 6000 * 8 / 6


@pytest.mark.parametrize("function", BOTH)
def test_threads_precision_and_row_order_change_nothing(function, rng):
    x, y = SHAPES["plane"](rng)
    expected = function(x, y)
    with rk.config_context(threads=1, precision="single"):
        found = pickle.loads(pickle.dumps(function(x[::-1], y[::-1])))
    assert (found.lower, found.upper) == (expected.lower, expected.upper)
    assert np.array_equal(found.witness(x), expected.witness(x))


def test_progress_shows_the_gap(rng, capsys, monkeypatch):
    monkeypatch.setattr(progress, "_PATIENCE_SECONDS", 0)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with rk.config_context(progress=True):
        rk.wasserstein(*SHAPES["plane"](rng))
    errors = capsys.readouterr().err
    assert "gap" in errors
    assert "Kernel sums" not in errors


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_ctrl_c_stops_a_solve_and_the_next_one_works(start_python):
    process = start_python("""
        import signal, numpy as np, rkhs_fast as rk
        signal.signal(signal.SIGINT, signal.default_int_handler)
        x, y = np.random.default_rng(0).normal(size=(2, 200_000, 2))
        before = rk.wasserstein(x[:900], y[:900]).value
        try:
            print("starting", flush=True)
            rk.wasserstein(x, y + 1)
        except KeyboardInterrupt:
            print(rk.wasserstein(x[:900], y[:900]).value == before)
    """)
    assert process.stdout.readline() == "starting\n"
    time.sleep(1)
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=20)[0] == "True\n"


@pytest.mark.parametrize(
    "options", [{"metric": "sqeuclidean"}, {"rtol": 0}, {"rtol": 1}, {"time_limit": -1}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
        rk.wasserstein([0], [1], **options)


def test_only_wasserstein_has_a_plan():
    assert not any(hasattr(metric([0], [1]), "plan") for metric in (rk.dudley, rk.mmd))


coordinates = st.integers(-3, 3).map(float) | st.floats(-5, 5, width=32)
samples = arrays(float, st.tuples(st.integers(1, 12), st.just(2)), elements=coordinates)


@given(samples, samples, samples, st.sampled_from(METRICS), st.sampled_from(BOTH))
def test_both_are_metrics(x, y, z, metric, function):
    def distance(a, b):
        return function(a, b, metric=metric).value

    assert distance(x, y) == pytest.approx(distance(y, x), rel=2e-8, abs=0)
    assert distance(x, z) <= (distance(x, y) + distance(y, z)) * (1 + 2e-8)


@given(samples, samples, st.floats(1e-3, 1e3))
def test_dudley_is_the_smallest_and_wasserstein_scales(x, y, factor):
    distance = rk.wasserstein(x, y)
    assert rk.dudley(x, y).lower <= min(distance.upper, rk.total_variation(x, y).value)
    assert rk.wasserstein(factor * x, factor * y).value == pytest.approx(
        factor * distance.value, 1e-7
    )


@pytest.mark.parametrize("metric", [rk.wasserstein, rk.dudley])
def test_a_huge_point_leaves_the_witness_at_the_others_unchanged(metric, rng):
    x, y = rng.normal(size=(2, 20, 2))
    result = metric(x, y)
    assert np.array_equal(result.witness(np.vstack([x, [1e300, 0]]))[:-1], result.witness(x))
