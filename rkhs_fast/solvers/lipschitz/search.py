"""Minimises a convex, piecewise linear function over a box, from its supporting planes."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from rkhs_fast.aliases import Array

_MOST_STEPS = 100
_LONGEST_STEP = 1e6


def lowest(plane: Array, box: Array) -> float:
    """The least of plane[0] + plane[1:]·x, for x[i] between box[i, 0] and box[i, 1]."""
    return float(plane[0] + (plane[1:, None] * box).min(axis=1).sum())


def search(
    plane_at: Callable[[Array], Array], point: Array, box: Array, rtol: float, axis: int = -1
) -> Array:
    """Move `point`, which is positive, to within `rtol` of the least value in the box.

    Returns a mix of the planes met, whose `lowest` proves that. The last call of `plane_at` is at
    the final point. Each step along the last axis is a search along the earlier ones.
    """
    axis %= len(point)
    (low, high), section, step = box[axis], box.copy(), rtol**0.5
    point[axis] = min(max(point[axis], low), high)
    # The latest rising (True) and falling (False) planes, with their values at 0 on this axis.
    bracket: dict[bool, tuple[Array, float]] = {}
    for steps_left in reversed(range(_MOST_STEPS)):
        section[axis] = here = point[axis]
        plane = search(plane_at, point, section, rtol / 4, axis - 1) if axis else plane_at(point)
        reached, is_rising = lowest(plane, section), bool(plane[1 + axis] > 0)
        section[axis] = 0
        bracket[is_rising] = plane, lowest(plane, section)
        if len(bracket) == 2:
            (rising, below), (falling, above) = bracket[True], bracket[False]
            up, down = rising[1 + axis], -falling[1 + axis]
            plane = down / (up + down) * rising + up / (up + down) * falling
            there = (above - below) / (up + down)
        else:
            there = here / (1 + step) if is_rising else here * (1 + step)
            step = min(step * (4 + step), _LONGEST_STEP)
        there = min(max(there, low), high)
        if lowest(plane, box) >= (1 - rtol) * reached or there == here or not steps_left:
            break
        point[axis] = there
    return np.asarray(plane)
