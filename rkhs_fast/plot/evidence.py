"""What a test saw: its resamples, and the difference by frequency."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from rkhs_fast.aliases import Data
from rkhs_fast.data.samples import as_points, as_samples
from rkhs_fast.distances.bandwidth import MedianHeuristic
from rkhs_fast.inference.result import TestResult
from rkhs_fast.kernels import Kernel, Stationary
from rkhs_fast.kernels.bandwidths import restricted_to
from rkhs_fast.plot.canvas import BLUE, PLAIN, RED, Sample, axes_or_new, legend, widened
from rkhs_fast.theory import spectral


def null_distribution(result: TestResult, *, ax: Axes | None = None) -> Axes:
    """Draw a test's statistic under each resample, and mark the observed one.

    Args:
        result: What `mmd_test` or `hsic_test` returned.
        ax: The Axes to draw on. None makes a new figure.

    >>> import rkhs_fast as rk
    >>> ax = null_distribution(rk.mmd_test([0, 1, 2], [10, 11, 12]))
    """
    if not isinstance(result, TestResult):
        raise TypeError(
            f"result must come from a test such as mmd_test, but is a {type(result).__name__}"
        )
    ax, values = axes_or_new(ax), result.null_distribution
    counts, edges = np.histogram(values, 40, widened(values.min(), values.max()))
    bars = ax.stairs(counts, edges, fill=True, color="0.6")
    observed = ax.axvline(result.statistic, color=RED, linewidth=2)
    several = len(result.rungs) > 1
    ax.set(xlabel="largest z-score of the kernels" if several else "statistic", ylabel="resamples")
    legend(ax, [bars, observed], ["resampled", f"observed, p = {result.pvalue:.3g}"])
    return ax


def spectrum(
    x: Data,
    y: Data,
    *,
    kernel: Kernel | None = None,
    column: Any = 0,
    frequencies: Data = None,
    x_weights: Data = None,
    y_weights: Data = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw |φ_x − φ_y| along one column, against the kernel's spectrum scaled to the same height.

    The kernel sees a difference only where both are high.

    Args:
        x, y: The samples, as in `mmd`.
        kernel: None shows a Gaussian at that column's median distance.
        column: A position or a name.
        frequencies: Where to evaluate both. None suits the spread and the bandwidth.
        x_weights, y_weights: Row weights, as in `mmd`.
        ax: The Axes to draw on. None makes a new figure.

    >>> ax = spectrum([0, 1, 2], [0, 2, 4])
    """
    (x, y), columns = as_samples(x=x, y=y)
    names = columns.names or ()
    if column not in names and column not in range(x.shape[1]):
        raise ValueError(f"column must be a name or a position below {x.shape[1]}, not {column!r}")
    at = names.index(column) if column in names else column
    (x, p), (y, q) = Sample.of(x, x_weights, "x_weights"), Sample.of(y, y_weights, "y_weights")
    pooled = np.concatenate([x, y])
    drawn = MedianHeuristic(pooled[:, [at]])
    kernel = (
        drawn.resolve(None)
        if kernel is None
        else restricted_to(MedianHeuristic(pooled).resolve(kernel), [at])
    )
    if frequencies is None:
        spread = drawn.spreads[0]
        widths = [np.min(term.bandwidth) for term in kernel.terms if isinstance(term, Stationary)]
        frequencies = np.linspace(0, 1, 601)[1:] * max(12 / spread, 4 / min(widths, default=np.inf))
    line = np.sort(as_points(frequencies, "frequencies")[0], axis=0)
    gap, weight = (
        spectral.characteristic_gap(x[:, at], y[:, at], line, x_weights=p, y_weights=q),
        spectral.density(kernel, line),
    )
    noise, peak = np.sqrt((p**2).sum() + (q**2).sum()), weight[np.isfinite(weight)].max(initial=0.0)
    ax, weight = axes_or_new(ax), np.minimum(weight, peak) / (peak or 1.0) * max(gap.max(), noise)
    handles = [
        *ax.plot(line, gap, color="black"),
        ax.fill_between(line[:, 0], weight, color=BLUE, alpha=0.3, linewidth=0),
        ax.axhline(noise, color="0.4", linestyle=":"),
    ]
    ax.set(ylabel="|φx − φy|", ylim=(0, None))
    ax.set_xlabel(f"frequency ({names[at]})" if names else "frequency", **PLAIN)
    legend(ax, handles, ["difference", "kernel's spectrum", "sampling noise"])
    return ax
