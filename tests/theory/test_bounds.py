import math

import numpy as np
import pytest
from scipy.stats import norm

import rkhs_fast as rk
from rkhs_fast.kernels import Gaussian, Linear, Radial, Sinc


@pytest.mark.parametrize("kernel", [None, Gaussian(), Gaussian(0.01)])
@pytest.mark.parametrize("size", [2, 30, 3000])
def test_one_distribution_gives_zero(size, kernel, rng):
    x, y = np.sort(rng.normal(size=(2, size)))
    assert rk.bounds.total_variation(x, y, kernel=kernel) == 0


@pytest.mark.parametrize("shift", [0.5, 2, 20])
def test_the_bound_is_positive_and_below_the_truth(shift, rng):
    x, y = rng.normal(size=8000), rng.normal(shift, size=9000)
    assert 0 < rk.bounds.total_variation(x, y) < 2 * (2 * norm.cdf(shift / 2) - 1)


def test_it_is_the_mmd_less_its_deviation_at_any_kernel_scale():
    x, y = np.zeros(400), np.full(900, 50.0)
    deviation = 2 * (1 / 20 + 1 / 30) + math.sqrt(2 * 1300 / (400 * 900) * math.log(2 / 0.01))
    for kernel in Gaussian(1), 7 * Gaussian(1) + Gaussian(2) * Gaussian(3):
        found = rk.bounds.total_variation(x, y, kernel=kernel, alpha=0.01)
        assert found == pytest.approx(math.sqrt(2) - deviation)


@pytest.mark.parametrize("kernel", [Linear(), Sinc(1), Gaussian(1) + Radial(lambda s: 1 - s)])
def test_kernels_without_a_known_range_are_refused(kernel):
    with pytest.raises(ValueError, match="0 ≤ k ≤ K"):
        rk.bounds.total_variation([0, 1], [1, 2], kernel=kernel)


def test_thresholds_match_published_values_and_scale_with_the_kernel():
    assert rk.bounds.threshold(100) == pytest.approx(0.4875850328, abs=1e-10)
    assert rk.bounds.threshold(100, unbiased=True) == pytest.approx(0.6923273530, abs=1e-10)
    kernel = 4 * Gaussian(1)
    assert rk.bounds.threshold(100, kernel=kernel) == pytest.approx(2 * 0.4875850328)
    assert rk.bounds.threshold(100, kernel=kernel, unbiased=True) == pytest.approx(4 * 0.692327353)


def test_the_deviation_inverts_the_tail_bound():
    excess = rk.bounds.deviation(40, 90, kernel=3 * Gaussian(1), alpha=0.01)
    excess -= 2 * (math.sqrt(3 / 40) + math.sqrt(3 / 90))
    assert 2 * math.exp(-(excess**2) * 40 * 90 / (2 * 3 * 130)) == pytest.approx(0.01)


@pytest.mark.parametrize("error", [1, 0.3, 0.01, rk.bounds.deviation(777, 777)])
def test_the_sample_size_is_the_least_that_suffices(error):
    n = rk.bounds.sample_size(error)
    assert rk.bounds.deviation(n, n) <= error < rk.bounds.deviation(n - 1, n - 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rk.bounds.deviation(5, 5, kernel=Sinc()), "0 ≤ k ≤ K"),
        (lambda: rk.bounds.threshold(5, kernel=Linear()), "0 ≤ k ≤ K"),
        (lambda: rk.bounds.sample_size(0.1, kernel=Linear()), "0 ≤ k ≤ K"),
        (lambda: rk.bounds.deviation(5, 5, kernel=Gaussian()), "chosen on the same rows"),
        (lambda: rk.bounds.sample_size(0), "error must"),
        (lambda: rk.bounds.deviation(5, 0.5), "n must"),
        (lambda: rk.bounds.threshold(5, alpha=1), "alpha must"),
        (lambda: rk.bounds.mmd2_interval([1, 2], [1, 2, 3]), "3 or more rows"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    ("m", "n", "depth", "shift", "most"),
    [(150, 100, 1, 1, 0.975), (50, 50, 1, 0.5, 0.99), (50, 200, 5, 1, 0.99), (60, 60, 1, 0, 1)],
)
def test_the_interval_covers_the_true_value(m, n, depth, shift, most, rng):
    truth = 2 * 5 ** (-depth / 2) * (1 - math.exp(-depth * shift**2 / 10))
    covered = 0
    for _ in range(600):
        x, y = rng.normal(0, 2**0.5, (m, depth)), rng.normal(shift, 2**0.5, (n, depth))
        found = rk.bounds.mmd2_interval(x, y, kernel=Gaussian(1))
        covered += found.lower <= truth <= found.upper
    assert 0.925 < covered / 600 <= most


def test_the_standard_error_is_the_jackknifes(rng):
    x, y, kernel = rng.normal(size=9), rng.normal(1, size=6), Gaussian(1)
    without_x = [rk.mmd2(np.delete(x, at), y, kernel=kernel) for at in range(9)]
    without_y = [rk.mmd2(x, np.delete(y, at), kernel=kernel) for at in range(6)]
    found = rk.bounds.mmd2_interval(x, y, kernel=kernel)
    assert found.estimate == pytest.approx(rk.mmd2(x, y, kernel=kernel))
    assert found.standard_error**2 == pytest.approx(8 * np.var(without_x) + 5 * np.var(without_y))


@pytest.mark.parametrize(("unit", "offset"), [(1, 1.7e9), (1e-140, 0), (1e140, 0)])
def test_the_interval_follows_units_and_ignores_offsets(unit, offset, rng):
    x, y = rng.normal(size=(2, 80))
    plain = rk.bounds.mmd2_interval(x, y + 1, kernel=Linear())
    moved = rk.bounds.mmd2_interval(x * unit + offset, (y + 1) * unit + offset, kernel=Linear())
    assert np.array(moved[:4]) / unit**2 == pytest.approx(plain[:4], rel=1e-5)


def test_samples_without_spread_allow_for_rows_they_lack():
    same = rk.bounds.mmd2_interval([1] * 50, [1] * 40)
    assert same.lower == same.estimate == 0 < same.upper < 0.05
    apart = rk.bounds.mmd2_interval([0] * 50, [99] * 40, kernel=Gaussian(1))
    assert 1 < apart.lower < apart.estimate == apart.upper == 2


@pytest.mark.parametrize(("p", "q"), [(0.01, 0.99), (0.03, 0.97), (0, 0.06), (0.02, 0.1)])
def test_the_interval_covers_rare_events(p, q, rng):
    truth, covered = 2 * (p - q) ** 2 * (1 - math.exp(-0.5)), 0
    for _ in range(200):
        found = rk.bounds.mmd2_interval(rng.random(50) < p, rng.random(50) < q, kernel=Gaussian(1))
        covered += found.lower <= truth <= found.upper
    assert covered / 200 > 0.925
