"""Sequential minimal optimisation on a stored matrix, with the second-order choice of pairs of
Fan, Chen and Lin (JMLR 2005).

LLVM cannot vectorise a search for the largest float, but it can for integers. So each candidate
becomes a 32-bit key: its score as a float32, whose low bits are replaced by its index.
"""

from __future__ import annotations

import numpy as np

from rkhs_fast.aliases import Array, Indices
from rkhs_fast.engine.loops import compiled

MOST_VARIABLES = 1 << 12
_INDEX = MOST_VARIABLES - 1
_FLATTEST = 1e-12  # the least curvature, relative to the pair's own diagonal
_ROUNDING = 1e-13


@compiled("i8[::1](f8[:, ::1], i8[::1], i8[::1], f8[:, ::1], f8, i8)")
def take_steps(
    stored: Array, points: Indices, edges: Indices, state: Array, tolerance: float, most: int
) -> Indices:
    """Step until each problem's gap is within `tolerance`. Returns how many steps each took.

    `state` has the rows neg_gradient, beta, low and high, and problem p has its columns edges[p] to
    edges[p + 1]. `points` are their rows of `stored`; if it is empty, they are those in order.
    """
    sizes = edges[1:] - edges[:-1]
    steps, widest_problem = np.zeros(len(sizes), np.int64), sizes.max()
    gathered = np.empty((widest_problem if len(points) else 0, widest_problem))
    is_gathered, diagonal = np.empty(widest_problem, np.bool_), np.empty(widest_problem)
    in_up, in_low = np.empty(widest_problem, np.int32), np.empty(widest_problem, np.int32)
    per_tolerance = 1 / tolerance

    def row(own_points: Indices, at: int) -> Array:
        if len(own_points) and not is_gathered[at]:
            for t in range(len(own_points)):
                gathered[at, t] = stored[own_points[at], own_points[t]]
            is_gathered[at] = True
        return np.asarray(gathered[at] if len(own_points) else stored[at])

    def mark(at: int, beta: Array, low: Array, high: Array) -> None:
        in_up[at] = -1 if beta[at] < high[at] else 0
        in_low[at] = -1 if beta[at] > low[at] else 0

    for problem in range(len(sizes)):
        count, start, stop = sizes[problem], edges[problem], edges[problem + 1]
        neg_gradient, beta = state[0][start:stop], state[1][start:stop]
        low, high, own_points = state[2][start:stop], state[3][start:stop], points[start:stop]
        scale, reference = 1e-300, np.inf
        for t in range(count):
            point = own_points[t] if len(points) else t
            diagonal[t], is_gathered[t] = stored[point, point], False
            scale, reference = (
                max(scale, abs(diagonal[t])),
                min(reference, neg_gradient[t] - tolerance),
            )
            mark(t, beta, low, high)
        first, second, step = diagonal, diagonal, 0.0

        while True:
            # Apply the last step, and find the steepest variable that can rise.
            best = np.int32(0)
            for t in range(count):
                neg_gradient[t] -= step * (first[t] - second[t])
                bits = np.float32((neg_gradient[t] - reference) * per_tolerance).view(np.int32)
                best = max(best, np.int32((bits & ~_INDEX | t) & in_up[t]))
            i = int(best & _INDEX)
            if steps[problem] == most or not in_up[i]:
                break
            first, steepest, own = row(own_points, i), neg_gradient[i], diagonal[i]
            per_scale = 1 / (abs(own) or scale)

            # Its partner is the one whose step gains most.
            best = widest = np.int32(0)
            for t in range(count):
                gap = np.float32((steepest - neg_gradient[t]) * per_tolerance)
                # η is the curvature along the pair.
                eta = np.float32((own + diagonal[t] - 2 * first[t]) * per_scale)
                eta = eta if eta > np.float32(_FLATTEST) else np.float32(_FLATTEST)
                bits = np.float32(gap * abs(gap) / eta).view(np.int32)
                best = max(best, np.int32((bits & ~_INDEX | t) & in_low[t]))
                widest = max(widest, np.int32(np.float32(gap).view(np.int32) & in_low[t]))
            if np.int32(widest).view(np.float32) < 0.99:  # the keys' rounding needs a margin
                if steepest - reference <= 2 * tolerance:
                    break
                # Keys far from the reference are too coarse to prove that i is the steepest.
                reference, step = steepest, 0.0
                continue
            j = int(best & _INDEX)
            second = row(own_points, j)

            curvature = max(own + diagonal[j] - 2 * first[j], _FLATTEST / per_scale)
            room_i, room_j = high[i] - beta[i], beta[j] - low[j]
            step = min((steepest - neg_gradient[j]) / curvature, room_i, room_j)
            # A variable left within rounding of its bound would count as free.
            reach = step + _ROUNDING * max(abs(beta[i]), abs(beta[j]), step)
            beta[i] = high[i] if reach >= room_i else beta[i] + step
            beta[j] = low[j] if reach >= room_j else beta[j] - step
            mark(i, beta, low, high)
            mark(j, beta, low, high)
            reference = neg_gradient[j] - step * (first[j] - second[j]) - 1e-3 * tolerance
            steps[problem] += 1
    return steps
