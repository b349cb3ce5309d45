"""Column generation from coarse to fine, and the final solve on HiGHS."""

from __future__ import annotations

import math
import time
from collections.abc import Callable

import numpy as np

from rkhs_fast.engine.progress import Progress
from rkhs_fast.samples import Array
from rkhs_fast.solvers.transport.certificate import Certificate
from rkhs_fast.solvers.transport.network import Flow, Network
from rkhs_fast.solvers.transport.objectives import Objective
from rkhs_fast.solvers.transport.problem import Problem

_ARCS_A_SEARCH = 8
_PAIRS_WORTH_COARSENING = 20_000
_COARSE_RTOL = 1e-2
_BLUR = 0.01  # of the gap still allowed, for each unit of mass


class Stopped(Exception):
    """The bounds did not meet. `certificate` holds them."""

    def __init__(self, reason: str, certificate: Certificate, *, timed_out: bool = False) -> None:
        self.reason, self.certificate, self.timed_out = reason, certificate, timed_out


def solve(problem: Problem, objective: Objective, rtol: float, deadline: float) -> Certificate:
    """Return bounds within `rtol` of each other, by `deadline` on the monotonic clock."""
    from rkhs_fast.solvers.highs import HighsError

    level = _Level(problem, objective)
    certificate = level.certificate

    def check() -> None:
        if time.monotonic() > deadline:
            raise Stopped("the time limit was reached", certificate, timed_out=True)

    with Progress(1.0, "Transport: warming up", check) as progress:

        def show_gap() -> None:
            progress.label = f"Transport: gap {certificate.gap:.1e}"
            progress.update(math.log(max(certificate.gap, rtol)) / math.log(rtol / 2))

        level.converge(rtol, show_gap)
        try:
            level.finish_with_highs()
        except HighsError as error:
            raise Stopped(str(error), certificate) from None
    if certificate.gap > rtol:
        reason = f"rounding errors keep the bounds further apart than rtol={rtol:g}"
        raise Stopped(reason, certificate)
    return certificate


class _Level:
    """One problem of the hierarchy, and the arcs found for it so far."""

    def __init__(self, problem: Problem, objective: Objective) -> None:
        self._problem, self._objective = problem, objective
        self._network = Network(problem.sources.masses, problem.sinks.masses)
        self._mass = float(problem.sources.masses.sum())
        self.certificate = Certificate(problem, objective)
        self.certificate.offer_flows([self._network.flow])

    def converge(self, rtol: float, report: Callable[[], None] = lambda: None) -> None:
        """Alternate between the simplex and the engine's search for arcs that it lacks."""
        problem, network, certificate = self._problem, self._network, self.certificate
        typical = self._add_first_arcs()
        while True:
            wanted = max(rtol, min(certificate.gap, 1e-2) ** 2)
            flows = self._objective.settle(network, typical, problem.diameter, wanted / 10)
            certificate.offer_flows(flows)
            typical = _mean_length(flows[0]) or typical
            u, v = network.potentials
            blur = _BLUR * rtol * min(typical, certificate.upper / self._mass)
            outgoing, envelope = problem.arcs_from_sources(v, _ARCS_A_SEARCH, blur)
            certificate.offer_potentials(v, envelope - blur, network.toll)
            report()
            if certificate.gap <= rtol:
                return
            incoming, _ = problem.arcs_into_sinks(u, _ARCS_A_SEARCH, blur)
            if not network.add(outgoing.joined(incoming)) and wanted == rtol:
                return

    def finish_with_highs(self) -> None:
        flow, v = self._network.solve_with_highs()
        self.certificate.offer_flows([flow])
        if v is not None:
            _, envelope = self._problem.arcs_from_sources(v, 1, 0.0)
            self.certificate.offer_potentials(v, envelope, self._network.toll)

    def _add_first_arcs(self) -> float:
        """Start from the arcs that a coarser problem's potentials favour. Returns a usual length."""
        problem = self._problem
        m, n = problem.shape
        u: Array = np.zeros(m)
        if m * n > _PAIRS_WORTH_COARSENING:
            coarse = _Level(problem.coarsened(), self._objective)
            coarse.converge(_COARSE_RTOL)
            _, v = coarse._network.potentials
            u = problem.norm.envelope(problem.sources.points, coarse._problem.sinks.points, v)
        blur = 1e-9 * float(np.ptp(u))
        incoming, v = problem.arcs_into_sinks(u, _ARCS_A_SEARCH, blur)
        outgoing, _ = problem.arcs_from_sources(v, _ARCS_A_SEARCH, blur)
        self._network.add(outgoing.joined(incoming))
        return float(np.median(outgoing.lengths[:m]))


def _mean_length(flow: Flow) -> float:
    total = flow.masses.sum()
    return float((flow.arcs.lengths * flow.masses).sum() / total) if total else 0.0
