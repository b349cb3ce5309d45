"""A linear map to uncorrelated components of variance 1."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.linalg import qr, svd

from rkhs_fast.aliases import Array
from rkhs_fast.data.samples import ROUNDING
from rkhs_fast.solvers.lapack import eigh_flops, stoppable

_SMALLEST_SPREAD = 1e-290  # its reciprocal must stay finite


class Whitening(NamedTuple):
    """`forward` @ (x − mean) is white, and `back` is the least-squares way back."""

    mean: Array
    forward: Array
    back: Array


def whiten(x: Array, count: int | None) -> Whitening:
    """Keep the first `count` principal components, or all that are more than rounding error."""
    centred = x - x[0]  # exact for a constant column, and nearly so under a large offset
    shift = centred.mean(axis=0)
    centred -= shift
    # Columns are scaled first, so that one in small units is not lost in another's rounding.
    spreads, errors = np.abs(centred).max(axis=0), ROUNDING * np.abs(x).max(axis=0)
    varies = spreads > np.maximum(100 * errors, _SMALLEST_SPREAD)
    units = np.where(varies, spreads, np.inf)
    centred /= units
    flops = 8 * centred.size * min(x.shape)
    _, triangle = stoppable(flops, qr, centred, mode="raw")
    _, lengths, axes = stoppable(eigh_flops(len(triangle)), svd, triangle, full_matrices=False)
    deviations = lengths / np.sqrt(len(x))
    rounding = np.abs(axes) @ (errors / units) + 16 * ROUNDING * deviations[0]
    axes, deviations = axes[deviations > rounding], deviations[deviations > rounding, None]
    if len(axes) < (count or 1):
        raise ValueError(
            f"X has rank {len(axes)} once centred, with n_samples={len(x)} and "
            f"n_features={x.shape[1]}: too low for n_components={count or 1}"
        )
    forward, back = axes / deviations / units, (axes * deviations * spreads).T
    if count is not None and count < len(axes):
        principal = np.linalg.svd(back / spreads.max(), full_matrices=False)[2][:count]
        forward, back = principal @ forward, back @ principal.T
    return Whitening(x[0] + shift, forward, back)
