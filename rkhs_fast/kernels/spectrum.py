"""The spectrum Λ of a translation-invariant kernel: k(x, y) = ∫ cos(ω·(x − y)) dΛ(ω)."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from rkhs_fast.aliases import Array
from rkhs_fast.kernels import profiles
from rkhs_fast.kernels.base import Constant, Kernel, Product, Scaled, Sum, require_kernel
from rkhs_fast.kernels.radial import Radial
from rkhs_fast.kernels.stationary import (
    BSpline,
    Gaussian,
    InverseMultiquadric,
    Laplacian,
    Matern,
    Sinc,
    Stationary,
    is_data_driven,
)
from rkhs_fast.runtime.memory import require_memory


class Component(NamedTuple):
    """`weight` times a product of kernels. Its spectrum is the convolution of theirs."""

    weight: float
    factors: tuple[Stationary, ...] = ()

    @property
    def mass(self) -> float:
        radial = (factor for factor in self.factors if isinstance(factor, Radial))
        return self.weight * math.prod(float(each.values(np.zeros(1))[0]) for each in radial)


def components(kernel: Kernel) -> list[Component]:
    """Multiply out a translation-invariant kernel whose bandwidths are numbers."""
    match require_kernel(kernel):
        case Sum(left=left, right=right):
            return components(left) + components(right)
        case Product(left=left, right=right):
            return [
                Component(first.weight * second.weight, first.factors + second.factors)
                for first in components(left)
                for second in components(right)
            ]
        case Scaled(kernel=inner, factor=factor):
            return [Component(factor * weight, factors) for weight, factors in components(inner)]
        case Constant(value=value):
            return [Component(value)] if value else []
    if not isinstance(kernel, Stationary):
        raise ValueError(f"{kernel} is not translation-invariant, so it has no spectrum")
    if is_data_driven(kernel):
        raise ValueError(f"{kernel} needs a number as its bandwidth: see resolve_kernel")
    return [Component(1.0, (kernel,))]


def draw(kernel: Kernel, shape: tuple[int, int], rng: np.random.Generator) -> tuple[Array, float]:
    """Return frequencies drawn from Λ, one in each row, and Λ's total mass, k(x, x)."""
    require_memory(24 * math.prod(shape), f"drawing {shape[0]:,} frequencies", "draw fewer")
    parts, frequencies = components(kernel), np.zeros(shape)
    masses = np.array([part.mass for part in parts])
    if not ((masses > 0) & (masses < math.inf)).all():
        raise ValueError(f"{kernel} has no spectrum: a term is not positive and finite at x = y")
    counts = rng.multinomial(shape[0], masses / masses.sum()) if parts else np.zeros(0, int)
    for part, stop, count in zip(parts, np.cumsum(counts), counts, strict=True):
        for factor in part.factors:
            standard = _draw_standard(factor, (count, shape[1]), rng)
            frequencies[stop - count : stop] += standard / np.array(factor.bandwidth)
    return rng.permutation(frequencies) if len(parts) > 1 else frequencies, float(masses.sum())


def _draw_standard(kernel: Stationary, shape: tuple[int, int], rng: np.random.Generator) -> Array:
    """Frequencies for a bandwidth of 1."""
    match kernel:
        case Gaussian():
            return rng.standard_normal(shape)
        case Laplacian():
            return rng.standard_cauchy(shape)
        case Matern(nu=nu):
            return rng.standard_normal(shape) / np.sqrt(rng.gamma(nu, 1 / nu, (shape[0], 1)))
        case InverseMultiquadric():
            return rng.standard_normal(shape) * rng.standard_normal((shape[0], 1))
        case BSpline(order=order):
            return _draw_spline(order, math.prod(shape), rng).reshape(shape)
        case Sinc():
            return rng.uniform(-1, 1, shape)
        case Radial():
            return profiles.draw(kernel.values, shape, rng)
    raise ValueError(f"the spectrum of {kernel} is not known")


def _draw_spline(order: int, count: int, rng: np.random.Generator) -> Array:
    """Draw 2u, for u with a density ∝ (sin u / u)^(order + 1), by rejection under min(1, 1/u)."""
    kept = np.empty(0)
    while len(kept) < count:
        place, trial = 1 - rng.random((2, 2 * (count - len(kept)) + 16))
        place *= order + 1  # the envelope's tail holds a share of 1 / (order + 1)
        u = np.where(place < 1, place ** (-1 / order), np.maximum(place - 1, 1e-300) / order)
        kept = np.r_[kept, u[trial < (np.sin(u) / np.minimum(u, 1)) ** (order + 1)]]
    return np.asarray(kept[:count] * rng.choice([-2.0, 2.0], count))


def density(kernel: Stationary, frequencies: Array) -> Array:
    """The density of a basic kernel's spectrum at each row of `frequencies`."""
    bandwidths = np.broadcast_to(kernel.bandwidth, frequencies.shape[1])
    with np.errstate(over="ignore", divide="ignore"):
        standard = frequencies * bandwidths
        if isinstance(kernel, Radial):
            lengths = np.linalg.norm(standard, axis=1)
            values = profiles.density(kernel.values, lengths, len(bandwidths))
            return np.asarray(values * bandwidths.prod())
        # In many columns, the two factors may each be out of range while their product is not.
        return np.asarray(np.exp(_log_density(kernel, standard) + np.log(bandwidths).sum()))


def _log_density(kernel: Stationary, standard: Array) -> Array:
    dim, squared = standard.shape[1], np.square(standard).sum(axis=1)
    match kernel:
        case Gaussian():
            log = -(squared + dim * math.log(2 * math.pi)) / 2
        case Laplacian():
            log = -np.log(math.pi * (1 + np.square(standard))).sum(axis=1)
        case Matern(nu=nu):
            log = math.lgamma(nu + dim / 2) - math.lgamma(nu) - dim / 2 * math.log(2 * nu * math.pi)
            log -= (nu + dim / 2) * np.log1p(squared / (2 * nu))
        case InverseMultiquadric():
            length, order = np.minimum(np.sqrt(squared), 1e8), (dim - 1) / 2
            log = _log_bessel_k(order, length) - special.xlogy(order, length)
            log -= order * math.log(2 * math.pi) + math.log(math.pi)
        case BSpline(order=order):
            reach = (order + 1) // 2
            terms = (
                (-1) ** k * math.comb(order + 1, k) * (reach - k) ** order for k in range(reach)
            )
            at_zero = sum(terms) / math.factorial(order)
            sincs = np.sinc(np.clip(standard, -1e300, 1e300) / (2 * math.pi))
            log = np.log(sincs ** (order + 1) / (2 * math.pi * at_zero)).sum(axis=1)
        case Sinc():
            log = np.log(np.where(np.abs(standard) <= 1, 0.5, 0.0)).sum(axis=1)
        case _:
            raise ValueError(f"the spectrum of {kernel} is not known")
    return np.asarray(log)


def _log_bessel_k(order: float, x: Array) -> Array:
    """ln K(x). Where K itself overflows, the order is large and Debye's expansion holds."""
    log = np.log(special.kve(order, x)) - x
    large = np.isinf(log) & (x > 0) & (order > 0)
    radius = np.hypot(order, x[large])
    correction = np.log1p((5 * (order / radius) ** 2 - 3) / (24 * radius))
    log[large] = order * np.arcsinh(order / x[large]) - radius + correction
    log[large] += np.log(math.pi / 2 / radius) / 2
    return np.asarray(log)
