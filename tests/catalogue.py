"""Every kind of kernel, each beside its oracle, as a function of a bandwidth."""

from functools import partial

import numpy as np

from rkhs_fast import kernels as k
from tests import naive

TOLERANCE = {"double": 1e-12, "single": 1e-5}


def _stationary(kernel, oracle, **options):
    return lambda b: (kernel(b, **options), partial(oracle, bandwidth=b, **options))


def _combined(b):
    kernel = 0.5 * k.Gaussian(b) * k.Laplacian(2 * b) + k.Matern(3 * b, 0.5) + k.Constant(0.25)

    def oracle(x, y):
        product = naive.gaussian(x, y, b) * naive.laplacian(x, y, 2 * b)
        return 0.5 * product + naive.matern(x, y, 3 * b, 0.5) + 0.25

    return kernel, oracle


STATIONARY = {
    "gaussian": _stationary(k.Gaussian, naive.gaussian),
    "laplacian": _stationary(k.Laplacian, naive.laplacian),
    "matern-0.5": _stationary(k.Matern, naive.matern, nu=0.5),
    "matern-1.5": _stationary(k.Matern, naive.matern, nu=1.5),
    "matern-2.5": _stationary(k.Matern, naive.matern, nu=2.5),
    "inverse-multiquadric": _stationary(k.InverseMultiquadric, naive.inverse_multiquadric),
    "bspline-1": _stationary(k.BSpline, naive.bspline, order=1),
    "bspline-3": _stationary(k.BSpline, naive.bspline, order=3),
    "sinc": _stationary(k.Sinc, naive.sinc),
    "radial": lambda b: (
        k.Radial(lambda s: (1 + s / 3) ** -0.7, b),
        lambda x, y: (1 + naive.squared_distances(x, y, b) / 3) ** -0.7,
    ),
    "combined": _combined,
}
ALL = {
    **STATIONARY,
    "energy": lambda b: (k.Energy(), naive.energy),
    "linear": lambda b: (k.Linear(), naive.linear),
    "polynomial": lambda b: (
        k.Polynomial(3, 0.5, 0.2),
        partial(naive.polynomial, degree=3, offset=0.5, scale=0.2),
    ),
    "constant": lambda b: (k.Constant(2.5), lambda x, y: np.full((len(x), len(y)), 2.5)),
}

G = k.Gaussian(0.5**0.5)
"""exp(−(x − y)²)."""


def error_against_diagonal(found, oracle, x, y):
    """The largest error, relative to the larger of the two points' values with themselves."""
    down, across = (np.array([oracle([row], [row])[0, 0] for row in z]) for z in (x, y))
    return float((abs(found - oracle(x, y)) / np.maximum(down[:, None], across)).max())
