"""Sequential minimal optimisation on a stored matrix, with the second-order choice of pairs of
Fan, Chen and Lin (JMLR 2005).

LLVM cannot vectorise a search for the largest float, but it can for integers. So each candidate
becomes a 32-bit key: its score as a float32, whose low bits are replaced by its index.
"""

from __future__ import annotations

import numpy as np

from rkhs_fast.engine.loops import compiled
from rkhs_fast.samples import Array

MOST_VARIABLES = 1 << 12
_INDEX = MOST_VARIABLES - 1
_FLATTEST = 1e-12  # the least curvature, relative to the diagonal


@compiled("int64(f8[:, ::1], f8[::1], f8[::1], f8[::1], f8[::1], f8, i8)")
def take_steps(
    matrix: Array, slope: Array, beta: Array, low: Array, high: Array, tolerance: float, most: int
) -> int:
    """Update `beta` and `slope` until the gap is within `tolerance`. Returns the steps taken."""
    count = len(beta)
    diagonal = np.empty(count)
    can_rise, can_fall = np.empty(count, np.int32), np.empty(count, np.int32)
    scale, reference = 1e-300, np.inf

    def mark(at: int) -> None:
        can_rise[at] = -1 if beta[at] < high[at] else 0
        can_fall[at] = -1 if beta[at] > low[at] else 0

    for t in range(count):
        diagonal[t] = matrix[t, t]
        scale, reference = max(scale, abs(diagonal[t])), min(reference, slope[t] - tolerance)
        mark(t)
    per_tolerance, per_scale = 1 / tolerance, 1 / scale
    first, second, step = matrix[0], matrix[0], 0.0

    for done in range(most + 1):
        # Apply the last step, and find the steepest variable that can rise.
        best = np.int32(0)
        for t in range(count):
            slope[t] -= step * (first[t] - second[t])
            bits = np.float32((slope[t] - reference) * per_tolerance).view(np.int32)
            best = max(best, np.int32((bits & ~_INDEX | t) & can_rise[t]))
        i = int(best & _INDEX)
        first, steepest, own = matrix[i], slope[i], diagonal[i]
        if done == most or not can_rise[i]:
            return done

        # Its partner is the one whose step gains most.
        best = widest = np.int32(0)
        for t in range(count):
            gap = np.float32((steepest - slope[t]) * per_tolerance)
            curvature = np.float32((own + diagonal[t] - 2 * first[t]) * per_scale)
            curvature = curvature if curvature > np.float32(_FLATTEST) else np.float32(_FLATTEST)
            bits = np.float32(gap * abs(gap) / curvature).view(np.int32)
            best = max(best, np.int32((bits & ~_INDEX | t) & can_fall[t]))
            widest = max(widest, np.int32(np.float32(gap).view(np.int32) & can_fall[t]))
        if np.int32(widest).view(np.float32) < 0.99:  # the keys' rounding needs a margin
            return done
        j = int(best & _INDEX)
        second = matrix[j]

        bend = max(own + diagonal[j] - 2 * first[j], _FLATTEST * scale)
        room_i, room_j = high[i] - beta[i], beta[j] - low[j]
        step = min((steepest - slope[j]) / bend, room_i, room_j)
        beta[i] = high[i] if step == room_i else beta[i] + step
        beta[j] = low[j] if step == room_j else beta[j] - step
        mark(i)
        mark(j)
        reference = slope[j] - step * (first[j] - second[j]) - 1e-3 * tolerance
    return most
