"""Total variation."""

from __future__ import annotations

from functools import partial

import numpy as np

from rkhs_fast.aliases import Array, Data
from rkhs_fast.data.samples import as_samples
from rkhs_fast.distances.merging import Merged, distinct_rows
from rkhs_fast.distances.result import MetricResult
from rkhs_fast.runtime.memory import require_memory


def total_variation(
    x: Data, y: Data, *, x_weights: Data = None, y_weights: Data = None
) -> MetricResult:
    """Return Σ |p(z) − q(z)| over the distinct points z, between 0 and 2.

    Samples with no point in common always give 2, however close their distributions: for
    continuous data use `rk.bounds.total_variation`. The witness is the sign of p − q, and 0 away
    from the samples. Time is O((m + n)·(d + log(m + n))).

    Args:
        x, y: The samples, as in `mmd`.
        x_weights, y_weights: Row weights, as in `mmd`.

    >>> total_variation([0, 0, 1, 2], [0, 1]).value
    0.5
    """
    (x, y), columns = as_samples(x=x, y=y, exact=True)
    needed = (len(x) + len(y)) * (18 * x.shape[1] + 70)
    require_memory(needed, "total variation", "use a sample of the rows")
    merged = Merged.of(x, y, x_weights, y_weights)
    value = min(float(np.abs(merged.signed_mass).sum()) / merged.total, 2.0)
    witness = partial(_look_up, merged.points, np.sign(merged.signed_mass))
    return MetricResult(value, value, value, witness, columns)


def _look_up(known: Array, values: Array, points: Array) -> Array:
    distinct, labels = distinct_rows(np.concatenate([known, points]))
    table = np.zeros(len(distinct))
    table[labels[: len(known)]] = values
    return np.asarray(table[labels[len(known) :]])
