"""The MMD in terms of frequencies: MMD² = ∫ |φ_P(ω) − φ_Q(ω)|² dΛ(ω).

φ is a characteristic function, and Λ the kernel's spectrum. Frequencies are in radians for each
unit of the data. They are laid out like points: one in each row, or a 1-D array on the line.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array, Data
from rkhs_fast.data.parameters import checked_count
from rkhs_fast.data.rows import Pool
from rkhs_fast.data.samples import as_points, as_samples, as_weights
from rkhs_fast.distances.bandwidth import MedianHeuristic
from rkhs_fast.distances.mmd import signed_measure
from rkhs_fast.engine import Gram
from rkhs_fast.kernels import Kernel, Stationary, profiles, spectrum
from rkhs_fast.kernels.bandwidths import dimension_of, map_bandwidths, restricted_to
from rkhs_fast.kernels.base import require_kernel
from rkhs_fast.kernels.expression import Expression, sin
from rkhs_fast.kernels.formula import Formula
from rkhs_fast.kernels.geometry import DotProduct, Frame, middle_of
from rkhs_fast.runtime.memory import require_memory, require_memory_for_rows, rows_at_a_time
from rkhs_fast.runtime.progress import Progress

__all__ = [
    "characteristic_function",
    "characteristic_gap",
    "density",
    "mmd2_by_frequency",
    "sample",
]


def density(kernel: Kernel, frequencies: Data) -> Array:
    """Return the spectral density λ, for which k(x, y) = ∫ cos(ω·(x − y)) λ(ω) dω.

    A constant term is an atom at 0, which adds nothing to an MMD and is left out. Built-in
    kernels and their sums have closed forms. `Radial` profiles and products are transformed
    numerically, to about three digits; in several columns, a product's factors must all be
    products over the columns, as `Gaussian`, `Laplacian`, `BSpline` and `Sinc` are.

    Args:
        kernel: A translation-invariant kernel with numeric bandwidths.
        frequencies: One in each row, in radians for each unit of the data.

    >>> from rkhs_fast.kernels import Sinc
    >>> density(Sinc(2.0), [0.0, 0.4, 0.6])
    array([1., 1., 0.])
    """
    parts, (points, _) = spectrum.components(kernel), as_points(frequencies, "frequencies")
    require_memory_for_rows(len(points), 32 * (points.shape[1] + 1))
    MedianHeuristic(points).resolve(kernel)  # refuses bandwidths for another number of columns
    total = np.zeros(len(points))
    for weight, factors in parts:
        if len(factors) == 1:
            total += weight * factors[0].spectral_density(points)
        elif factors:
            total += weight * _product_density(factors, points)
    return total


def sample(kernel: Kernel, count: int, *, dim: int = 1, rng: Any = None) -> Array:
    """Draw `count` frequencies from the spectrum, so that E cos(ω·(x − y)) = k(x, y) / k(x, x).

    Sums, products and built-in kernels are drawn exactly. A `Radial` profile is first matched to
    within 0.2% by a mixture, or refused. Time and memory are O(count·dim).

    Args:
        kernel: A translation-invariant kernel with numeric bandwidths.
        count: How many to draw.
        dim: The number of columns, as in `diagnose`.
        rng: A seed or a NumPy generator.

    >>> from rkhs_fast.kernels import Gaussian
    >>> float(sample(Gaussian(0.5), 100_000, rng=0).std().round(1))
    2.0
    """
    shape = checked_count(count, "count"), dimension_of(require_kernel(kernel), dim)
    return spectrum.draw(kernel, shape, np.random.default_rng(rng))[0]


def characteristic_function(
    x: Data, frequencies: Data, *, weights: Data = None
) -> NDArray[np.complex128]:
    """Return φ(ω) = Σ wⱼ exp(i ω·xⱼ) at each frequency, for weights scaled to sum to 1.

    For n rows and f frequencies, time is O(n·f·d). The rows are streamed, in double precision.

    Args:
        x, weights: A sample and its row weights, as in `mmd`.
        frequencies: One in each row, in radians for each unit of the data.

    >>> characteristic_function([0.0, 1.0], [0.0, np.pi / 2]).round(12)
    array([1. +0.j , 0.5+0.5j])
    """
    (x, frequencies), _ = as_samples(x=x, frequencies=frequencies)
    shares, centre = as_weights(weights, len(x), "weights"), middle_of(x)
    turns = _transform(centre[None], np.ones(1), frequencies, 0.0)
    return np.asarray(turns * _transform(x, shares / shares.sum(), frequencies, centre))


def characteristic_gap(
    x: Data, y: Data, frequencies: Data, *, x_weights: Data = None, y_weights: Data = None
) -> Array:
    """Return |φ_x(ω) − φ_y(ω)| at each frequency. No offset common to both costs it digits.

    Sampling noise alone makes it about √(1/m + 1/n) at high frequencies. Time is O((m + n)·f·d).

    Args:
        x, y: The samples, as in `mmd`.
        frequencies: One in each row, in radians for each unit of the data.
        x_weights, y_weights: Row weights, as in `mmd`.

    >>> characteristic_gap([0.0], [1.0], [0.0, np.pi]).round(12)
    array([0., 2.])
    """
    (x, y, frequencies), _ = as_samples(x=x, y=y, frequencies=frequencies)
    pooled, weights = signed_measure(x, y, x_weights, y_weights)
    return np.abs(_transform(pooled, weights, frequencies, middle_of(pooled)))


def mmd2_by_frequency(
    x: Data,
    y: Data,
    frequencies: Data,
    *,
    kernel: Kernel | None = None,
    x_weights: Data = None,
    y_weights: Data = None,
) -> Array:
    """Return λ(ω)·|φ_x(ω) − φ_y(ω)|², whose integral over all ω is the V-statistic, `mmd`².

    Time is O((m + n)·f·d).

    Args:
        x, y: The samples, as in `mmd`.
        frequencies: One in each row, in radians for each unit of the data.
        kernel: A kernel or None, as in `resolve_kernel`.
        x_weights, y_weights: Row weights, as in `mmd`.

    >>> from rkhs_fast.kernels import Gaussian
    >>> grid = np.linspace(-8, 8, 81)
    >>> parts = mmd2_by_frequency([0.0], [1.0], grid, kernel=Gaussian(1.0))
    >>> round(float(np.trapezoid(parts, grid)), 9), round(2 - 2 * np.e**-0.5, 9)
    (0.786938681, 0.786938681)
    """
    (x, y, frequencies), _ = as_samples(x=x, y=y, frequencies=frequencies)
    pooled, weights = signed_measure(x, y, x_weights, y_weights)
    kernel, densities = MedianHeuristic(pooled).resolve(kernel), np.zeros(len(frequencies))
    # The gap is 0 at ω = 0, where a density may be infinite.
    if (elsewhere := frequencies.any(axis=1)).any():
        densities[elsewhere] = density(kernel, frequencies[elsewhere])
    gaps = np.abs(_transform(pooled, weights, frequencies, middle_of(pooled)))
    return np.asarray(densities * gaps**2)


def _transform(
    points: Pool, weights: Array, frequencies: Array, centre: Array | float
) -> NDArray[np.complex128]:
    """Σ wⱼ exp(i ω·(xⱼ − centre)). Far from the centre, a phase would lose its digits."""
    phase = DotProduct(1.0, 0.0)
    formula = Formula(Expression("cos", phase), sin(phase))
    needed = 2 * frequencies.nbytes + 120 * len(frequencies) + 24 * len(points)
    require_memory(needed, f"a transform at {len(frequencies):,} frequencies", "use fewer")
    total, step = (
        np.zeros((2, len(frequencies))),
        rows_at_a_time(points.shape[1]),
    )
    with Progress(
        "Characteristic function", len(points), advice="use fewer frequencies"
    ) as progress:
        for start in range(0, len(points), step):
            rows = slice(start, start + step)
            waves = Gram(formula, frequencies, points[rows] - centre, precision="double")
            total += waves.multiply(weights[None, rows])[:, 0]
            progress.advance(waves.shape[1])
    return np.asarray(total[0] + 1j * total[1])


def _product_density(factors: Sequence[Stationary], frequencies: Array) -> Array:
    """Transform the product along each column in turn."""
    product: Kernel = reduce(operator.mul, factors)
    if frequencies.shape[1] > 1 and not all(factor.is_separable for factor in factors):
        raise ValueError(f"the density of {product} is available in one column only")
    columns = enumerate(frequencies.T)
    return np.asarray(
        np.prod([_line_density(restricted_to(product, [j]), w) for j, w in columns], 0)
    )


def _line_density(kernel: Kernel, frequencies: Array) -> Array:
    unit = min(np.min(term.bandwidth) for term in kernel.terms if isinstance(term, Stationary))
    formula = Formula(map_bandwidths(kernel, lambda h: np.divide(h, unit)).expression(Frame(())))

    def profile(radii: Array) -> Array:
        return Gram(formula, np.zeros((1, 1)), radii[:, None], precision="double").store().ravel()

    lengths, places = np.unique(np.abs(frequencies) * unit, return_inverse=True)
    return np.asarray(unit * profiles.density(profile, lengths, 1)[places])
