"""The one solver behind every support vector machine.

It minimises ½ βᵀKβ − targetsᵀβ subject to Σβ = 0 and low ≤ β ≤ high. With slope = targets − Kβ,
the KKT gap is the highest slope where β can rise less the lowest where it can fall.

The engine computes a kernel value about as fast as memory can deliver one, so no rows are kept.
The cache is the matrix of a working set, which `take_steps` solves; one product on all threads
then updates the other slopes.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.engine.progress import still_working
from rkhs_fast.samples import Array
from rkhs_fast.solvers.matrices import KernelMatrix
from rkhs_fast.solvers.smo_steps import MOST_VARIABLES, take_steps

SOLVED_WHOLE = 1600
"""Up to this many variables, one stored matrix is faster than working sets."""

_NEW_A_ROUND = 384
_MOST_KEPT = 1024
_INNER_SHARE = 0.1
_WORTH_SHRINKING = 0.75
_WORK_A_CALL = 10**8
_NARROWEST_MARGIN = 1e-12  # squared, relative to the diagonal


class NotSeparableError(ValueError):
    """A hard margin was asked for, and there is none."""


class Dual(NamedTuple):
    """Variable i belongs to point i mod len(matrix), so a point may have two."""

    matrix: KernelMatrix
    targets: Array
    low: Array
    high: Array


class Options(NamedTuple):
    tolerance: float
    most_steps: int
    cache_bytes: float
    shrinking: bool


class Solution(NamedTuple):
    """`squared_norm` is βᵀKβ, and `objective` the value minimised."""

    beta: Array
    intercept: float
    gap: float
    steps: int
    objective: float
    squared_norm: float


def solve(dual: Dual, options: Options) -> Solution:
    """Stop at a gap within the tolerance or, failing that, after `most_steps`."""
    solver = _Solver(dual, options)
    solver.run()
    beta, slope = solver.beta, solver.slope
    highest, lowest = solver.extremes(slice(None))
    free = slope[(beta > dual.low) & (beta < dual.high)]
    intercept = free.sum() / len(free) if len(free) else (highest + lowest) / 2
    norm = solver.squared_norm()
    objective = norm / 2 - float((dual.targets * beta).sum())
    return Solution(beta, float(intercept), max(highest - lowest, 0), solver.steps, objective, norm)


class _Solver:
    def __init__(self, dual: Dual, options: Options) -> None:
        self._dual, self._options = dual, options
        self.beta, self.slope, self.steps = np.zeros(len(dual.targets)), dual.targets.copy(), 0
        # A float32 block and its float64 copy take 12 bytes an entry.
        self._capacity = min(max(math.isqrt(int(options.cache_bytes / 12)), 4), MOST_VARIABLES)
        self._active: NDArray[Any] = np.arange(len(self.beta))
        self._set_aside: list[tuple[NDArray[Any], Array]] = []
        self._hard_margin = bool(np.isinf(dual.high).any())

    def run(self) -> None:
        tolerance, working = self._options.tolerance, self._active[:0]
        while True:
            highest, lowest = self.extremes(self._active)
            if highest - lowest <= tolerance or self.steps >= self._options.most_steps:
                if not self._set_aside:
                    return
                self._restore()
                continue
            if self._options.shrinking and self.steps:
                self._shrink(highest, lowest)
            if len(self._active) <= min(SOLVED_WHOLE, self._capacity):
                self._optimise(self._active, tolerance)
            else:
                working = self._choose(working)
                self._optimise(working, max(tolerance, _INNER_SHARE * (highest - lowest)))
            still_working()

    def extremes(self, among: Any) -> tuple[float, float]:
        rising, falling = self._slopes(among)
        return float(rising.max()), float(falling.min())

    def squared_norm(self) -> float:
        return float((self.beta * (self._dual.targets - self.slope)).sum())

    def _slopes(self, among: Any) -> tuple[Array, Array]:
        """The slopes of variables that can rise, and of those that can fall; else ∓∞."""
        beta, slope = self.beta[among], self.slope[among]
        rising = np.where(beta < self._dual.high[among], slope, -np.inf)
        return rising, np.where(beta > self._dual.low[among], slope, np.inf)

    def _choose(self, previous: NDArray[Any]) -> NDArray[Any]:
        """The worst violators at both ends, and the last set's variables that are off their
        bounds. Without those, successive sets would undo each other's work."""
        half = min(_NEW_A_ROUND, self._capacity // 2) // 2
        chosen = np.zeros(len(self.beta), bool)
        beta = self.beta[previous]
        free = previous[(beta > self._dual.low[previous]) & (beta < self._dual.high[previous])]
        if len(free) > (room := min(_MOST_KEPT, self._capacity - 2 * half)):
            free = np.random.default_rng(self.steps).choice(free, room, replace=False)
        rising, falling = self._slopes(self._active)
        for score in (-rising, falling):
            worst = np.argpartition(score, min(half, len(score)) - 1)[:half]
            chosen[self._active[worst[np.isfinite(score[worst])]]] = True
        chosen[free] = True  # shrinking never sets these aside
        return np.flatnonzero(chosen)

    def _optimise(self, working: NDArray[Any], tolerance: float) -> None:
        dual = self._dual
        matrix = np.asarray(dual.matrix.block(working % len(dual.matrix)).store(), np.float64)
        beta, slope = self.beta[working], self.slope[working]
        bounds, began = (dual.low[working], dual.high[working]), self.steps
        while (most := min(_WORK_A_CALL // (len(beta) + 100), self._steps_left())) > 0:
            self.steps += (taken := take_steps(matrix, slope, beta, *bounds, tolerance, most))
            if self._hard_margin:
                self._require_margin(matrix, beta)
            # A set that is slow to solve is probably the wrong one, unless it is everything.
            if taken < most or len(working) < len(self._active):
                break
            still_working()
        self.steps = max(self.steps, began + 1)  # so that the cap ends even a stalled solve
        change = np.zeros(len(self.beta))
        change[working] = beta - self.beta[working]
        outside = np.ones(len(self.beta), bool)
        outside[working] = False
        self._update_slopes(self._active[outside[self._active]], change)
        self.beta[working], self.slope[working] = beta, slope

    def _steps_left(self) -> int:
        return self._options.most_steps - self.steps

    def _update_slopes(self, variables: NDArray[Any], change: Array) -> None:
        if not len(variables):
            return
        size = len(self._dual.matrix)
        change = change.reshape(-1, size).sum(axis=0)
        if len(columns := np.flatnonzero(change)):
            wanted, product = np.zeros(size, bool), np.empty(size)
            wanted[points := variables % size] = True
            block = self._dual.matrix.block(np.flatnonzero(wanted), columns)
            product[wanted] = block.multiply(change[None, columns])[0, 0]
            self.slope[variables] -= product[points]

    def _shrink(self, highest: float, lowest: float) -> None:
        """Stop updating variables at a bound that no pair could now move off it."""
        rising, falling = self._slopes(self._active)
        staying = (rising >= lowest) | (falling <= highest)
        if np.count_nonzero(staying) < _WORTH_SHRINKING * len(staying):
            self._set_aside.append((self._active[~staying], self.beta.copy()))
            self._active = self._active[staying]

    def _restore(self) -> None:
        while self._set_aside:
            variables, beta_then = self._set_aside.pop()
            self._update_slopes(variables, self.beta - beta_then)
        self._active = np.arange(len(self.beta))

    def _require_margin(self, matrix: Array, beta: Array) -> None:
        """Any β names a point in each class's convex hull, and no margin exceeds their distance."""
        mass = np.abs(beta).sum() / 2
        if mass and abs(beta.sum()) <= 1e-6 * mass:
            share = beta / mass
            if share @ matrix @ share <= _NARROWEST_MARGIN * matrix.diagonal().max():
                raise NotSeparableError(
                    "C=inf asks for a hard margin, but this kernel cannot separate the classes: "
                    "use a finite C"
                )
