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
