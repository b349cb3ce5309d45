"""Kernels of t = (x − y) / bandwidth. All have k(x, x) = 1."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, ClassVar, TypeAlias

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.data.parameters import checked_count, checked_number
from rkhs_fast.data.tensors import on_host
from rkhs_fast.kernels.base import Kernel
from rkhs_fast.kernels.expression import Expression, decay, maximum, minimum, sin, sqrt
from rkhs_fast.kernels.geometry import CoordinateProduct, Distance, Frame

Bandwidth: TypeAlias = Any
"""A positive number, one for each column, or "median"."""

_LN2 = math.log(2)
_SMALLEST_BANDWIDTH = 1e-300  # its reciprocal must stay finite
_HIGHEST_SPLINE_ORDER = 15


class Stationary(Kernel):
    """A kernel with a bandwidth."""

    bandwidth: Bandwidth
    norm: ClassVar[int] = 2
    """The median rule measures distances in this p-norm."""
    is_non_negative: ClassVar[bool] = True
    is_separable: ClassVar[bool] = False
    """Whether k is a product of one factor for each column."""

    def __post_init__(self) -> None:
        self._store("bandwidth", _checked_bandwidth(on_host(self.bandwidth, "bandwidth")))

    @property
    def is_stationary(self) -> bool:
        return True

    @property
    def ceiling(self) -> float | None:
        return 1.0 if self.is_non_negative else None

    def __str__(self) -> str:
        """The repr, with the bandwidth rounded and a long list of them cut short."""
        if isinstance(self.bandwidth, str):
            return repr(self)
        values = [f"{value:.4g}" for value in np.ravel(self.bandwidth)[:4]]
        text = values[0]
        if isinstance(self.bandwidth, tuple):
            text = f"({', '.join(values if len(self.bandwidth) <= 4 else [*values[:3], '...'])})"
        return repr(self).replace(f"bandwidth={self.bandwidth!r}", f"bandwidth={text}")

    def _scale(self, factor: float = 1.0) -> Array | float:
        """factor / bandwidth. A constant folded in here costs nothing for each pair."""
        if isinstance(self.bandwidth, float):
            return factor / self.bandwidth
        return factor / np.array(self.bandwidth, np.float64)


def is_data_driven(kernel: Kernel) -> bool:
    """Whether some bandwidth in the kernel is still "median"."""
    return any(getattr(term, "bandwidth", None) == "median" for term in kernel.terms)


def dimension_of(kernel: Kernel, dim: int) -> int:
    """Check `dim`. Bandwidths for each column replace the default of 1 by their number."""
    dim = checked_count(dim, "dim")
    bandwidths = [getattr(term, "bandwidth", None) for term in kernel.terms]
    counts = [len(each) for each in bandwidths if isinstance(each, tuple)]
    dim = counts[0] if counts and dim == 1 else dim
    if wrong := [count for count in counts if count != dim]:
        raise ValueError(f"the kernel has {wrong[0]} bandwidths, for {dim} columns")
    return dim


def map_bandwidths(kernel: Kernel, function: Callable[[Bandwidth], Bandwidth]) -> Kernel:
    """The same kernel, with `function` applied to each bandwidth."""

    def change(term: Any) -> Any:
        has_one = isinstance(term, Stationary)
        return replace(term, bandwidth=function(term.bandwidth)) if has_one else term

    return kernel.map_terms(change)


def on_columns(kernel: Kernel, columns: Sequence[int]) -> Kernel:
    """The kernel that sees only some of the columns, each at the bandwidth that it had."""
    return map_bandwidths(kernel, lambda h: [h[at] for at in columns] if type(h) is tuple else h)


def _checked_bandwidth(bandwidth: Bandwidth) -> float | tuple[float, ...] | str:
    if isinstance(bandwidth, str):
        if bandwidth == "median":
            return bandwidth
    elif np.ndim(bandwidth) <= 1 and len(np.ravel(bandwidth)):
        values = [checked_number(value, "bandwidth") for value in np.ravel(bandwidth).tolist()]
        if min(values) < _SMALLEST_BANDWIDTH:
            raise ValueError(f"bandwidth must be at least {_SMALLEST_BANDWIDTH}, not {min(values)}")
        return tuple(values) if np.ndim(bandwidth) else values[0]
    raise ValueError(
        f"bandwidth must be a number, one number for each column, or 'median', not {bandwidth!r}"
    )


@dataclass(frozen=True)
class Gaussian(Stationary):
    """k = exp(−‖t‖₂² / 2). scikit-learn's `gamma` is 1 / (2·bandwidth²)."""

    bandwidth: Bandwidth = "median"
    is_separable: ClassVar[bool] = True

    def expression(self, frame: Frame) -> Expression:
        return decay(Distance(2, self._scale(math.sqrt(0.5 / _LN2))))

    def expressions(self, *others: Gaussian) -> list[Expression]:
        """This kernel and others whose bandwidths are multiples of its own, from one distance."""
        distance = Distance(2, self._scale(math.sqrt(0.5 / _LN2)))
        ratios = [np.ravel(self.bandwidth)[0] / np.ravel(other.bandwidth)[0] for other in others]
        return [decay(distance), *(decay(distance * float(ratio) ** 2) for ratio in ratios)]


@dataclass(frozen=True)
class Laplacian(Stationary):
    """k = exp(−‖t‖₁). For the Euclidean norm, use `Matern(nu=0.5)`."""

    bandwidth: Bandwidth = "median"
    norm: ClassVar[int] = 1
    is_separable: ClassVar[bool] = True

    def expression(self, frame: Frame) -> Expression:
        return decay(Distance(1, self._scale(1 / _LN2)))


@dataclass(frozen=True)
class Matern(Stationary):
    """k = p(r)·exp(−r), where r = √(2ν)‖t‖₂.

    p is 1 for ν = 0.5, 1 + r for ν = 1.5, and 1 + r + r²/3 for ν = 2.5.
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


@dataclass(frozen=True)
class InverseMultiquadric(Stationary):
    """k = (1 + ‖t‖₂²)^(−½)."""

    bandwidth: Bandwidth = "median"

    def expression(self, frame: Frame) -> Expression:
        return (1.0 + Distance(2, self._scale())) ** -0.5


@dataclass(frozen=True)
class BSpline(Stationary):
    """k = Π B(tᵢ) / B(0), for the centred B-spline B of odd `order`.

    B is zero from |t| = (order + 1) / 2 on. Order 1 gives Π max(0, 1 − |tᵢ|).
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
        # B(t) is proportional to Σ weight·max(0, knot − |t|)^order.
        reach = (self.order + 1) // 2
        weights = {reach - k: (-1) ** k * math.comb(self.order + 1, k) for k in range(reach)}
        at_zero = [weight * knot**self.order for knot, weight in weights.items()]

        def factor(t: Expression) -> Expression:
            length = abs(t)
            total = maximum(reach - length, 0.0) ** self.order
            for knot in range(reach - 1, 0, -1):
                total += maximum(knot - length, 0.0) ** self.order * weights[knot]
            return total * (1 / sum(at_zero))  # scaled last, so that the sum is exact at t = 0

        cancellation = sum(map(abs, at_zero)) / sum(at_zero)
        return CoordinateProduct(factor, self._scale(), rounding=self.order * cancellation / 2)


@dataclass(frozen=True)
class Sinc(Stationary):
    """k = Π sin(tᵢ) / tᵢ. It cannot see differences at frequencies above 1 / bandwidth."""

    bandwidth: Bandwidth = "median"
    is_non_negative: ClassVar[bool] = False
    is_separable: ClassVar[bool] = True

    def expression(self, frame: Frame) -> Expression:
        def factor(t: Expression) -> Expression:
            length = minimum(abs(t) + 1e-18, 1e18)  # keeps clear of 0/0 and of sin(∞)
            return sin(length) / length

        return CoordinateProduct(factor, self._scale(), rounding=2.0)
