"""Column generation from coarse to fine, and the final solve on HiGHS."""

from __future__ import annotations

import time
from contextlib import suppress

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.runtime.progress import Progress, still_working
from rkhs_fast.solvers.errors import OUT_OF_DIGITS, OUT_OF_TIME, TimeLimitError, UnfinishedError
from rkhs_fast.solvers.transport.certificate import Certificate
from rkhs_fast.solvers.transport.network import Arcs, Flow, Network
from rkhs_fast.solvers.transport.objectives import Objective
from rkhs_fast.solvers.transport.problem import Problem

_ADVICE = (
    "the time grows at least as the square of the rows, so use a sample of them or a larger rtol, "
    "or set time_limit to get bounds. mmd is far quicker"
)
_ARCS_A_SEARCH = 8
_PAIRS_WORTH_COARSENING = 8000  # times the number of columns: clusters say less in many
_LOPSIDED = 64
_COARSE_RTOL = 1e-4
_FIRST_RTOL = 1e-4  # how well the toll is chosen before any gap is known
# Searches add noise, or points whose arcs tie would all choose the same few. The first search
# adds this share of the potentials' range, and later ones this share of the gap allowed.
_FIRST_BLUR, _BLUR = 1e-3, 1e-2


def solve(problem: Problem, objective: Objective, rtol: float, deadline: float) -> Certificate:
    """Return bounds within `rtol` of each other, by `deadline` on the monotonic clock."""
    level = _Level(problem, objective)
    certificate = level.certificate
    certificate.offer_flows([level.network.flow])

    def check() -> None:
        if time.monotonic() > deadline:
            raise TimeLimitError(OUT_OF_TIME, *certificate.bounds)

    # Bounds that have met are the answer, even if the time runs out afterwards.
    with suppress(TimeLimitError), Progress("Transport", check=check, advice=_ADVICE):
        problem.expect_a_solve()
        level.converge(rtol)
        level.finish_with_highs()
    if certificate.gap > rtol:
        check()
        raise UnfinishedError(OUT_OF_DIGITS, *certificate.bounds)
    return certificate


def show_gap(gap: float, problem: Problem) -> None:
    """The gap closes in leaps, so no share of the work can be read from it."""
    still_working(f"gap {gap:.1e} on {sum(problem.shape):,} points")


class _Level:
    """One problem of the hierarchy, and the arcs found for it so far."""

    def __init__(self, problem: Problem, objective: Objective) -> None:
        self.problem, self._objective = problem, objective
        self.network = Network(problem.sources.masses, problem.sinks.masses)
        self._mass = float(problem.sources.masses.sum())
        self.certificate = Certificate(problem, objective)

    def converge(self, rtol: float) -> None:
        """Alternate between the simplex and the engine's search for arcs that it lacks."""
        problem, network, certificate = self.problem, self.network, self.certificate
        typical, effort = self._add_first_arcs(), max(rtol, _FIRST_RTOL)
        while True:
            flows = self._objective.settle(network, typical, problem.diameter, effort / 10)
            certificate.offer_flows(flows)
            typical = _mean_length(flows[0]) or typical
            u, v = network.potentials
            blur = _BLUR * rtol * min(typical, certificate.upper / self._mass)
            outgoing = self._try_potentials(v, network.toll, blur)
            show_gap(certificate.gap, problem)
            if certificate.gap <= rtol:
                return
            incoming, lowest_v = problem.arcs_into_sinks(u, _ARCS_A_SEARCH, blur)
            if network.add(outgoing.joined(incoming)):
                effort = max(rtol, min(effort, certificate.gap**2))
            elif effort > rtol:
                effort = rtol
            else:
                # A sink too light for the simplex to notice can still be far enough to matter.
                self._try_potentials(lowest_v, network.toll, 0.0)
                return

    def finish_with_highs(self) -> None:
        flow, v = self.network.solve_with_highs()
        self.certificate.offer_flows([flow])
        if v is not None:
            self._try_potentials(v, self.network.toll, 0.0)

    def _try_potentials(self, v: Array, toll: float, blur: float) -> Arcs:
        """One pass gives both a lower bound and the arcs that these potentials favour."""
        outgoing, envelope = self.problem.arcs_from_sources(v, _ARCS_A_SEARCH, blur)
        self.certificate.offer_potentials(v, envelope - blur, toll)
        return outgoing

    def _add_first_arcs(self) -> float:
        """Start from the arcs that a coarser problem favours. Returns a usual length."""
        problem = self.problem
        m, n = problem.shape
        u, toll = np.zeros(m), problem.diameter
        if m * n > _PAIRS_WORTH_COARSENING * max(problem.sources.points.shape[1], 3):
            coarse = _Level(problem.coarsened(), self._objective)
            coarse.converge(_COARSE_RTOL)
            (_, v), toll = coarse.network.potentials, coarse.network.toll
            u = problem.norm.envelope(problem.sources.points, coarse.problem.sinks.points, v)
        blur = _FIRST_BLUR * float(np.ptp(u))
        incoming, v = problem.arcs_into_sinks(u, _ARCS_A_SEARCH, blur)
        outgoing = self._try_potentials(v, toll, blur)
        if max(m, n) > _LOPSIDED * min(m, n):
            # Each point's best arc comes first. A potential beyond half the toll prefers the hub.
            best, potentials = (outgoing, u) if m > n else (incoming, -v)
            self.network.start_from(best.take(np.flatnonzero(potentials <= toll / 2)))
        self.network.add(outgoing.joined(incoming))
        return float(np.sort(outgoing.lengths[:m])[m // 2])


def _mean_length(flow: Flow) -> float:
    total = flow.masses.sum()
    return float((flow.arcs.lengths * flow.masses).sum() / total) if total else 0.0
