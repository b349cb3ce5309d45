"""Bounds on the optimum that rest on no solver's word, only on checking what it returned."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.data.samples import ROUNDING
from rkhs_fast.solvers.transport.matching import match_in_order
from rkhs_fast.solvers.transport.network import Flow
from rkhs_fast.solvers.transport.objectives import Objective, Totals
from rkhs_fast.solvers.transport.problem import Norm, Problem

DISTANCE_ERROR = 1e-12
"""The engine's relative error in a distance, by which the bounds are widened."""


class Witness(NamedTuple):
    """f(z) = slope·clip(min over j of values[j] + ‖z − anchors[j]‖, ±cap).

    Whatever the values, it satisfies every constraint, between any two points in space.
    """

    norm: Norm
    anchors: Array
    values: Array
    slope: float
    cap: float

    def at(self, points: Array) -> Array:
        # Points far outside the samples need a larger unit, or their squares would overflow. In
        # that unit the other points' squares could underflow, so each size is taken apart.
        sizes = np.frexp(np.abs(points).max(axis=1))[1] - math.frexp(self.norm.unit)[1]
        steps, found = np.maximum(sizes // 400, 0) * points.any(axis=1), np.empty(len(points))
        for step in np.unique(steps).tolist():
            norm = self.norm._replace(unit=math.ldexp(self.norm.unit, 400 * step))
            values, cap = np.ldexp(self.values, -400 * step), math.ldexp(self.cap, -400 * step)
            potentials = norm.c_transform(points[steps == step], self.anchors, values)
            found[steps == step] = self._replace(cap=cap).shaped(potentials) * norm.unit
        return found

    def shaped(self, potentials: Array) -> Array:
        return np.asarray(self.slope * np.clip(potentials, -self.cap, self.cap))


class Certificate:
    """The best witness and the best complete plan seen so far, with the bounds they prove."""

    def __init__(self, problem: Problem, objective: Objective) -> None:
        self._problem, self._objective = problem, objective
        self.lower, self.upper = 0.0, math.inf
        self.witness = Witness(problem.norm, problem.sinks.points[:1], np.zeros(1), 0.0, 0.0)
        self.least_work = math.inf
        self.plan: Flow

    @property
    def bounds(self) -> tuple[float, float]:
        return self.lower * (1 - DISTANCE_ERROR), self.upper * (1 + DISTANCE_ERROR)

    @property
    def gap(self) -> float:
        """The distance between the widened bounds, as a share of the upper one."""
        return 1 - self.lower / self.upper + 2 * DISTANCE_ERROR if self.upper else 0.0

    def offer_potentials(self, v: Array, c_transform: Array, threshold: float) -> None:
        """`c_transform` is, at each source, at most the least v + length over all sinks."""
        sources, sinks = self._problem.sources, self._problem.sinks
        shape = self._objective.witness_shape(threshold)
        witness = Witness(self._problem.norm, sinks.points, v, *shape)
        # At a sink the witness is at most that sink's own value, which errs on the safe side.
        terms = sources.masses * witness.shaped(c_transform), sinks.masses * witness.shaped(v)
        size = np.abs(terms[0]).sum() + np.abs(terms[1]).sum()
        if (lower := terms[0].sum() - terms[1].sum() - ROUNDING * size) > self.lower:
            self.lower, self.witness = float(lower), witness

    def offer_flows(self, flows: Sequence[Flow]) -> None:
        totals = [each for flow in flows for each in self._made_feasible(flow)]
        self.upper = min(self.upper, self._objective.upper_bound(totals))

    def _made_feasible(self, flow: Flow) -> tuple[Totals, Totals]:
        """Trim what exceeds a point's mass. Then send the rest through the root, or pair it up."""
        problem = self._problem
        arcs, masses = problem.trimmed(flow)
        sides = (arcs.sources, problem.sources.masses), (arcs.sinks, problem.sinks.masses)
        left = []
        for ends, wanted in sides:
            shortfall = wanted - np.bincount(ends, masses, len(wanted))
            left.append(np.where(shortfall > ROUNDING * wanted, shortfall, 0.0))
        work = float((arcs.lengths * masses).sum())
        through_root = Totals(work, float(max(left[0].sum(), left[1].sum())))

        # The totals may differ by a rounding, which the heaviest point opposite can absorb.
        for shortfall, (_, wanted) in zip(left, sides, strict=True):
            missing = max(left[0].sum(), left[1].sum()) - shortfall.sum()
            shortfall[wanted.argmax()] += missing
        sources, sinks, rest = match_in_order(left[0], left[1])
        extra = problem.arcs(sources, sinks)
        work += float((extra.lengths * rest).sum())
        if work <= self.least_work:
            self.least_work = work
            self.plan = Flow(arcs.joined(extra), np.concatenate([masses, rest]))
        return through_root, Totals(work, 0.0)
