"""One problem of any size, solved a working set at a time, with shrinking.

The engine computes a kernel value about as fast as memory can deliver one, so no rows are kept.
The cache is the matrix of the working set, which `take_steps` solves; one product on all threads
then updates the other gradients.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array, Indices
from rkhs_fast.runtime.progress import still_working
from rkhs_fast.solvers.matrices import KernelMatrix
from rkhs_fast.solvers.svm.steps import MOST_VARIABLES, take_steps

SOLVED_WHOLE = 1600
"""Up to this many variables, one stored matrix is faster than working sets."""
BYTES_AN_ENTRY = 12  # a float32 block and its float64 copy
WORK_A_CALL = 10**8

_NEW_A_ROUND = 1400
_MOST_KEPT = 1500
_INNER_SHARE = 0.1
_DRAWN_FOR_EACH_WORST = 32
_WORTH_SHRINKING = 0.75
_NARROWEST_MARGIN = 1e-12  # squared, relative to the diagonal
_IN_ORDER = np.empty(0, np.int64)


class NotSeparableError(ValueError):
    """A hard margin was asked for, and there is none."""


class Options(NamedTuple):
    tolerance: float
    most_steps: int
    cache_bytes: float
    shrinking: bool


class WorkingSets:
    """Improves `state`, whose rows are the negative gradient, beta, low and high, in place."""

    def __init__(
        self, matrix: KernelMatrix, points: Indices, state: Array, options: Options
    ) -> None:
        self._matrix, self._points, self._whole, self._options = matrix, points, state, options
        fitting = math.isqrt(int(options.cache_bytes / BYTES_AN_ENTRY))
        self._capacity = min(max(fitting, 4), MOST_VARIABLES)
        self._hard_margin = bool(np.isinf(state[3]).any())
        self._set_aside: list[tuple[Indices, Array]] = []
        self._activate(np.arange(len(points)))

    def run(self, steps: int) -> int:
        """Go on from a count of steps, and return the count at the end."""
        tolerance, self._steps = self._options.tolerance, steps
        while True:
            neg_gradient, beta, low, high = self._state
            rising, falling = (
                np.where(beta < high, neg_gradient, -np.inf),
                np.where(beta > low, neg_gradient, np.inf),
            )
            highest, lowest = rising.max(), falling.min()
            if highest - lowest <= tolerance or self._steps >= self._options.most_steps:
                self._whole[:, self._active] = self._state
                if not self._set_aside:
                    return self._steps
                self._restore()
            elif self._options.shrinking and self._shrink(
                (rising >= lowest) | (falling <= highest)
            ):
                continue
            elif len(self._active) <= min(SOLVED_WHOLE, self._capacity):
                self._optimise(np.arange(len(self._active)), tolerance)
            else:
                working = self._choose(rising, falling)
                self._optimise(working, max(tolerance, _INNER_SHARE * (highest - lowest)))
            still_working(f"{self._steps:,} steps, KKT gap {max(highest - lowest, 0):.2g}")

    def _activate(self, variables: Indices) -> None:
        self._active, self._state = variables, self._whole.take(variables, axis=1)
        self._last_set = variables[:0]
        self._rows: tuple[Indices, Indices] | None = None

    def _choose(self, rising: Array, falling: Array) -> Indices:
        """Violators at both ends, and the last set's variables that are off their bounds.

        Without the latter, successive sets would undo each other's work. The worst violators
        crowd in one region, where a few steps settle them all, so most are drawn at random.
        """
        rng, half = np.random.default_rng(self._steps), min(_NEW_A_ROUND, self._capacity // 2) // 2
        last = self._last_set
        free = last[rising[last] == falling[last]]
        extremes = [rising.argmax(), falling.argmin()]
        level = (
            rising[free].mean() if len(free) else (rising[extremes[0]] + falling[extremes[1]]) / 2
        )
        chosen: list[Any] = [
            extremes,
            rng.permutation(free)[: min(_MOST_KEPT, self._capacity // 2)],
        ]
        for violation in (rising - level, level - falling):
            worst = np.argpartition(-violation, half)[: half - 1]
            violators = np.flatnonzero(violation >= 0)
            if len(violators) > half:
                worst = worst[np.argsort(-violation[worst])[: half // _DRAWN_FOR_EACH_WORST]]
                chosen.append(rng.choice(violators, half - 1 - len(worst), replace=False))
            chosen.append(worst[np.isfinite(violation[worst])])
        self._last_set = np.unique(np.concatenate(chosen))
        return self._last_set

    def _optimise(self, working: Indices, tolerance: float) -> None:
        points = self._points[self._active[working]]
        matrix = np.asarray(self._matrix.block(points).store(), np.float64)
        state, edges, began = (
            self._state.take(working, axis=1),
            np.array([0, len(points)]),
            self._steps,
        )
        while most := min(
            WORK_A_CALL // (len(points) + 100), self._options.most_steps - self._steps
        ):
            (taken,) = take_steps(matrix, _IN_ORDER, edges, state, tolerance, most).tolist()
            self._steps += taken
            if self._hard_margin:
                _require_margin(matrix, state[1])
            # A set that is slow to solve is probably the wrong one, unless it is everything.
            if taken < most or len(working) < len(self._active):
                break
            still_working(f"{self._steps:,} steps")
        if self._steps == began:  # rounding allows no further progress
            self._steps = self._options.most_steps
        del matrix
        if len(working) < len(self._active):
            if self._rows is None:
                self._rows = np.unique(self._points[self._active], return_inverse=True)
            change = state[1] - self._state[1, working]
            self._state[0] -= self._product(self._rows[0], points, change)[self._rows[1]]
        self._state[:, working] = state

    def _product(self, rows: Indices, columns: Indices, change: Array) -> Array:
        totals: Any = np.bincount(columns, change)
        if not len(moved := np.flatnonzero(totals)):
            return np.zeros(len(rows))
        block = self._matrix.block(rows, moved)
        return np.asarray(block.multiply(totals[None, moved])[0, 0])

    def _shrink(self, staying: NDArray[np.bool_]) -> bool:
        """Stop updating variables at a bound that no pair could now move off it."""
        if np.count_nonzero(staying) >= _WORTH_SHRINKING * len(staying):
            return False
        self._whole[:, self._active] = self._state
        self._set_aside.append((self._active[~staying], self._whole[1].copy()))
        last_set = (np.cumsum(staying) - 1)[self._last_set[staying[self._last_set]]]
        self._activate(self._active[staying])
        self._last_set = last_set
        return True

    def _restore(self) -> None:
        while self._set_aside:
            variables, beta_then = self._set_aside.pop()
            rows, places = np.unique(self._points[variables], return_inverse=True)
            change = self._whole[1] - beta_then
            self._whole[0, variables] -= self._product(rows, self._points, change)[places]
        self._activate(np.arange(len(self._points)))


def _require_margin(matrix: Array, beta: Array) -> None:
    """Any β names a point in each class's convex hull, and no margin exceeds their distance."""
    mass = np.abs(beta).sum() / 2
    if mass and abs(beta.sum()) <= 1e-6 * mass:
        share = beta / mass
        if share @ matrix @ share <= _NARROWEST_MARGIN * matrix.diagonal().max():
            raise NotSeparableError(
                "C=inf asks for a hard margin, but this kernel cannot separate the classes: "
                "use a finite C"
            )
