"""Column generation (Ford and Fulkerson, 1958): solve on a few arcs, then search for more."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import ClassVar

from rkhs_fast.aliases import Array
from rkhs_fast.runtime.progress import still_working
from rkhs_fast.solvers.transport.network import Arcs, Network
from rkhs_fast.solvers.transport.problem import Problem

ARCS_A_SEARCH = 8


class ColumnGeneration(ABC):
    """One problem of a coarse-to-fine hierarchy (Schmitzer, 2016), and the arcs found for it.

    Searches add `jitter` to each arc's cost, or points whose arcs tie would all choose the same
    few. Each round is only as exact as its `effort`, a relative error that follows the gap down.
    """

    first_effort: ClassVar[float]
    effort_exponent: ClassVar[float]

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.network = Network(problem.sources.masses, problem.sinks.masses)

    def converge(self, rtol: float) -> None:
        effort = max(rtol, self.first_effort)
        self._add_first_arcs()
        while True:
            jitter = self._optimise(effort, rtol)
            u, v = self.network.potentials
            outgoing = self._price(v, jitter)
            # The gap closes in leaps, so no share of the work can be read from it.
            still_working(f"gap {self.gap:.1e} on {sum(self.problem.shape):,} points")
            if self.gap <= rtol:
                return
            incoming, lowest_v = self.problem.arcs_into_sinks(u, ARCS_A_SEARCH, jitter)
            if self._add(outgoing.joined(incoming)):
                effort = max(rtol, min(effort, self.gap**self.effort_exponent))
            elif effort > rtol:
                effort = rtol
            else:
                # A sink too light for the simplex to notice can still be far enough to matter.
                self._price(lowest_v, 0.0)
                return

    @property
    @abstractmethod
    def gap(self) -> float:
        """The distance between the bounds, as a share of the upper one."""

    @abstractmethod
    def _add_first_arcs(self) -> None:
        """Start from the arcs that a coarser problem favours."""

    @abstractmethod
    def _optimise(self, effort: float, rtol: float) -> float:
        """Solve on the arcs found so far. Returns the jitter for the next search."""

    @abstractmethod
    def _price(self, v: Array, jitter: float) -> Arcs:
        """One pass over the pairs, for a bound and for the arcs that these potentials favour."""

    def _add(self, arcs: Arcs) -> bool:
        """Returns whether another round could gain anything."""
        return self.network.add(arcs)
