"""Kernels of t = (x − y) / bandwidth. All have k(x, x) = 1.

Each holds its formula and its spectrum at a bandwidth of 1 (Rasmussen and Williams, 2006, §4.2).
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Integral
from typing import ClassVar

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.kernels.bandwidths import Bandwidth, Stationary
from rkhs_fast.kernels.expression import Expression, decay, maximum, minimum, sin, sqrt
from rkhs_fast.kernels.geometry import CoordinateProduct, Distance, Frame
from rkhs_fast.kernels.support import Extent, Support
from rkhs_fast.runtime.loading import importing

_LN2 = math.log(2)
_HIGHEST_SPLINE_ORDER = 15


@dataclass(frozen=True)
class Gaussian(Stationary):
    """k = exp(−‖t‖₂² / 2). scikit-learn's `gamma` is 1 / (2·bandwidth²).

    Args:
        bandwidth: The unit of t, as in `Stationary`.
    """

    bandwidth: Bandwidth = "median"
    is_separable: ClassVar[bool] = True

    def expression(self, frame: Frame) -> Expression:
        return decay(Distance(2, self._scale(math.sqrt(0.5 / _LN2))))

    def expressions(self, *others: Gaussian) -> list[Expression]:
        """This kernel and others whose bandwidths are multiples of its own, from one distance."""
        distance = Distance(2, self._scale(math.sqrt(0.5 / _LN2)))
        ratios = [np.ravel(self.bandwidth)[0] / np.ravel(other.bandwidth)[0] for other in others]
        return [decay(distance), *(decay(distance * float(ratio) ** 2) for ratio in ratios)]

    def _support(self) -> Support:
        return Support(Extent.ALL)

    def draw_frequencies(self, shape: tuple[int, int], rng: np.random.Generator) -> Array:
        return rng.standard_normal(shape)

    def log_spectral_density(self, frequencies: Array) -> Array:
        return np.asarray(-(np.square(frequencies) + math.log(2 * math.pi)).sum(axis=1) / 2)


@dataclass(frozen=True)
class Laplacian(Stationary):
    """k = exp(−‖t‖₁). For the Euclidean norm, use `Matern(nu=0.5)`.

    Args:
        bandwidth: The unit of t, as in `Stationary`.
    """

    bandwidth: Bandwidth = "median"
    norm: ClassVar[int] = 1
    is_separable: ClassVar[bool] = True

    def expression(self, frame: Frame) -> Expression:
        return decay(Distance(1, self._scale(1 / _LN2)))

    def _support(self) -> Support:
        return Support(Extent.ALL)

    def draw_frequencies(self, shape: tuple[int, int], rng: np.random.Generator) -> Array:
        return rng.standard_cauchy(shape)

    def log_spectral_density(self, frequencies: Array) -> Array:
        return np.asarray(-np.log(math.pi * (1 + np.square(frequencies))).sum(axis=1))


@dataclass(frozen=True)
class Matern(Stationary):
    """k = p(r)·exp(−r), where r = √(2ν)‖t‖₂.

    p is 1 for ν = 0.5, 1 + r for ν = 1.5, and 1 + r + r²/3 for ν = 2.5.

    Args:
        bandwidth: The unit of t, as in `Stationary`.
        nu: The smoothness ν: 0.5, 1.5 or 2.5.
    """

    bandwidth: Bandwidth = "median"
    nu: float = 1.5

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.nu not in (0.5, 1.5, 2.5):
            raise ValueError(f"nu must be 0.5, 1.5 or 2.5, not {self.nu!r}")
        self._store("nu", float(self.nu))

    def expression(self, frame: Frame) -> Expression:
        scale = self._scale(math.sqrt(2 * self.nu) / _LN2)
        if self.nu == 0.5:
            return decay(sqrt(Distance(2, scale, relative=True)))
        halvings = sqrt(maximum(Distance(2, scale), 0.0))  # r / ln 2
        slope = _LN2 if self.nu == 1.5 else _LN2 + halvings * (_LN2**2 / 3)
        return (1.0 + halvings * slope) * decay(halvings)

    def _support(self) -> Support:
        return Support(Extent.ALL)

    def draw_frequencies(self, shape: tuple[int, int], rng: np.random.Generator) -> Array:
        return rng.standard_normal(shape) / np.sqrt(rng.gamma(self.nu, 1 / self.nu, (shape[0], 1)))

    def log_spectral_density(self, frequencies: Array) -> Array:
        nu, half, squared = self.nu, frequencies.shape[1] / 2, np.square(frequencies).sum(axis=1)
        peak = math.lgamma(nu + half) - math.lgamma(nu) - half * math.log(2 * nu * math.pi)
        return np.asarray(peak - (nu + half) * np.log1p(squared / (2 * nu)))


@dataclass(frozen=True)
class InverseMultiquadric(Stationary):
    """k = (1 + ‖t‖₂²)^(−½).

    Args:
        bandwidth: The unit of t, as in `Stationary`.
    """

    bandwidth: Bandwidth = "median"

    def expression(self, frame: Frame) -> Expression:
        return (1.0 + Distance(2, self._scale())) ** -0.5

    def _support(self) -> Support:
        return Support(Extent.ALL)

    def draw_frequencies(self, shape: tuple[int, int], rng: np.random.Generator) -> Array:
        return rng.standard_normal(shape) * rng.standard_normal((shape[0], 1))

    def log_spectral_density(self, frequencies: Array) -> Array:
        length = np.minimum(np.sqrt(np.square(frequencies).sum(axis=1)), 1e8)
        order = (frequencies.shape[1] - 1) / 2
        constant = order * math.log(2 * math.pi) + math.log(math.pi)
        return np.asarray(_log_bessel_ratio(order, length) - constant)


@dataclass(frozen=True)
class BSpline(Stationary):
    """k = Π B(tᵢ) / B(0), for the centred B-spline B of odd `order`.

    B is zero from |t| = (order + 1) / 2 on. Order 1 gives Π max(0, 1 − |tᵢ|).

    Args:
        bandwidth: The unit of t, as in `Stationary`.
        order: The spline's degree, an odd number from 1 to 15.
    """

    bandwidth: Bandwidth = "median"
    order: int = 3
    is_separable: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.order, Integral) or self.order not in range(
            1, _HIGHEST_SPLINE_ORDER + 1, 2
        ):
            raise ValueError(
                f"order must be an odd integer from 1 to {_HIGHEST_SPLINE_ORDER}, "
                f"not {self.order!r}"
            )
        self._store("order", int(self.order))

    def expression(self, frame: Frame) -> Expression:
        reach, weights = (self.order + 1) // 2, self._weights()
        at_zero = [weight * knot**self.order for knot, weight in weights.items()]

        def factor(t: Expression) -> Expression:
            length = abs(t)
            total = maximum(reach - length, 0.0) ** self.order
            for knot in range(reach - 1, 0, -1):
                total += maximum(knot - length, 0.0) ** self.order * weights[knot]
            return total * (1 / sum(at_zero))  # scaled last, so that the sum is exact at t = 0

        cancellation = sum(map(abs, at_zero)) / sum(at_zero)
        return CoordinateProduct(factor, self._scale(), rounding=self.order * cancellation / 2)

    def _support(self) -> Support:
        return Support(Extent.ALL)

    def draw_frequencies(self, shape: tuple[int, int], rng: np.random.Generator) -> Array:
        """2u, for u with a density ∝ (sin u / u)^(order + 1), by rejection under min(1, 1/u)."""
        kept, count, order = np.empty(0), math.prod(shape), self.order
        while len(kept) < count:
            place, trial = 1 - rng.random((2, 2 * (count - len(kept)) + 16))
            place *= order + 1  # the envelope's tail holds a share of 1 / (order + 1)
            u = np.where(place < 1, place ** (-1 / order), np.maximum(place - 1, 1e-300) / order)
            kept = np.r_[kept, u[trial < (np.sin(u) / np.minimum(u, 1)) ** (order + 1)]]
        return np.asarray(kept[:count] * rng.choice([-2.0, 2.0], count)).reshape(shape)

    def log_spectral_density(self, frequencies: Array) -> Array:
        at_zero = sum(weight * knot**self.order for knot, weight in self._weights().items())
        sincs = np.sinc(np.clip(frequencies, -1e300, 1e300) / (2 * math.pi))
        mass = 2 * math.pi * at_zero / math.factorial(self.order)
        return np.asarray(np.log(sincs ** (self.order + 1) / mass).sum(axis=1))

    def _weights(self) -> dict[int, int]:
        """By knot: B(t) is proportional to Σ weight·max(0, knot − |t|)^order."""
        reach = (self.order + 1) // 2
        return {reach - k: (-1) ** k * math.comb(self.order + 1, k) for k in range(reach)}


@dataclass(frozen=True)
class Sinc(Stationary):
    """k = Π sin(tᵢ) / tᵢ. It cannot see differences at frequencies above 1 / bandwidth.

    Args:
        bandwidth: The unit of t, as in `Stationary`.
    """

    bandwidth: Bandwidth = "median"
    is_non_negative: ClassVar[bool] = False
    is_separable: ClassVar[bool] = True

    def expression(self, frame: Frame) -> Expression:
        def factor(t: Expression) -> Expression:
            length = minimum(abs(t) + 1e-18, 1e18)  # keeps clear of 0/0 and of sin(∞)
            return sin(length) / length

        return CoordinateProduct(factor, self._scale(), rounding=2.0)

    def _support(self) -> Support:
        bandwidth = math.nan if self.bandwidth == "median" else self.bandwidth
        return Support(Extent.BAND, band=1 / np.array(bandwidth))

    def draw_frequencies(self, shape: tuple[int, int], rng: np.random.Generator) -> Array:
        return rng.uniform(-1, 1, shape)

    def log_spectral_density(self, frequencies: Array) -> Array:
        return np.asarray(np.log(np.where(np.abs(frequencies) <= 1, 0.5, 0.0)).sum(axis=1))


def _log_bessel_ratio(order: float, x: Array) -> Array:
    """ln(K(x) / x^order). Where K overflows, the order is large and Debye's expansion holds."""
    with importing():
        from scipy import special

    log = np.log(special.kve(order, x)) - x
    large = np.isinf(log) & (x > 0) & (order > 0)
    radius = np.hypot(order, x[large])
    correction = np.log1p((5 * (order / radius) ** 2 - 3) / (24 * radius))
    log[large] = order * np.arcsinh(order / x[large]) - radius + correction
    log[large] += np.log(math.pi / 2 / radius) / 2
    return np.asarray(log - special.xlogy(order, x))
