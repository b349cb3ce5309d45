"""The linear program, and its bounds in our own arithmetic."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.solvers.transport.certificate import DISTANCE_ERROR
from rkhs_fast.solvers.transport.network import Flow
from rkhs_fast.solvers.transport.problem import Measure, Problem

SLOPE, CAP = range(2)
"""The positions of L and c in a point, in prices, and in the rows of a box."""
_ONE_ROW_IN = 4


@dataclass(frozen=True, eq=False)
class LinearProgram:
    """Sources pay for lying below their `floors`, and sinks for lying above their `ceilings`.

    Targets are within ±1. A price of 0 on L is only for points that are equal or 1 apart.
    """

    problem: Problem
    floors: Array
    ceilings: Array
    prices: Array

    @cached_property
    def targets(self) -> Array:
        return np.concatenate([self.floors, self.ceilings])

    @cached_property
    def masses(self) -> Array:
        return np.concatenate([self.problem.sources.masses, self.problem.sinks.masses])

    @cached_property
    def reach(self) -> float:
        return float(np.abs(self.targets).max())

    def box(self, upper: float) -> Array:
        """Ranges of L and c that hold an optimum, given a bound on the objective.

        One that costs nothing is fixed where it constrains nothing.
        """
        slope_price, cap_price = self.prices.tolist()
        slopes = (0.0, upper / slope_price) if slope_price else (4 * self.reach,) * 2
        return np.array([slopes, (0.0, self.reach) if cap_price else (2 * self.reach,) * 2])

    def objective(self, at_sources: Array | float, at_sinks: Array | float, point: Array) -> float:
        below = self.problem.sources.masses * np.maximum(self.floors - at_sources, 0)
        above = self.problem.sinks.masses * np.maximum(at_sinks - self.ceilings, 0)
        return float(below.sum() + above.sum() + self.prices @ point)

    def subgradient_cut(self, flow: Flow, cap: float) -> Array:
        """Return (k, l, m) such that the objective is at least k + l·L + m·c everywhere.

        That holds for any flow. Where the flow is optimal and c = cap, the two are equal.
        """
        (sources, sinks, lengths), moved = self.problem.trimmed(flow)
        sinks = sinks + len(self.floors)
        # A target beyond the cap counts as the cap, and the rest of its loss is unavoidable.
        side = np.sign(self.targets) * (np.abs(self.targets) >= cap)
        inside = np.where(side, 0.0, self.targets)
        stranded = self.masses * np.append(self.floors >= cap, self.ceilings <= -cap)
        gain = (moved * (inside[sources] - inside[sinks])).sum()
        work = (moved * lengths).sum() * (1 + DISTANCE_ERROR)
        by_cap = (moved * (side[sources] - side[sinks])).sum() - stranded.sum()
        lost = (stranded * np.abs(self.targets)).sum()
        return np.array([gain + lost, self.prices[SLOPE] - work, self.prices[CAP] + by_cap])

    def best_constant(self) -> float:
        """The middle of the constants that cost least: a weighted quantile of the targets."""
        knots, price = np.append(self.targets, 0.0), min(self.prices[CAP], self.masses.sum())
        order = np.argsort(knots)
        slopes = np.append(self.masses, 2 * price)[order].cumsum()
        slopes -= self.problem.sources.masses.sum() + price
        flat = 2.0**-40 * self.masses.sum()
        ends = np.searchsorted(slopes, [-flat, flat]).clip(max=len(knots) - 1)
        return float(knots[order[ends]].mean())

    def mirrored(self) -> LinearProgram:
        """The program for −f."""
        problem = replace(self.problem, sources=self.problem.sinks, sinks=self.problem.sources)
        return LinearProgram(problem, -self.ceilings, -self.floors, self.prices)

    def coarsened(self) -> LinearProgram:
        """A subsample. Clusters would average the targets, and hide their noise."""
        some = slice(None, None, _ONE_ROW_IN)
        sources, sinks = (
            Measure(points[some].copy(), masses[some] * (masses.sum() / masses[some].sum()))
            for points, masses in (self.problem.sources, self.problem.sinks)
        )
        problem = replace(self.problem, sources=sources, sinks=sinks)
        return LinearProgram(problem, self.floors[some], self.ceilings[some], self.prices)
