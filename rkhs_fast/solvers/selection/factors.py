"""Low-rank factors of the kernels on single columns and on the target. Rows come last."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array
from rkhs_fast.runtime.memory import require_memory_for_rows

WAVES = 4
_MOST_NUMBERED_CLASSES, _ROWS_A_CLASS = 32, 5
_LONGEST_CODE = 128


def wave_factor(values: NDArray[Any]) -> Array:
    """The factor of k(u, v) = Σ cos(mπu)·cos(mπv) / m, where u is a value's mid-rank over n."""
    _, labels, counts = np.unique(values, return_inverse=True, return_counts=True)
    waves = np.empty((WAVES + 1, len(counts)))
    waves[0], waves[1] = 1, np.cos(np.pi / len(values) * (counts.cumsum() - counts / 2))
    for order in range(2, WAVES + 1):
        waves[order] = 2 * waves[1] * waves[order - 1] - waves[order - 2]
    return _normalised(waves[1:] / np.sqrt(np.arange(1, WAVES + 1))[:, None], labels, counts)


def target_factor(columns: list[NDArray[Any]]) -> Array:
    """The factor of a sum of kernels, one for each column of labels or numbers."""
    return np.vstack([_label_or_wave_factor(values) for values in columns])


def _label_or_wave_factor(values: NDArray[Any]) -> Array:
    _, labels, counts = np.unique(values, return_inverse=True, return_counts=True)
    most = min(_MOST_NUMBERED_CLASSES, len(values) / _ROWS_A_CLASS)
    is_ordered = values.dtype.kind in "iufmM" and len(counts) > 2
    if is_ordered and len(counts) > most:
        return wave_factor(values)
    require_memory_for_rows(len(values), 32 * min(len(counts), _LONGEST_CODE))
    if len(counts) <= _LONGEST_CODE:
        codes = np.eye(len(counts))
    else:  # random codes are nearly orthogonal, and keep the memory linear in the rows
        codes = np.random.default_rng(0).choice([-1.0, 1.0], (_LONGEST_CODE, len(counts)))
    classes = _normalised(codes / np.sqrt(counts), labels, counts)
    # A few distinct numbers may be counts or ratings, but integers are more often classes.
    weight = 2 if values.dtype.kind in "iu" else 1
    return np.vstack([classes * weight, wave_factor(values)]) if is_ordered else classes


def _normalised(table: Array, labels: NDArray[np.intp], counts: NDArray[np.intp]) -> Array:
    """Look up each row's features, centred and scaled to an HSIC of 1 with themselves."""
    if len(counts) == 1:
        return np.zeros((len(table), len(labels)))
    shares = counts / len(labels)
    table = table - (table @ shares)[:, None]
    table /= np.sqrt(np.linalg.norm(table * shares @ table.T))
    return table.take(labels, axis=1)
