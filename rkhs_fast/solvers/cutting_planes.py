"""Kelley's (1960) cutting-plane method along one positive variable."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

_MOST_CUTS = 200


class Cut[T](NamedTuple):
    """A line that supports a piecewise linear function at the point just tried.

    Attributes:
        is_past: Whether the optimum lies below that point.
        proof: What the line came from, for the caller's bounds.
    """

    intercept: float
    slope: float
    is_past: bool
    proof: T


def brackets[T](
    cut_at: Callable[[float], Cut[T]],
    start: float,
    limits: tuple[float, float],
    stride: Callable[[Cut[T]], float],
) -> Iterator[tuple[Cut[T], list[Cut[T]]]]:
    """Yield each new cut, with the latest ones from below and from above the optimum.

    The next point is where those two cross. Until both are known, it is `stride(cut)` times further
    towards the optimum. The caller stops when its bounds have met.
    """
    here, latest = start, dict[bool, Cut[T]]()
    for _ in range(_MOST_CUTS):
        cut = cut_at(here)
        latest[cut.is_past] = cut
        yield cut, [latest[side] for side in sorted(latest)]
        if len(latest) == 1:
            there = here / stride(cut) if cut.is_past else here * stride(cut)
        elif turn := latest[False].slope - latest[True].slope:
            there = (latest[True].intercept - latest[False].intercept) / turn
        else:
            return
        there = min(max(there, limits[0]), limits[1])
        if there == here or not there > 0:
            return
        here = there
