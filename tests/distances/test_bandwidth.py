import numpy as np
import pytest
from scipy.spatial.distance import pdist

import rkhs_fast as rk
from rkhs_fast.kernels import Gaussian, Laplacian, Linear
from tests import naive


def bandwidth(kernel, *samples):
    return rk.resolve_kernel(kernel, *samples).bandwidth


@pytest.mark.parametrize("size", [2, 3, 40, 41])
@pytest.mark.parametrize(("kernel", "norm"), [(Gaussian(), 2), (Laplacian(), 1)])
def test_the_median_rule_is_the_median_distance(kernel, norm, size, rng):
    x = rng.normal(size=(size, 20))
    assert bandwidth(kernel, x[:1], x[1:]) == pytest.approx(naive.median_distance(x, norm), 1e-12)


def test_the_median_of_a_large_sample_is_close(rng):
    x = rng.lognormal(size=(4000, 3))
    assert bandwidth(Gaussian(), x) == pytest.approx(np.median(pdist(x)), 0.02)


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
@pytest.mark.parametrize("zeros", [40, 100_000])
def test_ties_leave_the_non_zero_distances(zeros, scale):
    assert bandwidth(Gaussian(), [0] * zeros + [scale] * 10) == pytest.approx(scale, 1e-12, abs=0)


def test_the_default_scales_each_column_by_its_clipped_spread(rng):
    x = np.c_[rng.normal(size=(200, 2)) * [1, 300], np.arange(200) < 3]
    x[5, 0] = 99999
    spreads = np.array([naive.spread(column) for column in x.T])
    expected = spreads * naive.median_distance(x / spreads)
    assert bandwidth(None, x) == pytest.approx(expected, 1e-12)
    assert spreads[0] < 1.1


@pytest.mark.parametrize("kernel", [None, Gaussian()])
@pytest.mark.parametrize("size", [300, 5000])
def test_the_bandwidth_ignores_order_and_labels(kernel, size, rng):
    x = rng.integers(0, 4, (size, 6))  # full of ties
    shuffled = rng.permutation(x)
    assert bandwidth(kernel, x) == pytest.approx(bandwidth(kernel, *np.split(shuffled, [7])), 1e-14)


def test_each_term_of_a_combination_is_resolved():
    resolved = rk.resolve_kernel(2 * Gaussian() * Laplacian(5.0) + Linear(), [0, 3])
    assert resolved == 2 * Gaussian(3.0) * Laplacian(5.0) + Linear()
