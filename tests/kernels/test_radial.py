import functools
import math
from math import exp

import numba
import numpy as np
import pytest
import scipy.special

import rkhs_fast as rk
from rkhs_fast.kernels import Radial
from tests import naive
from tests.catalogue import TOLERANCE


def wendland(squared):
    r = math.sqrt(squared)
    if r >= 2:
        return 0
    return (1 - r / 2) ** 4 * (2 * r + 1)


def mixture(squared, rates=(1, 2)):
    total = 0.0
    for rate in rates:
        total += exp(-rate * squared)
    return total / len(rates)


class Decay:
    def __init__(self, rate):
        self.rate = rate

    def __call__(self, squared):
        return math.exp(-self.rate * squared)


PROFILES = {
    "math": lambda s: math.exp(-s) * math.cos(math.sqrt(s)),
    "numpy": lambda s: np.exp(-np.sqrt(s)) / (1 + np.log(1 + s)),
    "branch": wendland,
    "helper": lambda s: wendland(s / 4) ** 2,
    "loop": mixture,
    "partial": functools.partial(mixture, rates=(3, 5)),
    "object": Decay(0.3),
    "numba": numba.njit(lambda s: math.exp(-s)),
    "guarded division": lambda s: math.sin(s**0.5) / s**0.5 if s > 0 else 1.0,
    "built-ins": lambda s: max(0, 1 - abs(s) ** 0.5) + min(float(s), 1) * (s < 3) * (s != 0) * 0,
    "where": lambda s: np.where(s == 0, 1.0, np.clip(np.sinc(np.sqrt(s)), -0.1, 0.9)),
    "masks": lambda s: np.where(
        (s > 1) & (s < 2) | np.logical_not(s < 5), 0.5, math.log(2 + s, 3) / 4
    ),
    "powers": lambda s: 2 ** -(s**0.75) * math.pow(1 + s, -1.5),
    "c library": lambda s: math.erfc(s) * (1 - math.tanh(s)) * scipy.special.erfc(math.log1p(s)),
    "constant": lambda s: 1,
}


@pytest.mark.parametrize("profile", PROFILES.values(), ids=PROFILES)
def test_a_profile_gives_what_python_gives(profile, precision, rng):
    x = rng.normal(size=(30, 2))
    expected = np.vectorize(profile, [float])(naive.squared_distances(x, x).astype(float))
    assert abs(rk.gram(x, kernel=Radial(profile)) - expected).max() < TOLERANCE[precision]


def test_profiles_from_one_factory_stay_apart():
    def make(rate):
        return Radial(lambda s: math.exp(-rate * s))

    values = [rk.gram([0], [1], kernel=make(rate))[0, 0] for rate in (1, 2)]
    assert values == pytest.approx([math.exp(-1), math.exp(-2)], abs=1e-13)


def halve_until_small(squared):
    while squared > 1:
        squared /= 2
    return squared


@pytest.mark.parametrize(
    ("profile", "message"),
    [
        (lambda s: scipy.special.kv(1, s), "kv is not supported"),
        (halve_until_small, "a loop on its argument"),
        (lambda s: None, "NoneType"),
        (lambda x, y: x * y, "argument"),
        ("exp", "not callable"),
    ],
)
def test_a_profile_that_cannot_compile_is_refused_at_once(profile, message):
    with pytest.raises(TypeError, match=message):
        Radial(profile)


@pytest.mark.parametrize("profile", [lambda s: 1 / s, lambda s: np.exp(-np.sqrt(s - 1))])
def test_an_undefined_value_is_an_error(profile):
    with pytest.raises(ValueError, match="undefined on this data"):
        rk.gram([0, 0.5], kernel=Radial(profile))


@pytest.mark.parametrize("function", [rk.mmd, rk.mmd2, rk.mmd_test, rk.bounds.mmd2_interval])
def test_a_negative_square_is_not_taken_for_rounding(function, rng):
    x, y = rng.normal(size=(2, 60))
    with pytest.raises(ValueError, match="positive definite"):
        function(x, y + 3, kernel=Radial(lambda squared: 1 + np.sqrt(squared)))


@pytest.mark.parametrize("function", [rk.hsic, rk.hsic_test])
def test_hsic_refuses_a_kernel_that_is_plainly_indefinite(function):
    x = np.arange(400) % 2 * 9.0
    with pytest.raises(ValueError, match="positive definite"):
        function(x, x, kernel_x=Radial(lambda squared: 1 + np.sqrt(squared)))
