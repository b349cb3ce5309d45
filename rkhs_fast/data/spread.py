"""Each column's centre and spread, which outliers and missing-value codes do not move."""

from __future__ import annotations

import itertools
import math

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.data.rows import Pool
from rkhs_fast.runtime.memory import panels

_CLIPPED_SHARE = 0.05
_SMALLEST_SPREAD = 1e-290  # the engine multiplies by its reciprocal
_MOST_ROWS_COUNTED = 1 << 15
# A far group is up to this share of the rows at either end, beyond a gap of so many times the
# width of the rest. A few repeated values, such as -999, are told apart sooner than others.
_MOST_IN_A_FAR_GROUP, _FEWEST_ROWS = 0.4, 20
_GAP_TO_CODES, _GAP_TO_OTHERS, _MOST_CODES = 2, 10, 4


def centres_and_spreads(points: Pool) -> tuple[Array, Array]:
    """Return the medians, and the winsorised standard deviations of all but any far groups."""
    count, n_features = points.shape
    centres, spreads = np.empty(n_features), np.empty(n_features)
    # Eight columns fill a cache line. Rows that are not in memory leave no room for that many.
    most = _MOST_ROWS_COUNTED if isinstance(points, np.ndarray) else count
    for columns in panels(n_features, min(count, most) // 2):
        values = points[:, columns].T.copy()
        values.sort()  # sums in sorted order cannot depend on the order of the rows
        centres[columns] = values[:, count // 2]
        values -= centres[columns, None]
        narrowed = {
            at: _winsorised_deviations(values[None, at, bulk].copy())[0]
            for at in _with_wide_gaps(values)
            if (bulk := _bulk_of(values[at])) is not None
        }
        spreads[columns] = _winsorised_deviations(values)
        for at, spread in narrowed.items():
            spreads[columns][at] = spread
    if (too_small := np.flatnonzero((spreads > 0) & (spreads < _SMALLEST_SPREAD))).size:
        raise ValueError(f"column {too_small[0]} varies by less than {_SMALLEST_SPREAD}")
    return centres, spreads


def _clipped(count: int, share: float = _CLIPPED_SHARE) -> int:
    """How many values at each end are clipped."""
    return min(math.ceil(share * (count - 1)), (count - 1) // 2)


def _winsorised_deviations(values: Array) -> Array:
    """Of each sorted row, which is overwritten. One that clipping would flatten is left whole."""
    count, clipped = values.shape[1], _clipped(values.shape[1])
    inner = values[:, clipped] < values[:, -1 - clipped]
    low = np.where(inner, values[:, clipped], values[:, 0])[:, None]
    high = np.where(inner, values[:, -1 - clipped], values[:, -1])[:, None]
    values[:, :clipped] = np.maximum(values[:, :clipped], low)
    values[:, count - clipped :] = np.minimum(values[:, count - clipped :], high)
    unit = np.where(high > low, high - low, 1.0)  # keeps the squares in range
    values /= unit
    return np.asarray(values.std(axis=1) * unit[:, 0])


def _with_wide_gaps(values: Array) -> list[int]:
    """A quick search for the sorted rows that could have a far group past the clipped ends."""
    if (count := values.shape[1]) < _FEWEST_ROWS:
        return []
    first, last = _clipped(count), count - 1 - _clipped(count)
    quantiles = values[:, np.arange(65) * (last - first) // 64 + first]
    widest = (quantiles[:, 1:] - quantiles[:, :-1]).max(axis=1)
    is_wide = 4 * widest > quantiles[:, -1] - quantiles[:, 0]
    found: list[int] = np.flatnonzero(is_wide).tolist()
    return [at for at in found if _has_three_values(values[at])]


def _has_three_values(values: Array) -> bool:
    return bool(np.searchsorted(values, values[0], "right") < np.searchsorted(values, values[-1]))


def _bulk_of(values: Array) -> slice | None:
    """The narrowest run of sorted values that only far groups surround, if clipping misses one."""
    count, best, narrowest = len(values), None, math.inf
    for (start, below), (cut, above) in itertools.product(_cuts(values), _cuts(-values[::-1])):
        bulk = values[start : count - cut]
        width = _width_of(bulk)
        if max(start, cut) > _clipped(count) and 0 < width < min(below, above, narrowest):
            best, narrowest = slice(start, count - cut), width
    return best


def _cuts(values: Array) -> list[tuple[int, float]]:
    """Ways to cut off the lowest values: how many, and how narrow the rest must then be."""
    gaps = np.diff(values[: int(_MOST_IN_A_FAR_GROUP * len(values)) + 1])
    cuts = [(0, math.inf)]
    for at in np.argsort(gaps, kind="stable")[-_MOST_CODES:].tolist():
        distinct = np.count_nonzero(gaps[: at + 1])
        are_codes = distinct <= min(_MOST_CODES, (at + 1) / 2)
        if are_codes or gaps[at] > gaps[at // 2 : at].sum():  # a long tail is not a group
            cuts.append((at + 1, gaps[at] / (_GAP_TO_CODES if are_codes else _GAP_TO_OTHERS)))
    return cuts


def _width_of(bulk: Array) -> float:
    """Of sorted values, without their ends unless most are equal. 0 if too few differ to tell."""
    count, middle = len(bulk), bulk[len(bulk) // 2]
    if bulk[count // 4] < bulk[-1 - count // 4]:
        return float(bulk[-1 - _clipped(count)] - bulk[_clipped(count)])
    differ = np.count_nonzero(bulk != middle)
    return float(bulk[-1] - bulk[0]) if differ > max(count / 100, 4) else 0.0
