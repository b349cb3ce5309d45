import numpy as np
import pytest

import rkhs_fast as rk
from rkhs_fast.kernels import Constant, Energy, Gaussian, Linear, Polynomial, Radial, Sinc
from tests import naive


def sinc(x, bandwidth):
    return naive.sinc(x, x, bandwidth)


def power(x, degree, offset=1.0, scale=1.0):
    return (scale * x @ x.T + offset) ** degree


BLIND = [
    (Sinc(), lambda x: sinc(x, 1.0), 1.0),
    (Sinc(1e-150), lambda x: sinc(x, 1e-150), 1e-150),
    (100 * Sinc(37.0), lambda x: 100 * sinc(x, 37.0), 37.0),
    (Sinc(2.0) * Sinc(2.0), lambda x: sinc(x, 2.0) ** 2, 2.0),
    (Sinc(1.0) + Sinc(0.3), lambda x: sinc(x, 1.0) + sinc(x, 0.3), 0.3),
    (Sinc(1.0) + Polynomial(3), lambda x: sinc(x, 1.0) + power(x, 3), 1.0),
    (Sinc(1.0) * Polynomial(2), lambda x: sinc(x, 1.0) * power(x, 2), 1.0),
    (Sinc(0.5) * Linear() + Constant(), lambda x: sinc(x, 0.5) * (x @ x.T) + 1, 0.5),
    (Linear(), lambda x: x @ x.T, 1.0),
    (Constant(), lambda x: power(x, 0), 1.0),
    (Constant(0) * Gaussian(1.0), lambda x: 0 * power(x, 0), 1.0),
    (Polynomial(10), lambda x: power(x, 10), 1.0),
    (Polynomial(15), lambda x: power(x, 15), 1.0),
    (Polynomial(3, scale=100), lambda x: power(x, 3, 1, 100), 1.0),
    (Polynomial(3, scale=1000), lambda x: power(x, 3, 1, 1000), 1.0),
    (Polynomial(3, 0, 1e4), lambda x: power(x, 3, 0, 1e4), 0.01),
    (Polynomial(2) * Polynomial(3) + Linear(), lambda x: power(x, 5) + x @ x.T, 1.0),
]


@pytest.mark.parametrize("dim", [1, 3])
@pytest.mark.parametrize(("kernel", "matrix", "bandwidth"), BLIND, ids=[str(k) for k, *_ in BLIND])
def test_the_pair_is_hidden_from_its_kernel_and_plain_to_a_gaussian(kernel, matrix, bandwidth, dim):
    pair = rk.counterexample(kernel, dim=dim)
    assert pair.x.shape[1] == pair.y.shape[1] == dim
    for weights in pair.x_weights, pair.y_weights:
        assert weights.min() > 0
        assert weights.sum() == pytest.approx(1, abs=1e-15)
    points, signed = np.r_[pair.x, pair.y], np.r_[pair.x_weights, -pair.y_weights]
    assert abs(signed @ matrix(points) @ signed) < 1e-10
    assert signed @ naive.gaussian(points, points, bandwidth / 4) @ signed > 1e-3
    assert signed @ naive.gaussian(points, points, pair.length / 4) @ signed > 1e-3


@pytest.mark.parametrize(("degree", "scale"), [(15, 1), (18, 1), (40, 1), (5, 1e4), (3, 1e200)])
def test_the_length_shrinks_only_where_rounding_would_show(degree, scale):
    pair = rk.counterexample(Polynomial(degree, scale=scale))
    assert (pair.length == 1) == (degree == 15)
    points, signed = np.r_[pair.x, pair.y], np.r_[pair.x_weights, -pair.y_weights]
    assert abs(signed @ power(points, degree, 1, scale) @ signed) < 1e-10
    assert signed @ naive.gaussian(points, points, pair.length / 4) @ signed > 1e-3


def test_bandwidths_for_each_column_set_the_dimension():
    pair = rk.counterexample(Sinc([5.0, 0.1]))
    weights = {"x_weights": pair.x_weights, "y_weights": pair.y_weights}
    assert rk.mmd(pair.x, pair.y, kernel=pair.kernel, **weights).value ** 2 < 1e-10


def test_samples_fool_the_blind_kernel_alone():
    x, y = rk.counterexample(Sinc(1.0), dim=2).sample(500, rng=1)
    assert x.shape == y.shape == (500, 2)
    assert rk.mmd_test(x, y, kernel=Sinc(1.0), rng=0).pvalue > 0.05
    assert rk.mmd_test(x, y, rng=0).pvalue == 0.001


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (Gaussian() * Sinc(), "is characteristic"),
        (Energy(), "is characteristic"),
        (Radial(lambda s: 1 / (1 + s)), "may be characteristic"),
    ],
)
def test_other_kernels_are_refused(kernel, message):
    with pytest.raises(ValueError, match=message):
        rk.counterexample(kernel)
