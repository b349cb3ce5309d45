"""Numbers with more digits than float64: large integers, long doubles, decimals and fractions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.runtime.memory import PANEL_VALUES, panels

EXACT_INTEGERS = 2.0**53
"""Below this, float64 holds every whole number."""
_NEGLIGIBLE = 1e-9  # of a column's range
_FEW = 1e-3  # of its values


def wide_columns(values: NDArray[Any]) -> dict[int, NDArray[Any]]:
    """The columns of a matrix that may not convert exactly, by position."""
    kind, size = values.dtype.kind, values.dtype.itemsize
    if kind == "O" or (kind == "f" and size > 8):
        return dict(enumerate(values.T))
    if kind not in "iu" or size < 8 or not values.size or not reaches_inexact_integers(values):
        return {}
    return {at: column for at, column in enumerate(values.T) if reaches_inexact_integers(column)}


def reaches_inexact_integers(values: NDArray[Any]) -> bool:
    return max(-float(values.min()), float(values.max())) >= EXACT_INTEGERS


def conversion_error(parts: Sequence[NDArray[Any]], place: str, *, exact: bool) -> float:
    """Return how far float64 moves the values of one column, if that changes nothing visible.

    With `exact`, no two values may merge. Otherwise few may, as judged on a sample of them.
    """
    with np.errstate(invalid="ignore", under="ignore"):  # the largest integers round out of range
        pieces = (part[rows] for part in parts for rows in panels(len(part), 1))
        if all(np.array_equal(each.astype(float).astype(each.dtype), each) for each in pieces):
            return 0.0
        step = 1 if exact else sum(map(len, parts)) // PANEL_VALUES + 1
        chosen = [np.append(part[::step], part[[part.argmin(), part.argmax()]]) for part in parts]
        is_mixed = len({part.dtype for part in parts}) > 1
        values = np.concatenate([part.astype(object) for part in chosen] if is_mixed else chosen)
        rounded = values.astype(np.float64)
    error = float(np.spacing(np.abs(rounded).max())) / 2
    distinct = len(set(values)) if values.dtype == object else len(np.unique(values))
    merged = distinct - len(np.unique(rounded))
    if merged > (0 if exact else _FEW * distinct) or 0 < _NEGLIGIBLE * np.ptp(rounded) < error:
        raise too_few_digits(place, error)
    return error


def too_few_digits(place: str, error: float) -> ValueError:
    return ValueError(
        f"{place} has values whose differences float64 cannot hold, since its precision there is "
        f"{2 * error:.3g}: subtract one offset from all samples, or round them with astype(float)"
    )
