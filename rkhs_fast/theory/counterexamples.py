"""Two distributions that a kernel cannot tell apart."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from rkhs_fast.kernels import Kernel, Polynomial
from rkhs_fast.kernels.diagnosis import diagnose
from rkhs_fast.kernels.stationary import map_bandwidths
from rkhs_fast.kernels.support import Extent, support_of
from rkhs_fast.samples import Array

# Inside the band, the characteristic functions then differ by at most 2·sin(½)^28, or 2e-9.
_ORDER_FOR_A_BAND = 28


@dataclass(frozen=True, eq=False)
class Counterexample:
    """Two weighted sets that share no point, and whose MMD under `kernel` is 0 but for rounding."""

    x: Array
    x_weights: Array
    y: Array
    y_weights: Array
    kernel: Kernel

    def sample(self, n: int, rng: Any = None) -> tuple[Array, Array]:
        """Draw n rows from each distribution. `rng` is a seed or a NumPy generator."""
        if not isinstance(n, Integral) or n < 1:
            raise ValueError(f"n must be a positive integer, not {n!r}")
        choose = np.random.default_rng(rng).choice
        return choose(self.x, int(n), p=self.x_weights), choose(self.y, int(n), p=self.y_weights)


def counterexample(kernel: Kernel, *, dim: int = 1) -> Counterexample:
    """Return distributions P ≠ Q with MMD(P, Q) = 0, for a kernel that is not characteristic.

    Their points alternate along the first column, and are 0 in the others. For a spectrum that
    ends at the frequency b, P − Q is a high finite difference of step 1/b. Its transform,
    2·sin(ω / 2b)^order, lies in the gap around πb, and its low moments are 0 too. (No finite set
    hides exactly, so MMD² is some 1e-18 of k(x, x).) For a polynomial, P and Q are two Chebyshev
    quadrature rules, which share all moments up to its degree. A "median" bandwidth is taken as 1.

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
    support = support_of(kernel)
    degree = max(support.degrees, default=0)
    if support.extent == Extent.BAND:
        # Each degree differentiates the transform, which costs a power and brings down a factor.
        places, weights = _finite_difference(_ORDER_FOR_A_BAND + 6 * degree)
        places /= np.ravel(support.band)[0]
    else:
        places, weights = _chebyshev(degree + 1)
        scales = [term.scale for term in kernel.terms if isinstance(term, Polynomial)]
        places /= math.sqrt(max([1.0, *scales]))  # keeps the kernel's values, and rounding, small
    points = np.zeros((len(places), found.dim))
    points[:, 0] = places
    p, q = (side / side.sum() for side in (weights[::2], weights[1::2]))
    return Counterexample(points[::2].copy(), p, points[1::2].copy(), q, kernel)


def _finite_difference(order: int) -> tuple[Array, Array]:
    weights = np.array([math.comb(order, k) / 2**order for k in range(order + 1)])
    return np.arange(order + 1, dtype=np.float64) - order / 2, weights


def _chebyshev(order: int) -> tuple[Array, Array]:
    """The extremes of a Chebyshev polynomial. With alternating signs, lower degrees sum to 0."""
    places = np.sin(math.pi * (np.arange(order + 1) / order - 0.5))
    return places, np.r_[0.5, np.ones(order - 1), 0.5]
