import math

import numpy as np
import pytest

import rkhs_fast as rk
from rkhs_fast.kernels import (
    BSpline,
    Constant,
    Gaussian,
    InverseMultiquadric,
    Laplacian,
    Linear,
    Matern,
    Radial,
    Sinc,
)
from rkhs_fast.theory import spectral
from tests.catalogue import STATIONARY

CLOSED_FORM = [name for name in STATIONARY if name not in ("radial", "combined")]


def wendland(squared):
    return max(1 - math.sqrt(squared), 0) ** 4 * (4 * math.sqrt(squared) + 1)


@pytest.mark.parametrize("name", STATIONARY)
@pytest.mark.parametrize("bandwidth", [np.array(0.7), np.array([0.5, 1.0, 3.0])])
def test_drawn_frequencies_average_to_the_kernel(name, bandwidth, rng):
    kernel, oracle = STATIONARY[name](bandwidth)
    points = rng.normal(size=(12, bandwidth.size)) * rng.random((12, 1)) * 2 * bandwidth
    points[0] = 0
    wanted = oracle(points[:1], points)[0]
    found = np.cos(points @ spectral.sample(kernel, 40_000, rng=rng).T).mean(axis=1)
    assert found == pytest.approx(wanted / wanted[0], abs=0.015)


def test_a_profile_of_bounded_support_is_drawn_only_where_it_is_a_kernel(rng):
    radii = np.linspace(0, 1.5, 9)
    found = np.cos(radii * spectral.sample(Radial(wendland), 40_000, dim=3, rng=rng)[:, :1])
    assert found.mean(axis=0) == pytest.approx([wendland(r * r) for r in radii], abs=0.015)
    with pytest.raises(ValueError, match="may not be positive definite"):
        spectral.sample(Radial(lambda s: np.exp(-s * s)), 10)


@pytest.mark.parametrize("name", CLOSED_FORM)
def test_the_breakdown_integrates_to_the_v_statistic(name, rng):
    kernel, oracle = STATIONARY[name](0.8)
    x, y, weights = rng.normal(size=(7, 1)), rng.normal(size=(5, 1)), rng.random(7)
    signed, pooled = np.r_[weights / weights.sum(), np.full(5, -0.2)], np.r_[x, y]
    grid = (np.arange(100_000) + 0.5) / 20
    parts = spectral.mmd2_by_frequency(x, y, grid, kernel=kernel, x_weights=weights)
    assert 2 * parts.sum() / 20 == pytest.approx(signed @ oracle(pooled, pooled) @ signed, rel=2e-3)


@pytest.mark.parametrize(
    "kernel",
    [Gaussian([1, 2]) + Constant(), Matern(1.5, 2.5), 2 * InverseMultiquadric(1.0), BSpline(1.0)],
    ids=str,
)
def test_it_does_so_in_two_columns_at_a_large_offset(kernel, rng):
    x, y = rng.integers(-8, 8, (2, 6, 2)) / 4
    grid = np.stack(np.meshgrid(*[np.arange(-150, 151) / 10] * 2), axis=-1).reshape(-1, 2)
    parts = spectral.mmd2_by_frequency(x + 1e15, y + 1e15, grid, kernel=kernel)
    assert parts.sum() / 100 == pytest.approx(rk.mmd(x, y, kernel=kernel).value ** 2, rel=1e-3)


@pytest.mark.parametrize(
    ("numerical", "exact", "dim"),
    [
        (Radial(lambda s: np.exp(-s / 2), 2.0), Gaussian(2.0), 4),
        (Radial(lambda s: np.exp(-np.sqrt(s))), Matern(1.0, 0.5), 3),
        (Radial(lambda s: (1 + s) ** -0.5), InverseMultiquadric(1.0), 2),
        (Gaussian(0.3) * Gaussian([0.4, 0.4]) * Constant(2), 2 * Gaussian(0.24), 2),
        (Laplacian(2.0) * Matern(2.0, 0.5), Laplacian(1.0), 1),
    ],
    ids=["gaussian", "matern", "heavy-tail", "product", "mixed"],
)
def test_numerical_densities_match_closed_forms(numerical, exact, dim, rng):
    frequencies = rng.uniform(0.2, 1.5, (9, dim))
    wanted = spectral.density(exact, frequencies)
    assert spectral.density(numerical, frequencies) == pytest.approx(wanted, rel=1e-5)


def test_slow_decay_and_a_constant_part_leave_the_density_right():
    frequencies = np.array([0, 0.01, 0.1, 1])
    found = spectral.density(Radial(lambda s: 2 + 1 / (1 + s)), frequencies)
    assert found == pytest.approx(np.exp(-frequencies) / 2, rel=1e-3)
    with pytest.raises(ValueError, match="does not settle at 0 "):
        spectral.density(Radial(lambda s: (1 + s) ** -0.5), frequencies)


def test_a_density_in_many_columns_matches_its_mixture_of_gaussians():
    dim, bandwidth, length, s = 784, 4.1, 28.0, np.linspace(0.3, 0.8, 2001)
    logs = dim / 2 * np.log(bandwidth**2 / (4 * np.pi * s)) - length**2 / (4 * s) - s
    wanted = np.trapezoid(np.exp(logs) / np.sqrt(np.pi * s), s)
    found = spectral.density(InverseMultiquadric(bandwidth), np.eye(1, dim) * length / bandwidth)
    assert found[0] / wanted == pytest.approx(1, rel=1e-6)


@pytest.mark.parametrize(
    ("kernel", "published"),
    [
        (BSpline(1.0, order=1), [3.16629e-2, 4.74943e-3, 2.29936e-4]),
        (Gaussian(0.5**0.5), [2.63117e-2, 3.58979e-3, 7.27260e-7]),
    ],
    ids=str,
)
def test_a_perturbed_uniform_density_gives_the_reference_values(kernel, published):
    (x, q), grid = np.polynomial.legendre.leggauss(400), np.arange(3000) / 10
    for nu, wanted in zip([1, 2, 7.5], published, strict=True):
        p = q * (1 + np.sin(nu * np.pi * x) / 2)
        parts = spectral.mmd2_by_frequency(x, x, grid, kernel=kernel, x_weights=p, y_weights=q)
        assert parts.sum() / 5 == pytest.approx(wanted, rel=1e-4)


def test_a_product_of_bands_is_a_triangle():
    found = spectral.density(Sinc(1.0) * Sinc(1.0), [0.5, 1.0, 1.5, 2.5])
    assert found == pytest.approx([0.375, 0.25, 0.125, 0], abs=1e-6)


@pytest.mark.parametrize("unit", [1e-150, 1.0, 1e150])
def test_the_characteristic_function_is_a_weighted_mean_of_waves(unit, rng, monkeypatch):
    monkeypatch.setattr("rkhs_fast.runtime.memory.BATCH_VALUES", 1)
    x, frequencies, weights = (
        rng.normal(5, size=(2500, 3)),
        rng.normal(size=(51, 3)),
        rng.random(2500),
    )
    wanted = np.exp(1j * frequencies @ x.T) @ weights / weights.sum()
    found = spectral.characteristic_function(x * unit, frequencies / unit, weights=weights)
    assert found == pytest.approx(wanted, abs=1e-13)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: spectral.density(Gaussian(1) + Linear(), [1]), "not translation-invariant"),
        (lambda: spectral.sample(Gaussian(), 5), "needs a number"),
        (lambda: spectral.sample(Gaussian(1), 0), "count must"),
        (lambda: spectral.density(Gaussian([1, 2]), [1]), "2 bandwidths"),
        (lambda: spectral.density(Gaussian([1]), [[1, 2]]), "1 bandwidths"),
        (lambda: spectral.density(Matern(1) * Sinc(1), [[1, 2]]), "one column only"),
        (lambda: spectral.characteristic_function([[1, 2]], [1, 2]), "numbers of columns"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
