import pickle

import numpy as np
import pytest
from numba.core import event
from sklearn.gaussian_process.kernels import Matern as ReferenceMatern
from sklearn.metrics import pairwise

import rkhs_fast as rk
from rkhs_fast import kernels as k
from tests import naive
from tests.catalogue import ALL, TOLERANCE


@pytest.mark.parametrize(
    ("kernel", "reference"),
    [
        (k.Gaussian(2.0), lambda x: pairwise.rbf_kernel(x, gamma=1 / 8)),
        (k.Laplacian(2.0), lambda x: pairwise.laplacian_kernel(x, gamma=1 / 2)),
        (k.Polynomial(4, 2, 0.1), lambda x: pairwise.polynomial_kernel(x, None, 4, 0.1, 2)),
        *((k.Matern([1, 2, 3], nu), ReferenceMatern([1, 2, 3], nu=nu)) for nu in (0.5, 1.5, 2.5)),
    ],
)
def test_conventions_agree_with_scikit_learn(kernel, reference, rng):
    x = rng.normal(size=(20, 3))
    np.testing.assert_allclose(rk.gram(x, kernel=kernel), reference(x), rtol=1e-12, atol=1e-13)


@pytest.mark.parametrize("order", [5, 9, 15])
def test_high_spline_orders_keep_their_accuracy(order, precision, rng):
    x = rng.normal(size=(50, 2))
    found = rk.gram(x, kernel=k.BSpline(0.7, order))
    assert abs(found - naive.bspline(x, x, 0.7, order)).max() < TOLERANCE[precision]


@pytest.mark.parametrize("name", ALL)
def test_new_parameters_compile_nothing(name, rng):
    x = rng.normal(size=(10, 2))
    rk.gram(x, kernel=ALL[name](1.0)[0] * 1.0)
    with event.install_recorder("numba:compiler_lock") as compilations:
        rk.gram(x, kernel=ALL[name](1.5)[0] * 3.0)
    assert not compilations.buffer


def test_kernels_are_values():
    kernel = (k.Gaussian([1, 2]) + k.Linear()) * k.Matern(nu=2.5) * np.float64(2) / 4
    assert pickle.loads(pickle.dumps(kernel)) == kernel
    assert hash(kernel) == hash(pickle.loads(pickle.dumps(kernel)))
    assert sum([k.Linear(), k.Energy()]) == k.Linear() + k.Energy() != k.Linear() * k.Energy()
    with pytest.raises(AttributeError):
        k.Gaussian(1.0).bandwidth = 2.0


def test_terms_with_very_different_bandwidths_stay_accurate(precision):
    x = [0, 1e-20, 1, 1e20]
    kernel = k.Gaussian(1e-20) + k.Gaussian(1e20)
    expected = naive.gaussian(x, x, 1e-20) + naive.gaussian(x, x, 1e20)
    assert abs(rk.gram(x, kernel=kernel) - expected).max() < TOLERANCE[precision]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: k.Gaussian(0), "bandwidth must be a finite positive"),
        (lambda: k.Gaussian([1, np.nan]), "bandwidth must be a finite positive"),
        (lambda: k.Gaussian("mean"), "or 'median'"),
        (lambda: k.Matern(nu=2), "nu must be"),
        (lambda: k.BSpline(order=2), "odd integer"),
        (lambda: k.Polynomial(degree=1.5), "degree must be"),
        (lambda: k.Polynomial(offset=-1), "offset must be"),
        (lambda: -1 * k.Linear(), "factor must be"),
        (lambda: rk.gram([1], kernel="rbf"), "such as Gaussian"),
        (lambda: rk.gram([1], kernel=k.Gaussian), "such as Gaussian"),
        (lambda: rk.gram([[1, 2, 3]], kernel=k.Sinc([1, 2])), "2 bandwidths.*3 columns"),
    ],
)
def test_bad_kernels_are_refused(build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build()
