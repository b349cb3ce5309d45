"""A Lipschitz fit: column generation around the search for L and c, and a last solve on HiGHS."""

from __future__ import annotations

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.solvers.lipschitz.centre import centred
from rkhs_fast.solvers.lipschitz.program import CAP, SLOPE, LinearProgram
from rkhs_fast.solvers.lipschitz.search import lowest, search
from rkhs_fast.solvers.transport.generation import ARCS_A_SEARCH, ColumnGeneration
from rkhs_fast.solvers.transport.network import Arcs

_PAIRS_WORTH_COARSENING = 40_000
_COARSE_RTOL = 1e-2
_FIRST_JITTER = 1e-2
_JITTER = 0.1  # the noise in a search for arcs, as a share of the gap that is left
# A network that lacks arcs favours too low a norm, at which the search finds poor ones.
_FASTEST_FALL = 2
_SEARCH_RTOL = 1e-13


class LipschitzLevel(ColumnGeneration):
    """One program of the hierarchy, the arcs found for it, and the bounds on its optimum.

    `flat` is the objective of the best `constant`. `point` holds L and c, where the network is
    optimal. Potentials are values of the function over L.
    """

    first_effort, effort_exponent = _COARSE_RTOL, 1.5

    def __init__(self, program: LinearProgram) -> None:
        super().__init__(program.problem)
        self.program, self._mass = program, float(program.masses.sum())
        self.constant = level = program.best_constant()
        self.flat = program.objective(level, level, np.array([0.0, abs(level)]))
        self.lower, self.upper = 0.0, self.flat

    @property
    def gap(self) -> float:
        return 1 - self.lower / self.upper if self.upper else 0.0

    def _optimise(self, effort: float, rtol: float) -> float:
        box = self.program.box(self.upper)
        self._floor = box[:, 0] = np.clip(self.point / _FASTEST_FALL, *box.T)
        self._cut = search(self._cut_at, self.point, box, max(effort**2 / 10, _SEARCH_RTOL))
        self._rtol = rtol
        return float(_JITTER * effort * self.upper / self._mass / self.point[SLOPE])

    def _price(self, v: Array, jitter: float) -> Arcs:
        outgoing = self._try_potentials(v, jitter)
        self.lower = max(self.lower, lowest(self._cut, self.program.box(self.upper)))
        return outgoing

    def _add(self, arcs: Arcs) -> bool:
        """A norm that its floor holds back needs another round, even without new arcs."""
        would_fall = self._cut[1:] * self._floor > self._rtol * self.upper / 4
        return self._add_useful(arcs) or bool(((self.point == self._floor) & would_fall).any())

    def finish_with_highs(self) -> tuple[Array, Array]:
        """Return the potentials at the sources and sinks, in the middle of the optimal ones."""
        program, network, limits = self.program, self.network, self._limits()
        flow, v = network.solve_with_highs()
        v = network.potentials[1] if v is None else v
        m = len(program.floors)
        v = np.maximum(v, limits[m:])
        u = np.minimum(program.problem.arcs_from_sources(v, 1, 0.0)[1], limits[:m])
        return centred(program, limits, u, v, flow, network.arcs)

    def _limits(self) -> Array:
        slope, cap = self.point
        return np.asarray(self.program.targets.clip(-cap, cap) / slope)

    def _cut_at(self, point: Array) -> Array:
        limits = self._limits()
        limits[len(self.program.floors) :] *= -1
        threshold = 2 * float(np.abs(limits).max())
        self.network.optimise(threshold, shares=limits / threshold)
        return self.program.subgradient_cut(self.network.flow, point[CAP])

    def _try_potentials(self, v: Array, jitter: float) -> Arcs:
        """One pass gives both an upper bound and the arcs that these potentials favour."""
        outgoing, c_transform = self.program.problem.arcs_from_sources(v, ARCS_A_SEARCH, jitter)
        slope, cap = self.point
        at_sources, at_sinks = (
            np.clip(slope * each, -cap, cap) for each in (c_transform - jitter, v)
        )
        self.upper = min(self.upper, self.program.objective(at_sources, at_sinks, self.point))
        return outgoing

    def _add_useful(self, arcs: Arcs) -> bool:
        """Leave out the arcs that can gain nothing in the next round."""
        gains = self.program.floors[arcs.sources] - self.program.ceilings[arcs.sinks]
        is_useful = gains > arcs.lengths * self.point[SLOPE] / _FASTEST_FALL
        return self.network.add(arcs.take(is_useful))

    def _add_first_arcs(self) -> None:
        """Start from the norms and the arcs that a subsample favours."""
        program, problem = self.program, self.program.problem
        (m, n), points = problem.shape, problem.sources.points
        coarse = LipschitzLevel(program.coarsened()) if m * n > _PAIRS_WORTH_COARSENING else None
        if coarse is not None and coarse.flat:
            coarse.converge(_COARSE_RTOL)
            self.point: Array = coarse.point
            anchors, (_, v) = coarse.program.problem.sinks.points, coarse.network.potentials
            guess = problem.norm.c_transform(points, anchors, v)
        else:
            typical = float(np.median(problem.norm.of(points - problem.sinks.points[0])))
            self.point = np.array([program.reach / (typical or 1.0), program.reach])
            self.point = self.point.clip(*program.box(self.upper).T)
            guess = np.full(m, self.constant / self.point[SLOPE])
        limits = self._limits()
        jitter = _FIRST_JITTER * self.upper / self._mass / self.point[SLOPE]
        incoming, v = problem.arcs_into_sinks(np.minimum(guess, limits[:m]), ARCS_A_SEARCH, jitter)
        outgoing = self._try_potentials(np.maximum(v, limits[m:]), jitter)
        self._add_useful(outgoing.joined(incoming))
