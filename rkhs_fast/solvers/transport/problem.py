"""Two weighted point sets under a norm, and the engine's searches over all their pairs."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array
from rkhs_fast.engine.nearest import Neighbours
from rkhs_fast.kernels.geometry import Distance, power_of_two_near
from rkhs_fast.runtime.memory import require_memory
from rkhs_fast.runtime.progress import expect, seconds_for
from rkhs_fast.solvers.transport.network import Arcs, Flow

_POINTS_A_CLUSTER = 4
_FEWEST_TO_CLUSTER = 64
_CHEAPER_TO_SAMPLE = 100  # past this ratio of sizes, clustering would cost more than solving


def require_room_to_solve(points: int, n_features: int) -> None:
    """For the points' copies and, off the line, some 30 arcs a point."""
    needed = points * (40 * n_features + (150 if n_features == 1 else 1800))
    require_memory(needed, f"transport between {points:,} points", "use a sample of the rows")


class Measure(NamedTuple):
    """Points in no meaningful order, with positive masses."""

    points: Array
    masses: Array


class Norm(NamedTuple):
    """A p-norm, in multiples of a `unit` that keeps squares in range."""

    order: float
    unit: float

    @classmethod
    def spanning(cls, order: float, *samples: Array) -> tuple[Norm, float]:
        """Return a norm to suit these points, and a length above any distance between them."""
        low = np.min([points.min(axis=0) for points in samples], axis=0)
        high = np.max([points.max(axis=0) for points in samples], axis=0)
        norm = cls(order, power_of_two_near(float((high - low).max())))
        return norm, 1.01 * float(norm.of((high - low)[None])[0])

    def of(self, differences: Array) -> Array:
        return np.asarray(np.linalg.norm(differences / self.unit, self.order, axis=1))

    def between(self, rows: Array, columns: Array) -> Neighbours:
        distance = Distance(self.order, 1 / self.unit, relative=True)
        return Neighbours(distance, rows, columns)

    def c_transform(self, points: Array, anchors: Array, values: Array) -> Array:
        """min over j of values[j] + ‖point − anchors[j]‖: a 1-Lipschitz function of the point."""
        (lengths,), (nearest,) = self.between(points, anchors).nearest(values)
        return np.asarray(lengths + values[nearest])


@dataclass(frozen=True, eq=False)
class Problem:
    """Sources and sinks. `diameter` exceeds every distance between them."""

    sources: Measure
    sinks: Measure
    norm: Norm
    diameter: float

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.sources.masses), len(self.sinks.masses)

    def expect_a_solve(self) -> None:
        """Some thirty passes over the pairs, and pivots on one thread, as timed in the plane."""
        pairs, n_features = math.prod(self.shape), self.sources.points.shape[1]
        pivot_seconds = 200 * (pairs / 1e10) ** 1.1
        expect(pivot_seconds + seconds_for(30 * pairs * (2 * n_features + 10), "cpu"))

    def arcs(self, sources: NDArray[Any], sinks: NDArray[Any]) -> Arcs:
        differences = self.sources.points[sources] - self.sinks.points[sinks]
        return Arcs(sources, sinks, self.norm.of(differences))

    def trimmed(self, flow: Flow) -> Flow:
        """The flow, less whatever exceeds a point's mass."""
        arcs, masses = flow
        for ends, wanted in (arcs.sources, self.sources.masses), (arcs.sinks, self.sinks.masses):
            moved = np.bincount(ends, masses, len(wanted))
            masses = masses * (wanted / np.maximum(moved, wanted))[ends]
        return Flow(arcs, masses)

    def arcs_from_sources(self, v: Array, count: int, jitter: float) -> tuple[Arcs, Array]:
        """Each source's arcs of least length + v, and the c-transform: that least sum.

        It may be up to `jitter` too high.
        """
        lengths, sinks = self._from_sources.nearest(v, count, jitter)
        sources = np.tile(np.arange(self.shape[0]), len(sinks))
        return Arcs(sources, sinks.ravel(), lengths.ravel()), lengths[0] + v[sinks[0]]

    def arcs_into_sinks(self, u: Array, count: int, jitter: float) -> tuple[Arcs, Array]:
        """Each sink's arcs of greatest u − length, and that greatest difference."""
        lengths, sources = self._from_sinks.nearest(-u, count, jitter)
        sinks = np.tile(np.arange(self.shape[1]), len(sources))
        return Arcs(sources.ravel(), sinks, lengths.ravel()), u[sources[0]] - lengths[0]

    def coarsened(self) -> Problem:
        """A smaller problem whose potentials are close to this one's."""
        sides = self._clustered(self.sources), self._clustered(self.sinks)
        return Problem(*sides, self.norm, self.diameter)

    def _clustered(self, measure: Measure) -> Measure:
        """One step of k-means. Unlike a subsample, it keeps the mass where it was."""
        points, masses = measure
        if len(points) < _FEWEST_TO_CLUSTER:
            return measure
        if len(points) > _CHEAPER_TO_SAMPLE * min(self.shape):
            starts = np.arange(0, len(points), _POINTS_A_CLUSTER)
            return Measure(points[starts], np.add.reduceat(masses, starts))
        seeds = points[::_POINTS_A_CLUSTER].copy()
        _, (labels,) = self.norm.between(points, seeds).nearest(np.zeros(len(seeds)))
        order = np.argsort(labels, kind="stable")
        starts = np.flatnonzero(np.diff(labels[order], prepend=-1))
        totals = np.add.reduceat(masses[order], starts)
        offsets = (points - seeds[labels])[order] * masses[order, None]
        moves = np.add.reduceat(offsets, starts) / totals[:, None]
        return Measure(seeds[labels[order[starts]]] + moves, totals)

    @cached_property
    def _from_sources(self) -> Neighbours:
        return self.norm.between(self.sources.points, self.sinks.points)

    @cached_property
    def _from_sinks(self) -> Neighbours:
        return self.norm.between(self.sinks.points, self.sources.points)
