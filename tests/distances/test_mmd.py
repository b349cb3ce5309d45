import math
import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import rkhs_fast as rk
from rkhs_fast.kernels import BSpline, Energy, Gaussian, Laplacian, Linear
from tests import naive
from tests.catalogue import ALL, TOLERANCE, G


@pytest.mark.parametrize("unbiased", [True, False])
@pytest.mark.parametrize("name", ALL)
def test_mmd2_matches_the_oracle(name, unbiased, precision, rng):
    x, y = rng.normal(size=(61, 3)), rng.normal(0.5, size=(110, 3))
    kernel, oracle = ALL[name](1.3)
    expected = pytest.approx(naive.mmd2(oracle, x, y, unbiased), abs=TOLERANCE[precision])
    assert rk.mmd2(x, y, kernel=kernel, unbiased=unbiased) == expected


@pytest.mark.parametrize(
    ("x", "y", "kernel", "u", "v"),
    [
        ([0, 1], [0, 1, 2], G, -0.4214137058857051, 0.1441938489472827),
        (
            np.arange(10) / 4,
            np.arange(10) ** 2 / 16,
            Gaussian(1),
            0.032371428443476,
            0.132278314277229,
        ),
    ],
)
def test_values_computed_directly(x, y, kernel, u, v):
    assert rk.mmd2(x, y, kernel=kernel) == pytest.approx(u, abs=1e-13)
    assert rk.mmd2(x, y, kernel=kernel, unbiased=False) == pytest.approx(v, abs=1e-13)


def squared_on_a_grid(grid, p, q, kernel):
    return rk.mmd(grid, grid, kernel=kernel, x_weights=p, y_weights=q).value ** 2


def test_population_values_of_sriperumbudur_et_al_2012():
    t = np.linspace(-15, 16, 500)
    normals = squared_on_a_grid(t, np.exp(-(t**2) / 4), np.exp(-((t - 1) ** 2) / 4), Gaussian(1))
    assert normals == pytest.approx(0.0851160009, abs=1e-10)
    t = (np.arange(8000) + 0.5) / 800
    exponentials = squared_on_a_grid(t, np.exp(-3 * t), np.exp(-2 * t), Laplacian(1))
    assert exponentials == pytest.approx(1 / 60, rel=1e-5)


@pytest.mark.parametrize(
    ("frequency", "triangle", "gaussian"),
    [(1, 3.16629e-2, 2.63117e-2), (2, 4.74943e-3, 3.58979e-3), (7.5, 2.29936e-4, 7.27260e-7)],
)
def test_one_frequency_example_of_sriperumbudur_et_al_2010(frequency, triangle, gaussian):
    t = (np.arange(8000) + 0.5) / 4000 - 1
    p = 1 + np.sin(frequency * np.pi * t) / 2
    found = [squared_on_a_grid(t, p, np.ones(8000), kernel) for kernel in (BSpline(1, 1), G)]
    assert found == pytest.approx([triangle, gaussian], rel=5e-5)


def test_large_samples_need_little_memory():
    rk.mmd2(np.zeros(3000), np.ones(3000), kernel=G)
    tracemalloc.start()
    value = rk.mmd2(np.zeros(30_000), np.ones(30_000), kernel=G)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert value == pytest.approx(2 - 2 / math.e, abs=1e-12)
    assert peak < 10e6


def test_one_row_has_a_v_statistic_only():
    assert rk.mmd2([0], [1, 1], kernel=G, unbiased=False) == pytest.approx(2 - 2 / math.e)
    with pytest.raises(ValueError, match="x has 1 row, but the unbiased estimate needs 2"):
        rk.mmd2([0], [1, 1], kernel=G)


@pytest.mark.parametrize("kernel", [Linear(), Energy(), 2 * Linear() + G])
def test_an_offset_does_not_cancel_a_shift_invariant_mmd(kernel, precision, rng):
    x, y = rng.integers(0, 64, (2, 50, 2)) / 8
    close = {"rel": 100 * TOLERANCE[precision]}
    expected = pytest.approx(rk.mmd2(x, y, kernel=kernel), **close)
    assert rk.mmd2(x + 1.7e9, y + 1.7e9, kernel=kernel) == expected
    assert rk.mmd_test(x + 1.7e9, y + 1.7e9, kernel=kernel).mmd2 == pytest.approx(
        expected.expected, abs=TOLERANCE[precision] * 100
    )
    weighted = rk.mmd(x + 1.7e9, y + 1.7e9, kernel=kernel, x_weights=np.ones(50))
    assert weighted.value == pytest.approx(rk.mmd(x, y, kernel=kernel).value, **close)


@pytest.mark.parametrize("name", ["gaussian", "energy", "linear", "polynomial", "combined"])
def test_the_witness_is_the_normalised_difference_of_embeddings(name, rng):
    x, y, z = rng.normal(3, size=(30, 2)), rng.normal(4, size=(55, 2)), rng.normal(size=(9, 2))
    p, q = rng.dirichlet(np.ones(30)), rng.dirichlet(np.ones(55))
    kernel, oracle = ALL[name](1.5)
    result = rk.mmd(x, y, kernel=kernel, x_weights=7 * p, y_weights=q)
    expected = ((oracle(z, x) @ p - oracle(z, y) @ q) / result.value).astype(float)
    attained = p @ result.witness(x) - q @ result.witness(y)
    x[:] = 0
    np.testing.assert_allclose(pickle.loads(pickle.dumps(result)).witness(z), expected, atol=1e-11)
    assert attained == pytest.approx(float(result), rel=1e-11)


def test_integer_weights_repeat_rows_and_zero_weights_remove_them(rng):
    x, y, counts = rng.normal(size=20), rng.normal(size=15), rng.integers(0, 4, 20)
    repeated = rk.mmd(x.repeat(counts), y, kernel=G).value
    assert rk.mmd(x, y, kernel=G, x_weights=counts).value == pytest.approx(repeated, rel=1e-12)
    assert rk.mmd(x, y, x_weights=counts > 0).value == pytest.approx(rk.mmd(x[counts > 0], y).value)


@pytest.mark.parametrize("weighted", [False, True])
def test_a_sample_is_at_distance_zero_from_itself(weighted, rng):
    x, weights = rng.normal(size=(333, 4)), rng.random(333) if weighted else None
    result = rk.mmd(x, x[::-1], x_weights=weights, y_weights=weights[::-1] if weighted else None)
    assert result.value == 0
    assert not result.witness(x).any()


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -1], "negative weight, -1.0, at row 1"),
        ([1, np.nan], "NaN at row 1"),
        ([0, 0], "all zero"),
        ([1, 1, 1], "each of 2 rows"),
    ],
)
def test_bad_weights_are_refused(weights, message):
    with pytest.raises(ValueError, match=f"y_weights.*{message}"):
        rk.mmd([0, 1], [1, 2], y_weights=weights)


samples = arrays(float, st.tuples(st.integers(1, 9), st.just(2)), elements=st.floats(-5, 5))


@given(samples, samples, samples)
def test_mmd_is_a_metric(x, y, z):
    def distance(a, b):
        return rk.mmd(a, b, kernel=G).value

    assert distance(x, y) == pytest.approx(distance(y, x), abs=1e-7)
    assert distance(x, z) <= distance(x, y) + distance(y, z) + 1e-6


def test_the_linear_kernel_needs_no_pass_over_pairs(rng):
    x, y = rng.normal(size=(1_000_003, 2)) + 1e6, rng.normal(size=(700_001, 2)) + (1e6 + 0.01)
    gap = (x - 1e6).mean(0) - (y - 1e6).mean(0)
    noise = sum((side - 1e6).var(0, ddof=1).sum() / len(side) for side in (x, y))
    assert rk.mmd2(x, y, kernel=Linear()) == pytest.approx(gap @ gap - noise, rel=1e-9)
    product = rk.gram_operator(x, y, kernel=Linear()) @ np.ones(len(y))
    np.testing.assert_allclose(product, x @ y.sum(0), rtol=1e-11)
    assert rk.mmd_test(x, y, kernel=Linear(), rng=0).pvalue == 0.001


@given(st.integers(2, 30), st.integers(2, 30), st.booleans(), st.integers(0, 99))
def test_the_energy_kernel_on_the_line_matches_the_oracle(m, n, unbiased, seed):
    x, y = np.split(np.random.default_rng(seed).integers(0, 20, m + n), [m])
    found = rk.mmd2(x + 1.7e9, y + 1.7e9, kernel=Energy(), unbiased=unbiased)
    assert found == pytest.approx(naive.mmd2(naive.energy, x, y, unbiased), abs=1e-12)
