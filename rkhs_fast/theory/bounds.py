"""Error bounds for the MMD. All but `mmd2_interval` hold for every distribution.

Those are from Gretton et al. (JMLR 2012), and need a kernel known to have 0 ≤ k ≤ K. No kernel
means K = 1, as for the default one. The kernel must not be fitted to the same rows.
"""

from __future__ import annotations

import math
from numbers import Integral

import numpy as np

from rkhs_fast.aliases import Array, Data
from rkhs_fast.data.parameters import checked_level, checked_number
from rkhs_fast.data.samples import as_samples, require_two_rows
from rkhs_fast.distances.bandwidth import MedianHeuristic
from rkhs_fast.distances.mmd import mmd2
from rkhs_fast.kernels import Kernel
from rkhs_fast.kernels.bandwidths import is_data_driven
from rkhs_fast.kernels.base import require_kernel
from rkhs_fast.runtime.memory import require_memory
from rkhs_fast.theory.interval import Interval, mmd2_interval

__all__ = ["Interval", "deviation", "mmd2_interval", "sample_size", "threshold", "total_variation"]

_MOST_ROWS_SET_ASIDE = 250


def deviation(m: int, n: int, *, kernel: Kernel | None = None, alpha: float = 0.05) -> float:
    """Return how far `mmd` of m and n rows may be from the MMD between their populations.

    With probability 1 − alpha, that is at most 2(√(K/m) + √(K/n)) + √(2K(1/m + 1/n)·ln(2/alpha)),
    whatever the number of columns.

    Args:
        m, n: The rows in each sample.
        kernel: One with numeric bandwidths, known to have 0 ≤ k ≤ K. None means K = 1.
        alpha: The chance that the bound fails.

    >>> round(deviation(10_000, 10_000), 4)
    0.0784
    """
    m, n = _checked_rows(m, "m"), _checked_rows(n, "n")
    chance = math.sqrt(2 * (1 / m + 1 / n) * math.log(2 / checked_level(alpha)))
    return math.sqrt(_ceiling(kernel)) * (2 / math.sqrt(m) + 2 / math.sqrt(n) + chance)


def threshold(
    m: int, *, kernel: Kernel | None = None, alpha: float = 0.05, unbiased: bool = False
) -> float:
    """Return what two samples of m rows from one distribution exceed with probability ≤ alpha.

    For `mmd` it is √(2K/m)·(1 + √(2 ln(1/alpha))). With `unbiased` it is for the square, `mmd2`,
    and is 4K·√(ln(1/alpha) / m). `mmd_test` has far more power than either.

    Args:
        m: The rows in each sample.
        kernel, alpha: As in `deviation`.
        unbiased: Whether the threshold is for `mmd2`, or else for `mmd`.

    >>> round(threshold(100), 4), round(threshold(100, unbiased=True), 4)
    (0.4876, 0.6923)
    """
    m, ceiling, surprise = _checked_rows(m, "m"), _ceiling(kernel), -math.log(checked_level(alpha))
    if unbiased:
        return 4 * ceiling * math.sqrt(surprise / m)
    return math.sqrt(2 * ceiling / m) * (1 + math.sqrt(2 * surprise))


def sample_size(error: float, *, kernel: Kernel | None = None, alpha: float = 0.05) -> int:
    """Return the fewest rows in each sample for which `deviation` is at most `error`.

    That is K·(4 + 2√ln(2/alpha))² / error², rounded up.

    Args:
        error: The largest deviation to allow.
        kernel, alpha: As in `deviation`.

    >>> sample_size(0.1)
    6149
    """
    ratio = deviation(1, 1, kernel=kernel, alpha=alpha) / checked_number(error, "error")
    if ratio > 1e150:
        raise ValueError(f"an error of {error} would take over 1e300 rows")
    return max(math.ceil(ratio**2 * (1 - 1e-15)), 1)  # a rounding must not add a row


def total_variation(
    x: Data, y: Data, *, kernel: Kernel | None = None, alpha: float = 0.05
) -> float:
    """Return a lower confidence bound on the total variation between the two populations.

    For 0 ≤ k ≤ K, total variation is at least MMD / √K, and with probability 1 − alpha the
    samples' MMD is within `deviation` of the populations'. The kernel must not depend on those
    rows, so a data-driven bandwidth is chosen on a tenth of each sample, at most 250 rows, which
    is then set aside. The cost is that of `mmd2`.

    Args:
        x, y: The samples, as in `mmd`.
        kernel: One known to have 0 ≤ k ≤ K, or None, as in `resolve_kernel`.
        alpha: The chance that the bound fails.

    >>> x, y = np.random.default_rng(0).normal(size=(2, 5000))
    >>> total_variation(x, y), round(total_variation(x, y + 3), 1)
    (0.0, 0.8)
    """
    (x, y), _ = as_samples(x=x, y=y)
    if kernel is None or is_data_driven(require_kernel(kernel)):
        require_two_rows("choosing a bandwidth", x=x, y=y)
        require_memory(3 * (x.nbytes + y.nbytes), "setting rows aside", "give a numeric bandwidth")
        (x_aside, x), (y_aside, y) = _set_aside(x), _set_aside(y)
        kernel = MedianHeuristic(np.concatenate([x_aside, y_aside])).resolve(kernel)
    error, ceiling = deviation(len(x), len(y), alpha=alpha), _ceiling(kernel)
    return max(math.sqrt(mmd2(x, y, kernel=kernel, unbiased=False) / ceiling) - error, 0.0)


def _ceiling(kernel: Kernel | None) -> float:
    if not (ceiling := 1.0 if kernel is None else require_kernel(kernel).ceiling):
        raise ValueError(
            f"the bound needs a kernel known to have 0 ≤ k ≤ K and K > 0, which {kernel} is not"
        )
    if kernel is not None and is_data_driven(kernel):
        raise ValueError(
            f"the bound does not hold for a bandwidth chosen on the same rows, as in {kernel}: "
            "give it a number, such as resolve_kernel finds on other rows"
        )
    return ceiling


def _checked_rows(count: int, name: str) -> int:
    if not isinstance(count, Integral) or count < 1:
        raise ValueError(f"{name} must be a positive whole number of rows, not {count!r}")
    return int(count)


def _set_aside(points: Array) -> list[Array]:
    """A fixed shuffle is independent of the data, and copes with sorted rows."""
    shuffled = np.random.default_rng(0).permutation(points)
    return np.split(shuffled, [min(math.ceil(len(points) / 10), _MOST_ROWS_SET_ASIDE)])
