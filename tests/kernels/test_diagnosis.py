import math
import pickle
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rkhs_fast as rk
from rkhs_fast.kernels import (
    BSpline,
    Constant,
    Energy,
    Gaussian,
    InverseMultiquadric,
    Laplacian,
    Linear,
    Matern,
    Polynomial,
    Product,
    Radial,
    Sinc,
    Sum,
)
from tests import naive

CAUCHY = Radial(lambda s: 1 / (1 + s))
LETTERS = {True: "y", False: "n", None: "?"}


def verdicts(kernel, **options):
    found = rk.diagnose(kernel, **options)
    three = found.universal, found.characteristic, found.strictly_positive_definite
    assert (found.blind_spot is not None) == (found.characteristic is False)
    return "".join(LETTERS[verdict] for verdict in three)


@pytest.mark.parametrize(
    ("kernel", "everywhere", "compact"),
    [
        *((k(), "yyy", "yyy") for k in (Gaussian, Laplacian, Matern, InverseMultiquadric, BSpline)),
        (Sinc(), "nny", "yyy"),
        (Sinc([1, 2]) * Sinc(3), "nny", "yyy"),
        (Sinc() + Linear(), "nny", "yyy"),
        (Sinc() * Linear(), "nnn", "nyn"),
        (Sinc() * Linear() + Constant(), "nny", "yyy"),
        (Sinc() * Energy(), "nyn", "nyn"),
        (Gaussian() * Sinc(), "yyy", "yyy"),
        (Gaussian() + Linear(), "yyy", "yyy"),
        (Gaussian() * Linear(), "nyn", "nyn"),
        (Gaussian() * Polynomial(2), "yyy", "yyy"),
        (Gaussian() * Polynomial(2, offset=0), "nyn", "nyn"),
        (Energy(), "nyn", "nyn"),
        (Energy() + Constant(), "yyy", "yyy"),
        (Energy() + Constant(0), "nyn", "nyn"),
        (3 * Polynomial() * Linear() + Constant(), "nnn", "nnn"),
        (Gaussian() * Constant(0), "nnn", "nnn"),
        (CAUCHY, "???", "???"),
        (Gaussian() * CAUCHY, "???", "???"),
        (Gaussian() + CAUCHY, "???", "???"),
        (Linear() * CAUCHY, "n?n", "n?n"),
        (Constant(0) * CAUCHY + Sinc(), "nny", "yyy"),
    ],
    ids=lambda value: re.sub(" at 0x[0-9a-f]+", "", str(value)),
)
def test_verdicts(kernel, everywhere, compact):
    assert (verdicts(kernel), verdicts(kernel, domain="compact")) == (everywhere, compact)


BASIC = [Gaussian(0.3), Sinc(0.1), Linear(), Polynomial(1), Energy(), Constant(), Constant(0)]
KERNELS = st.recursive(
    st.sampled_from(BASIC),
    lambda parts: st.builds(lambda a, b, add: a + b if add else a * b, parts, parts, st.booleans()),
    max_leaves=4,
)


@given(KERNELS)
def test_verdicts_agree_with_the_eigenvalues_of_a_gram_matrix(kernel):
    x = np.linspace(-1, 1, 7)[:, None]
    basic = [
        naive.gaussian(x, x, 0.3),
        naive.sinc(x, x, 0.1),
        x @ x.T,
        x @ x.T + 1,
        naive.energy(x, x),
        np.ones((7, 7)),
        np.zeros((7, 7)),
    ]

    def matrix(part):
        if isinstance(part, Sum | Product):
            combine = np.add if isinstance(part, Sum) else np.multiply
            return combine(matrix(part.left), matrix(part.right))
        return basic[BASIC.index(part)].astype(float)

    found = rk.diagnose(kernel, domain="compact")
    assert found.strictly_positive_definite == (np.linalg.eigvalsh(matrix(kernel))[0] > 1e-9)
    on_differences = np.diff(np.diff(matrix(kernel), axis=0), axis=1)
    assert found.characteristic == (np.linalg.eigvalsh(on_differences)[0] > 1e-9)


@pytest.mark.parametrize(
    ("kernel", "ending"),
    [
        (Sinc(4) + Sinc(2) + Polynomial(), "frequencies above 0.5"),
        (Sinc([1, 4]), "each column's cut-off (0.25 to 1)"),
        (Sinc(), "the cut-off that its bandwidth sets"),
        (Linear() + Constant(), "the means equal"),
        (Polynomial(2) * Linear(), "moments up to degree 3 equal"),
        (Polynomial(3, offset=0) + Linear(), "moments of degree 1 and 3 equal"),
        (Constant(), "any difference"),
    ],
    ids=str,
)
def test_the_blind_spot_is_named(kernel, ending):
    found = pickle.loads(pickle.dumps(rk.diagnose(kernel)))
    assert found.blind_spot.endswith(ending)
    assert found.blind_spot in str(found)


def test_a_subclass_inherits_no_verdict():
    class Other(Gaussian):
        pass

    assert verdicts(Other()) == "???"


@pytest.mark.parametrize(
    ("profile", "dim", "finding"),
    [
        (lambda s: np.exp(-s), 3, "no negative part and no gap"),
        (lambda s: (1 + s) ** -0.5, 50, "no negative part and no gap"),
        (lambda s: np.exp(-1e6 * np.sqrt(s)), 2, "no negative part and no gap"),
        (lambda s: max(1 - math.sqrt(s), 0), 1, "no negative part and no gap"),
        (lambda s: max(1 - math.sqrt(s), 0), 2, "is negative"),
        *((lambda s: 1.0 if s < 1 else 0.0, dim, "is negative") for dim in (1, 2, 3, 5)),
        *((lambda s: math.exp(-s / 2) if s < 4 else 0.0, dim, "is negative") for dim in (2, 3)),
        *((lambda s: max(0, 1 - s), dim, "nor in more dimensions") for dim in (7, 20)),
        # Askey's (1 − r)^k is positive definite in up to 2k − 1 dimensions.
        (lambda s: max(1 - math.sqrt(s), 0) ** 2, 3, "no negative part and no gap"),
        (lambda s: max(1 - math.sqrt(s), 0) ** 2, 5, "is negative"),
        (lambda s: np.exp(-s), 11, "inconclusive for 11 dimensions"),
        (lambda s: np.exp(-s) * (9 + np.cos(1e5 * s)), 1, "part is inconclusive"),
        (lambda s: np.exp(-s * s), 1, "is negative"),
        (lambda s: np.sinc(np.sqrt(s)), 1, "gap at frequencies from 3."),
        (lambda s: np.cos(np.sqrt(s)), 1, "gap at frequencies from 0 "),
        (lambda s: 1 + s, 1, "outgrows"),
        (lambda s: 1 / s, 1, "inf at 0"),
    ],
)
def test_a_profile_gets_evidence_and_no_verdict(profile, dim, finding):
    assert verdicts(Radial(profile), dim=dim) == "???"
    reason = rk.diagnose(Radial(profile), dim=dim).reason
    assert "not proof" in reason
    assert finding in reason


@pytest.mark.parametrize(
    ("kernel", "options", "message"),
    [
        ("rbf", {}, "must be an object"),
        (Sinc(), {"dim": 0}, "dim must"),
        (Sinc([1, 2]), {"dim": 3}, "2 bandwidths, for 3 columns"),
        (Sinc(), {"domain": "torus"}, "domain must"),
    ],
)
def test_bad_input_is_named(kernel, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        rk.diagnose(kernel, **options)
