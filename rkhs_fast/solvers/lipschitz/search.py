"""Minimises a convex, piecewise linear function over a box, from its subgradient cuts.

A cut is a plane (k, l, m) that stands for k + l·x[0] + m·x[1].
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

from rkhs_fast.aliases import Array
from rkhs_fast.solvers.cutting_planes import Cut, brackets

_LONGEST_STEP = 1e6


def lowest(plane: Array, box: Array) -> float:
    """The least of plane[0] + plane[1:]·x, for x[i] between box[i, 0] and box[i, 1]."""
    return float(plane[0] + (plane[1:, None] * box).min(axis=1).sum())


def search(
    plane_at: Callable[[Array], Array], point: Array, box: Array, rtol: float, axis: int = -1
) -> Array:
    """Move `point`, which is positive, to within `rtol` of the least value in the box.

    Returns a mix of the cuts met, whose `lowest` proves that. The last call of `plane_at` is at
    the final point. Each step along the last axis is a search along the earlier ones.
    """
    axis %= len(point)
    (low, high), section, steps = box[axis], box.copy(), _growing(rtol**0.5)

    def cut_at(here: float) -> Cut[tuple[Array, float]]:
        point[axis] = section[axis] = here
        plane = search(plane_at, point, section, rtol / 4, axis - 1) if axis else plane_at(point)
        reached, section[axis] = lowest(plane, section), 0
        return Cut(lowest(plane, section), plane[1 + axis], plane[1 + axis] > 0, (plane, reached))

    start = min(max(point[axis], low), high)
    for cut, bracket in brackets(cut_at, start, (low, high), lambda _: 1 + next(steps)):
        plane, reached = cut.proof
        if len(bracket) == 2:
            falling, rising = bracket
            up, down = rising.slope, -falling.slope
            plane = down / (up + down) * rising.proof[0] + up / (up + down) * falling.proof[0]
        if lowest(plane, box) >= (1 - rtol) * reached:
            break
    return plane


def _growing(step: float) -> Iterator[float]:
    while True:
        yield step
        step = min(step * (4 + step), _LONGEST_STEP)
