"""Two distributions that a kernel cannot tell apart."""

from __future__ import annotations

import math
from bisect import bisect_left
from dataclasses import dataclass
from typing import Any

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.data.parameters import checked_count
from rkhs_fast.distances.mmd import mmd
from rkhs_fast.kernels import Gaussian, Kernel
from rkhs_fast.kernels.bandwidths import map_bandwidths
from rkhs_fast.kernels.diagnosis import diagnose
from rkhs_fast.kernels.formula import Formula
from rkhs_fast.kernels.geometry import Frame
from rkhs_fast.kernels.support import Extent
from rkhs_fast.runtime.memory import require_memory_for_rows

# Inside the band, the characteristic functions then differ by at most 2·sin(½)^28, or 2e-9.
_ORDER_FOR_A_BAND = 28
_PLAIN_MMD2 = 1.1e-3
_LARGEST_TERMS = 2e5  # their rounding stays below 1e-10


@dataclass(frozen=True, eq=False)
class Counterexample:
    """Two weighted sets that share no point, and whose MMD under `kernel` is 0 but for rounding.

    Attributes:
        length: The scale on which they differ: MMD² is above 1e-3 under `Gaussian(length / 4)`.
    """

    x: Array
    x_weights: Array
    y: Array
    y_weights: Array
    kernel: Kernel
    length: float

    def sample(self, n: int, rng: Any = None) -> tuple[Array, Array]:
        """Draw n rows from each distribution. `rng` is a seed or a NumPy generator."""
        n = checked_count(n, "n")
        require_memory_for_rows(n, 16 * (self.x.shape[1] + 1))
        choose = np.random.default_rng(rng).choice
        return choose(self.x, n, p=self.x_weights), choose(self.y, n, p=self.y_weights)


def counterexample(kernel: Kernel, *, dim: int = 1) -> Counterexample:
    """Return distributions P ≠ Q with MMD(P, Q) = 0, for a kernel that is not characteristic.

    Their points alternate along the first column, and are 0 in the others. For a spectrum that
    ends at the frequency b, P − Q is a high finite difference of step 1/b. Its transform,
    2·sin(ω / 2b)^order, lies in the gap around πb, and its low moments are 0 too. (No finite set
    hides exactly, so MMD² is some 1e-18 of k(x, x).) For a polynomial, P and Q are two Chebyshev
    quadrature rules, which share all moments up to its degree. A "median" bandwidth is taken as 1.

    `length` is 1/b for a band. For a polynomial it is 1, or less if points that far apart would
    make the kernel so large that rounding lifts MMD² above 1e-10.

    Args:
        kernel: One that `diagnose` finds not to be characteristic.
        dim: The number of columns, as in `diagnose`.

    >>> from rkhs_fast.kernels import Linear
    >>> pair = counterexample(Linear())
    >>> pair.x.ravel(), pair.x_weights, pair.y.ravel(), pair.y_weights
    (array([-1.,  1.]), array([0.5, 0.5]), array([0.]), array([1.]))
    """
    found = diagnose(kernel, dim=dim)
    if found.characteristic:
        raise ValueError(f"{kernel} is characteristic: its MMD is 0 only for equal distributions")
    if found.characteristic is None:
        raise ValueError(f"no counterexample is known for {kernel}, which may be characteristic")
    kernel = map_bandwidths(kernel, lambda h: 1.0 if h == "median" else h)
    support = kernel.support
    degree = max(support.degrees, default=0)
    if support.extent == Extent.BAND:
        # Each degree differentiates the transform, which costs a power and brings down a factor.
        places, weights = _finite_difference(_ORDER_FOR_A_BAND + 6 * degree)
        stretch = length = 1 / float(np.ravel(support.band)[0])
    else:
        places, weights = _chebyshev(degree + 1)
        stretch, length = _stretch(kernel, places, weights, found.dim)
    points = _on_first_column(stretch * places, found.dim)
    p, q = (side / side.sum() for side in (weights[::2], weights[1::2]))
    return Counterexample(points[::2].copy(), p, points[1::2].copy(), q, kernel, length)


def _stretch(kernel: Kernel, places: Array, weights: Array, dim: int) -> tuple[float, float]:
    """Return a half-width that shows the difference, as far as rounding allows, and `length`."""
    sides = {"x_weights": weights[::2], "y_weights": weights[1::2]}

    def is_plain(half: float) -> bool:
        found = mmd(half * places[::2], half * places[1::2], kernel=Gaussian(0.25), **sides)
        return found.value**2 > _PLAIN_MMD2

    def terms(half: float) -> float:
        """A bound on the sizes of all that cancels in MMD²."""
        points = _on_first_column(half * places, dim)
        try:
            (diagonal,) = Formula(kernel.expression(Frame((points,)))).diagonal(points)
        except OverflowError:
            return math.inf
        return float(2 * np.average(np.sqrt(diagonal), weights=weights)) ** 2

    halves = np.exp2(np.arange(-8600, 200) / 16).tolist()
    needed = halves[bisect_left(halves, True, hi=len(halves) - 1, key=is_plain)]
    limit = max(_LARGEST_TERMS, 2 * terms(0.0))  # no width undoes a large value at the origin
    allowed = halves[bisect_left(halves, True, lo=1, key=lambda half: not terms(half) <= limit) - 1]
    half = min(max(needed, 1.0), allowed)
    return half, min(half / needed, 1.0)


def _on_first_column(places: Array, dim: int) -> Array:
    return np.pad(places[:, None], [(0, 0), (0, dim - 1)])


def _finite_difference(order: int) -> tuple[Array, Array]:
    weights = np.array([math.comb(order, k) / 2**order for k in range(order + 1)])
    return np.arange(order + 1, dtype=np.float64) - order / 2, weights


def _chebyshev(order: int) -> tuple[Array, Array]:
    """The extremes of a Chebyshev polynomial. With alternating signs, lower degrees sum to 0."""
    places = np.sin(math.pi * (np.arange(order + 1) / order - 0.5))
    return places, np.r_[0.5, np.ones(order - 1), 0.5]
