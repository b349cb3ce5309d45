"""Transport with a threshold on the line, by dynamic programming in O(n log n).

Only neighbours constrain one another there. Let crossing[i] be the signed mass up to point i, and
H[i] the part of it that has left through the root. The least cost is the minimum of
Σ gap[i]·|crossing[i] − H[i]| + threshold/2·Σ |H[i] − H[i−1]|, with H = 0 beyond both ends.
"""

from __future__ import annotations

import heapq

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.engine.loops import compiled


class Chain:
    """After `optimise`: the `potentials`, and the optimal flow's `totals` as `Network` has them."""

    def __init__(self, gaps: Array, crossing: Array) -> None:
        self._gaps, self._crossing = gaps, crossing

    def optimise(self, threshold: float) -> None:
        cap = threshold / 2
        gaps = np.minimum(self._gaps, 4 * cap)  # nothing crosses a longer gap anyway
        through_root = _least_flow(gaps, self._crossing, cap)
        along, leaving = self._crossing - through_root, np.diff(through_root, prepend=0, append=0)
        self.potentials = _potentials(gaps, along, leaving, cap)
        self.totals = float((self._gaps * np.abs(along)).sum()), float(np.abs(leaving).sum() / 2)


@compiled("f8[::1](f8[::1], f8[::1], f8)")
def _least_flow(gaps: Array, crossing: Array, cap: float) -> Array:
    """The least cost so far is convex in H[i], with slopes within ±cap. It is kept as its kinks:
    each step adds one, and wears the outermost ones down to restore those slopes."""
    count = len(gaps)
    bend = np.append(2 * gaps, 2 * cap)
    lowest, highest = [(0.0, count)], [(0.0, count)]
    limits = np.empty((2, count))
    for i in range(count):
        heapq.heappush(lowest, (crossing[i], i))
        heapq.heappush(highest, (-crossing[i], i))
        for side in range(2):
            heap, left = highest if side else lowest, gaps[i]
            while len(heap) > 1 and bend[heap[0][1]] <= left:
                kink = heapq.heappop(heap)[1]
                left, bend[kink] = left - bend[kink], 0.0
            bend[heap[0][1]] -= left
            limits[side, i] = -heap[0][0] if side else heap[0][0]
    through_root, value = np.empty(count), 0.0
    for i in range(count - 1, -1, -1):
        through_root[i] = value = min(max(value, limits[0, i]), limits[1, i])
    return through_root


@compiled("f8[::1](f8[::1], f8[::1], f8[::1], f8)")
def _potentials(gaps: Array, along: Array, leaving: Array, cap: float) -> Array:
    """A function that falls at slope 1 along the flow, and is ±cap where mass meets the root.

    The last two clamps make it feasible, whatever rounding did to the ranges.
    """
    count = len(leaving)
    low, high = np.full(count, -cap), np.full(count, cap)
    for i in range(count):
        if leaving[i] != 0:
            low[i] = high[i] = cap if leaving[i] > 0 else -cap
        elif i > 0:
            gap, flow = gaps[i - 1], along[i - 1]
            low[i] = max(low[i - 1] + (gap if flow < 0 else -gap), -cap)
            high[i] = min(high[i - 1] + (-gap if flow > 0 else gap), cap)
    values, value = np.empty(count), 0.0
    for i in range(count - 1, -1, -1):
        gap, flow = (gaps[i], along[i]) if i < count - 1 else (np.inf, 0.0)
        wanted = value + np.sign(flow) * gap if flow else min(max(value, low[i]), high[i])
        value = min(max(wanted, value - gap), value + gap)
        values[i] = value = min(max(value, -cap), cap)
    return values
