import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime

from rkhs_fast.solvers.ica.contrast import Contrast
from rkhs_fast.solvers.ica.descent import separate, turned
from rkhs_fast.solvers.ica.whitening import whiten
from tests import naive


def test_whitening_gives_unit_covariance_and_loses_only_a_dependent_column(rng):
    x = rng.normal(size=(101, 3)) @ rng.normal(size=(3, 4)) * [1e-6, 1, 1, 1e6]
    mean, forward, back = whiten(x, None)
    white = (x - mean) @ forward.T
    assert_allclose(np.cov(white.T, bias=True), np.eye(3), atol=1e-10)
    assert_allclose(white @ back.T + mean, x, rtol=1e-9)


def test_the_contrast_is_the_generalised_variance_of_whitened_features(rng):
    sources, contrast = rng.normal(size=(2, 101)), Contrast(1.0, 101)
    sources[1] += sources[0] ** 2
    core, *values = (
        naive.gaussian(contrast.centres, points, 1.0).astype(float)
        for points in (contrast.centres, *sources)
    )
    features = np.vstack([np.linalg.solve(np.linalg.cholesky(core), each) for each in values])
    joint, rank = np.cov(features, bias=True) + contrast.ridge * np.eye(len(features)), len(core)
    apart = np.linalg.det(joint[:rank, :rank]) * np.linalg.det(joint[rank:, rank:])
    assert contrast(sources)[0] == pytest.approx(-np.log(np.linalg.det(joint) / apart) / 2)


def test_the_gradient_in_the_angles_agrees_with_finite_differences(rng):
    arguments, angles = (rng.laplace(size=(3, 101)), Contrast(1.0, 101)), 10 * rng.normal(size=3)
    expected = approx_fprime(angles, lambda at: turned(at, *arguments)[0], 1e-5)
    assert_allclose(turned(angles, *arguments)[1], expected, atol=1e-7)


def test_separation_undoes_a_rotation_up_to_order_and_sign(rng):
    sources, mixing = rng.uniform(-1, 1, (3, 1001)) * 3**0.5, np.linalg.qr(rng.normal(size=(3, 3)))
    found = separate(mixing.Q @ sources, [0.5], 2, 100, 1e-5, np.random.RandomState(0))
    assert found.converged
    assert_allclose(found.rotation @ found.rotation.T, np.eye(3), atol=1e-12)
    assert np.abs(found.rotation @ mixing.Q).max(axis=1).min() > 0.99
