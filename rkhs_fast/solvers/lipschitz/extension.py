"""Functions on all of space from their values at some points (McShane, 1934; Whitney, 1934)."""

from __future__ import annotations

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.solvers.transport.certificate import DISTANCE_ERROR
from rkhs_fast.solvers.transport.problem import Norm

_HORIZON = 2.0**64


def mcshane_whitney(
    points: Array, anchors: Array, values: Array, slope: float, order: float
) -> Array:
    """The mean of min(values + slope·distance) and max(values − slope·distance) at each point.

    Those are the highest and the lowest function with these values and this Lipschitz constant.
    """
    if not slope:
        return np.full(len(points), values[0])
    norm, _ = Norm.spanning(order, anchors)
    # Distances lost their digits long before this horizon, and beyond it squares could overflow.
    horizon = _HORIZON * norm.unit
    points = np.clip(points, anchors[0] - horizon, anchors[0] + horizon)
    gram, slope = norm.between(points, anchors), slope * norm.unit
    heights = (values - np.median(values)) / slope
    (to_upper,), (upper,) = gram.nearest(heights)
    (to_lower,), (lower,) = gram.nearest(-heights)
    # The distances cancel first, or a steep slope would leave the values no digits.
    middle = (values[upper] + values[lower] + slope * (to_upper - to_lower)) / 2
    return np.asarray(middle.clip(values.min(), values.max()))


def least_slope(points: Array, values: Array, order: float) -> float:
    """The Lipschitz constant of these values, which are equal at equal points.

    Each pass finds the pairs that most exceed the slope so far, and takes the steepest of them.
    """
    norm, diameter = Norm.spanning(order, points)
    gram, found, slope = norm.between(points, points), float(np.ptp(values)) / (diameter or 1), 0.0
    while found > slope * (1 + DISTANCE_ERROR):
        slope = found
        (lengths,), (nearest,) = gram.nearest((values - np.median(values)) / slope)
        found = float(((values - values[nearest]) / np.where(lengths, lengths, np.inf)).max())
    return max(slope, found) / norm.unit
