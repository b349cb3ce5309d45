"""The spectrum Λ of a translation-invariant kernel: k(x, y) = ∫ cos(ω·(x − y)) dΛ(ω)."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.kernels.bandwidths import Stationary, is_data_driven
from rkhs_fast.kernels.base import Constant, Kernel, Product, Scaled, Sum, require_kernel
from rkhs_fast.kernels.radial import Radial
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
            standard = factor.draw_frequencies((count, shape[1]), rng)
            frequencies[stop - count : stop] += standard / np.array(factor.bandwidth)
    return rng.permutation(frequencies) if len(parts) > 1 else frequencies, float(masses.sum())
