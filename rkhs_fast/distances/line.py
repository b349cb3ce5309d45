"""The Wasserstein distance on the line: the area between the two distribution functions."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from rkhs_fast.distances.merging import Merged
from rkhs_fast.distances.result import MetricResult
from rkhs_fast.samples import Array, Columns
from rkhs_fast.solvers.transport.matching import match_in_order

_ROUNDING = 16 * np.finfo(np.float64).eps


def wasserstein_on_the_line(merged: Merged, columns: Columns) -> MetricResult:
    """The flow across each gap gives the upper bound, and a function that descends along that
    flow at slope 1 gives the lower."""
    knots, surplus = merged.points[:, 0], merged.surplus
    # Sums run inwards from both ends, so that light points far out keep their digits. The
    # witness is built outwards, so that the heavy points in between keep theirs.
    weight = np.cumsum(np.abs(surplus))
    middle = int(np.searchsorted(weight, weight[-1] / 2))
    crossing = np.append(np.cumsum(surplus[:middle]), -np.cumsum(surplus[:middle:-1])[::-1])
    drops = np.sign(crossing) * np.diff(knots)
    heights = np.concatenate(
        [np.cumsum(drops[:middle][::-1])[::-1], [0], -np.cumsum(drops[middle:])]
    )
    value = float((crossing / merged.total * drops).sum())
    attained = float((surplus / merged.total * heights).sum())
    lower, upper = min(attained, value) * (1 - _ROUNDING), value * (1 + _ROUNDING)
    witness = partial(_interpolate, knots, heights)
    return MetricResult(value, lower, upper, witness, columns, partial(_monotone_plan, merged))


def _interpolate(knots: Array, heights: Array, points: Array) -> Array:
    return np.asarray(np.interp(points[:, 0], knots, heights))


def _monotone_plan(merged: Merged) -> Any:
    return merged.plan(*match_in_order(merged.surplus, -merged.surplus))
