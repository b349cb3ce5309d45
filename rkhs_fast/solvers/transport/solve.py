"""A Wasserstein or Dudley solve: column generation, and a final solve on HiGHS."""

from __future__ import annotations

import time
from contextlib import suppress

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.runtime.progress import Progress
from rkhs_fast.solvers.errors import OUT_OF_DIGITS, OUT_OF_TIME, TimeLimitError, UnfinishedError
from rkhs_fast.solvers.transport.certificate import Certificate
from rkhs_fast.solvers.transport.generation import ARCS_A_SEARCH, ColumnGeneration
from rkhs_fast.solvers.transport.network import Arcs, Flow
from rkhs_fast.solvers.transport.objectives import Objective
from rkhs_fast.solvers.transport.problem import Problem

_ADVICE = (
    "the time grows at least as the square of the rows, so use a sample of them or a larger rtol, "
    "or set time_limit to get bounds. mmd is far quicker"
)
_PAIRS_WORTH_COARSENING = 8000  # times the number of columns: clusters say less in many
_LOPSIDED = 64
_COARSE_RTOL = 1e-4
# Shares of the potentials' range in the first search, and of the gap allowed in later ones.
_FIRST_JITTER, _JITTER = 1e-3, 1e-2


def solve(problem: Problem, objective: Objective, rtol: float, deadline: float) -> Certificate:
    """Return bounds within `rtol` of each other, by `deadline` on the monotonic clock."""
    level = _TransportLevel(problem, objective)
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


class _TransportLevel(ColumnGeneration):
    first_effort, effort_exponent = 1e-4, 2

    def __init__(self, problem: Problem, objective: Objective) -> None:
        super().__init__(problem)
        self._objective, self.certificate = objective, Certificate(problem, objective)
        self._mass, self._usual_length = float(problem.sources.masses.sum()), 0.0

    @property
    def gap(self) -> float:
        return self.certificate.gap

    def finish_with_highs(self) -> None:
        flow, v = self.network.solve_with_highs()
        self.certificate.offer_flows([flow])
        if v is not None:
            self._price(v, 0.0)

    def _optimise(self, effort: float, rtol: float) -> float:
        lengths = self._usual_length, self.problem.diameter
        flows = self._objective.settle(self.network, *lengths, effort / 10)
        self.certificate.offer_flows(flows)
        self._usual_length = _mean_length(flows[0]) or self._usual_length
        return _JITTER * rtol * min(self._usual_length, self.certificate.upper / self._mass)

    def _price(self, v: Array, jitter: float, threshold: float | None = None) -> Arcs:
        outgoing, c_transform = self.problem.arcs_from_sources(v, ARCS_A_SEARCH, jitter)
        self.certificate.offer_potentials(
            v, c_transform - jitter, self.network.threshold if threshold is None else threshold
        )
        return outgoing

    def _add_first_arcs(self) -> None:
        problem = self.problem
        m, n = problem.shape
        u, threshold = np.zeros(m), problem.diameter
        if m * n > _PAIRS_WORTH_COARSENING * max(problem.sources.points.shape[1], 3):
            coarse = _TransportLevel(problem.coarsened(), self._objective)
            coarse.converge(_COARSE_RTOL)
            (_, v), threshold = coarse.network.potentials, coarse.network.threshold
            u = problem.norm.c_transform(problem.sources.points, coarse.problem.sinks.points, v)
        jitter = _FIRST_JITTER * float(np.ptp(u))
        incoming, v = problem.arcs_into_sinks(u, ARCS_A_SEARCH, jitter)
        outgoing = self._price(v, jitter, threshold)
        if max(m, n) > _LOPSIDED * min(m, n):
            # Each point's best arc comes first. Past half the threshold, the root is cheaper.
            best, potentials = (outgoing, u) if m > n else (incoming, -v)
            self.network.start_from(best.take(np.flatnonzero(potentials <= threshold / 2)))
        self.network.add(outgoing.joined(incoming))
        self._usual_length = float(np.sort(outgoing.lengths[:m])[m // 2])


def _mean_length(flow: Flow) -> float:
    total = flow.masses.sum()
    return float((flow.arcs.lengths * flow.masses).sum() / total) if total else 0.0
