"""Column generation from coarse to fine, and the final solve on HiGHS."""

from __future__ import annotations

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.solvers.lipschitz.centre import centred
from rkhs_fast.solvers.lipschitz.program import CAP, SLOPE, Program
from rkhs_fast.solvers.lipschitz.search import lowest, search
from rkhs_fast.solvers.transport.network import Arcs, Network
from rkhs_fast.solvers.transport.solve import show_gap

_ARCS_A_SEARCH = 8
_PAIRS_WORTH_COARSENING = 40_000
_COARSE_RTOL = 1e-2
_FIRST_BLUR = 1e-2
_BLUR = 0.1  # the noise in a search for arcs, as a share of the gap that is left
# A network that lacks arcs favours too low a norm, at which the search finds poor ones.
_FASTEST_FALL = 2
_SEARCH_RTOL = 1e-13


class Level:
    """One program of the hierarchy, the arcs found for it, and the bounds on its optimum.

    `flat` is the objective of the best `constant`. `point` holds L and c, where the network is
    optimal. Potentials are values of the function over L.
    """

    def __init__(self, program: Program) -> None:
        self.program, problem = program, program.problem
        self._network = Network(problem.sources.masses, problem.sinks.masses)
        self._mass = float(program.masses.sum())
        self.constant = level = program.best_constant()
        self.flat = program.objective(level, level, np.array([0.0, abs(level)]))
        self.lower, self.upper = 0.0, self.flat

    @property
    def gap(self) -> float:
        return 1 - self.lower / self.upper if self.upper else 0.0

    def converge(self, rtol: float) -> None:
        """Alternate between the search for L and c, and the engine's search for missing arcs.

        Each round is only as exact as its `effort`, which follows the gap down.
        """
        program, network, effort = self.program, self._network, _COARSE_RTOL
        self._add_first_arcs()
        while True:
            box = program.box(self.upper)
            floor = box[:, 0] = np.clip(self.point / _FASTEST_FALL, *box.T)
            plane = search(self._plane_at, self.point, box, max(effort**2 / 10, _SEARCH_RTOL))
            blur = _BLUR * effort * self.upper / self._mass / self.point[SLOPE]
            u, v = network.potentials
            outgoing = self._try_potentials(v, blur)
            self.lower = max(self.lower, lowest(plane, program.box(self.upper)))
            show_gap(self.gap, program.problem)
            if self.gap <= rtol:
                return
            incoming, _ = program.problem.arcs_into_sinks(u, _ARCS_A_SEARCH, blur)
            # A norm that its floor holds back needs another round, even without new arcs.
            is_held = ((self.point == floor) & (plane[1:] * floor > rtol * self.upper / 4)).any()
            if self._add(outgoing.joined(incoming)) or is_held:
                effort = max(rtol, min(effort, self.gap**1.5))
            elif effort > rtol:
                effort = rtol
            else:
                return

    def finish_with_highs(self) -> tuple[Array, Array]:
        """Return the potentials at the sources and sinks, in the middle of the optimal ones."""
        program, network, limits = self.program, self._network, self._limits()
        flow, v = network.solve_with_highs()
        v = network.potentials[1] if v is None else v
        m = len(program.floors)
        v = np.maximum(v, limits[m:])
        u = np.minimum(program.problem.arcs_from_sources(v, 1, 0.0)[1], limits[:m])
        return centred(program, limits, u, v, flow, network.arcs)

    def _limits(self) -> Array:
        slope, cap = self.point
        return np.asarray(self.program.targets.clip(-cap, cap) / slope)

    def _plane_at(self, point: Array) -> Array:
        limits = self._limits()
        limits[len(self.program.floors) :] *= -1
        toll = 2 * float(np.abs(limits).max())
        self._network.optimise(toll, shares=limits / toll)
        return self.program.plane(self._network.flow, point[CAP])

    def _try_potentials(self, v: Array, blur: float) -> Arcs:
        """One pass gives both an upper bound and the arcs that these potentials favour."""
        outgoing, envelope = self.program.problem.arcs_from_sources(v, _ARCS_A_SEARCH, blur)
        slope, cap = self.point
        at_sources, at_sinks = (np.clip(slope * each, -cap, cap) for each in (envelope - blur, v))
        self.upper = min(self.upper, self.program.objective(at_sources, at_sinks, self.point))
        return outgoing

    def _add(self, arcs: Arcs) -> bool:
        """Leave out the arcs that can gain nothing in the next round."""
        gains = self.program.floors[arcs.sources] - self.program.ceilings[arcs.sinks]
        is_useful = gains > arcs.lengths * self.point[SLOPE] / _FASTEST_FALL
        return self._network.add(arcs.take(is_useful))

    def _add_first_arcs(self) -> None:
        """Start from the norms and the arcs that a subsample favours."""
        program, problem = self.program, self.program.problem
        (m, n), points = problem.shape, problem.sources.points
        coarse = Level(program.coarsened()) if m * n > _PAIRS_WORTH_COARSENING else None
        if coarse is not None and coarse.flat:
            coarse.converge(_COARSE_RTOL)
            self.point: Array = coarse.point
            anchors, (_, v) = coarse.program.problem.sinks.points, coarse._network.potentials
            guess = problem.norm.envelope(points, anchors, v)
        else:
            typical = float(np.median(problem.norm.of(points - problem.sinks.points[0])))
            self.point = np.array([program.reach / (typical or 1.0), program.reach])
            self.point = self.point.clip(*program.box(self.upper).T)
            guess = np.full(m, self.constant / self.point[SLOPE])
        limits = self._limits()
        blur = _FIRST_BLUR * self.upper / self._mass / self.point[SLOPE]
        incoming, v = problem.arcs_into_sinks(np.minimum(guess, limits[:m]), _ARCS_A_SEARCH, blur)
        outgoing = self._try_potentials(np.maximum(v, limits[m:]), blur)
        self._add(outgoing.joined(incoming))
