"""Confidence bounds that hold for every distribution."""

from __future__ import annotations

import math
from numbers import Real

import numpy as np

from rkhs_fast.distances.bandwidth import Pooled
from rkhs_fast.distances.mmd import mmd2
from rkhs_fast.kernels import Kernel
from rkhs_fast.kernels.base import require_kernel
from rkhs_fast.samples import Array, Data, as_samples, require_two_rows

_MOST_ROWS_SET_ASIDE = 250


def total_variation(
    x: Data, y: Data, *, kernel: Kernel | None = None, alpha: float = 0.05
) -> float:
    """Return a lower confidence bound on the total variation between the two populations.

    For 0 ≤ k ≤ K, total variation is at least MMD / √K, and with probability 1 − alpha the
    samples' MMD is within 2(√(K/m) + √(K/n)) + √(2K(1/m + 1/n)·ln(2/alpha)) of the populations'
    (Gretton et al., JMLR 2012). The kernel must not depend on those rows, so a data-driven
    bandwidth is chosen on a tenth of each sample, at most 250 rows, which is then set aside.
    The cost is that of `mmd2`.

    >>> x, y = np.random.default_rng(0).normal(size=(2, 5000))
    >>> total_variation(x, y), round(total_variation(x, y + 3), 1)
    (0.0, 0.8)
    """
    if not (isinstance(alpha, Real) and 0 < alpha < 1):
        raise ValueError(f"alpha must lie between 0 and 1, not {alpha!r}")
    (x, y), _ = as_samples(x=x, y=y)
    if kernel is None or _is_data_driven(require_kernel(kernel)):
        require_two_rows("choosing a bandwidth", x=x, y=y)
        (x_aside, x), (y_aside, y) = _set_aside(x), _set_aside(y)
        kernel = Pooled(np.concatenate([x_aside, y_aside])).resolve(kernel)
    if not (ceiling := kernel.ceiling):
        raise ValueError(f"the bound needs a kernel known to have 0 ≤ k ≤ K, which {kernel} is not")
    estimate = math.sqrt(mmd2(x, y, kernel=kernel, unbiased=False) / ceiling)
    return max(estimate - _deviation(len(x), len(y), alpha), 0.0)


def _deviation(m: int, n: int, alpha: float) -> float:
    """How far the MMD may be from its population value, for K = 1."""
    return 2 * (1 / math.sqrt(m) + 1 / math.sqrt(n)) + math.sqrt(
        2 * (1 / m + 1 / n) * math.log(2 / alpha)
    )


def _is_data_driven(kernel: Kernel) -> bool:
    bandwidths = []

    def note(term: Kernel) -> Kernel:
        bandwidths.append(getattr(term, "bandwidth", None))
        return term

    kernel.map_terms(note)
    return "median" in bandwidths


def _set_aside(points: Array) -> list[Array]:
    """A fixed shuffle is independent of the data, and copes with sorted rows."""
    shuffled = np.random.default_rng(0).permutation(points)
    return np.split(shuffled, [min(math.ceil(len(points) / 10), _MOST_ROWS_SET_ASIDE)])
