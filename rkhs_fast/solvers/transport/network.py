"""A transport problem restricted to some of its arcs, and a basic solution of it."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array
from rkhs_fast.kernels.geometry import power_of_two_near
from rkhs_fast.runtime.loading import importing
from rkhs_fast.runtime.progress import Progress, still_working
from rkhs_fast.solvers.transport import simplex

_PIVOTS_A_CALL = 4096
_FINE_ATTEMPTS = 3
_ARCS_KEPT_A_NODE = 12
_ARCS_FOR_HIGHS_A_NODE = 2


class Arcs(NamedTuple):
    sources: NDArray[Any]
    sinks: NDArray[Any]
    lengths: Array

    def take(self, chosen: NDArray[Any]) -> Arcs:
        return Arcs(self.sources[chosen], self.sinks[chosen], self.lengths[chosen])

    def joined(self, other: Arcs) -> Arcs:
        return Arcs(*map(np.concatenate, zip(self, other, strict=True)))


class Flow(NamedTuple):
    """The mass on some arcs. Whatever else the sources hold goes through the root."""

    arcs: Arcs
    masses: Array


class Network:
    """Nodes are the sources, the sinks and the root, in order. Arc i joins node i to the root."""

    def __init__(self, supply: Array, demand: Array) -> None:
        self._sources, self._nodes = len(supply), len(supply) + len(demand)
        self._balance = np.concatenate([supply, -demand])
        nodes = np.arange(self._nodes + 1, dtype=np.uint32)
        root, self._upward = nodes[-1], nodes < self._sources
        self._tail = np.where(self._upward, nodes, root)[:-1]
        self._head = np.where(self._upward, root, nodes)[:-1]
        self._cost = np.zeros(self._nodes)
        self._rng, self._pivots = np.random.default_rng(0), 0
        self.threshold, self._tolerance, self._anchor = 0.0, 0.0, self._nodes
        self.dust = simplex.TOLERANCE * float(
            supply.sum()
        )  # a mass that rounding alone can explain
        self._links = np.empty((6, len(nodes)), np.uint32)
        self._basis = self._links[simplex.ARC, :-1]
        self._flow, self._potential = np.zeros((2, len(nodes)))
        self._plant(np.empty(0, np.intp), np.empty(0, np.intp))

    def start_from(self, arcs: Arcs) -> None:
        """Begin with these arcs full, as far as they fit. There is at most one for each point
        on the more numerous side, and no other arc has been added yet.

        Without this, a few heavy points cost a pivot over most of the tree for each light one.
        """
        sources, sinks = arcs.sources, arcs.sinks + self._sources
        leaves, stems = (sources, sinks) if 2 * self._sources > self._nodes else (sinks, sources)
        masses, order = np.abs(self._balance), np.argsort(stems, kind="stable")
        load = np.append(0, np.cumsum(masses[leaves[order]]))
        load = load[1:] - load[np.searchsorted(stems[order], stems[order])]
        # Each stem keeps some flow to the root, which the rule against cycling relies on.
        fits = order[load + self.dust < masses[stems[order]]]
        self._append(sources[fits], sinks[fits], arcs.lengths[fits])
        self._plant(leaves[fits], stems[fits])

    def _plant(self, leaves: NDArray[Any], stems: NDArray[Any]) -> None:
        """Hang leaf i from its stem by the i-th direct arc, and all other nodes from the root."""
        links, root, nodes = self._links, self._nodes, np.arange(self._nodes + 1)
        links[simplex.PARENT], links[simplex.ARC] = root, nodes
        links[simplex.PARENT, leaves], links[simplex.ARC, leaves] = (
            stems,
            root + nodes[: len(leaves)],
        )
        place = 2 * nodes[:-1]
        place[leaves] = 2 * stems + 1
        ring = np.concatenate([[root], np.argsort(place, kind="stable"), [root]])
        links[simplex.AFTER, ring[:-1]], links[simplex.BEFORE, ring[1:]] = ring[1:], ring[:-1]
        size = 1 + np.bincount(stems, minlength=len(nodes))
        size[root] = len(nodes)
        links[simplex.SIZE], links[simplex.LAST, ring[:-1]] = (
            size,
            ring[nodes + size[ring[:-1]] - 1],
        )
        masses = np.abs(self._balance)
        self._flow[:-1] = masses - np.bincount(stems, masses[leaves], root)

    def _append(self, tail: NDArray[Any], head: NDArray[Any], cost: Array) -> None:
        self._tail = np.append(self._tail, tail.astype(np.uint32))
        self._head = np.append(self._head, head.astype(np.uint32))
        self._cost = np.append(self._cost, cost)

    @property
    def potentials(self) -> tuple[Array, Array]:
        """u at the sources and v at the sinks, with u − v at most the length of each arc."""
        return self._split(self._potential[:-1].copy())

    @property
    def arcs(self) -> Arcs:
        return self._arcs_at(np.arange(self._nodes, len(self._cost)))

    @property
    def flow(self) -> Flow:
        return self._flow_on(self._basis, self._flow[:-1])

    @property
    def totals(self) -> tuple[float, float]:
        """The flow's length times mass, and the mass that goes through the root."""
        direct, flow = self._basis >= self._nodes, self._flow[:-1]
        work = (self._cost.take(self._basis) * flow).sum(where=direct)
        return float(work), float(flow.sum(where=~direct) / 2)

    def add(self, arcs: Arcs) -> bool:
        """Take in the new ones of these arcs. Returns whether any could lower the cost."""
        self._keep(self._cheapest(_ARCS_KEPT_A_NODE))
        known = len(self._cost)
        tail = np.concatenate([self._tail, arcs.sources], dtype=np.uint32, casting="unsafe")
        sinks = arcs.sinks + self._sources
        head = np.concatenate([self._head, sinks], dtype=np.uint32, casting="unsafe")
        new = np.flatnonzero(simplex.first_occurrences(tail, head)[known:])
        # The simplex needs fewer pivots when each block that it searches is a fair sample.
        self._rng.shuffle(new)
        self._append(arcs.sources[new], sinks[new], arcs.lengths[new])
        return bool((self._reduced_costs(known) < -self._tolerance).any())

    def optimise(
        self, threshold: float, resolution: float | None = None, shares: Array | float = 0.5
    ) -> None:
        """Pivot from the present basis to the cheapest flow at this threshold.

        Each node's arc to the root costs its share of the threshold, which lies within ±½.
        Potentials are measured from the root, and so are rounded in proportion to the threshold.
        Given a finer `resolution`, they are measured from the heaviest node, and rounded like it.
        """
        self._cost[: self._nodes], self.threshold = threshold * shares, threshold
        is_fine = resolution is not None and resolution < threshold
        self._anchor = int(np.abs(self._balance).argmax()) if is_fine else self._nodes
        self._tolerance = simplex.TOLERANCE * min(resolution or threshold, threshold)
        # A pivot that shifts potentials by the threshold costs digits, so fine ones are rechecked.
        for _ in range(_FINE_ATTEMPTS if is_fine else 1):
            if is_fine:
                self._pivot(0)
            with Progress("simplex"):
                while self._pivot(_PIVOTS_A_CALL) == _PIVOTS_A_CALL:
                    self._pivots += _PIVOTS_A_CALL
                    still_working(f"{self._pivots:,} pivots on {self._nodes:,} points")
        self._pivot(0)

    def _pivot(self, most: int) -> int:
        self._potential[-1] -= self._potential[self._anchor]
        tree = self._links, self._upward, self._flow, self._potential
        settings = self._tolerance, 2 * math.isqrt(len(self._cost)), most
        return simplex.pivot(self._tail, self._head, self._cost, *tree, *settings)

    def solve_with_highs(self) -> tuple[Flow, Array | None]:
        """Give HiGHS the most promising arcs and the present basis, and return its optimum.

        That is the flow, and the sinks' potentials if it moved to another basis. If HiGHS
        fails, the present flow stands: the caller's certificate decides whether it will do.
        """
        with importing():
            from rkhs_fast.solvers import highs

        chosen = np.flatnonzero(self._cheapest(_ARCS_FOR_HIGHS_A_NODE))
        basic = np.zeros(len(self._cost), bool)
        basic[self._basis] = True
        # The root's row is the sum of the others, and is left out.
        ends = np.column_stack([self._tail[chosen], self._head[chosen]]).astype(np.int32)
        present = ends != self._nodes
        counts = present.sum(axis=1, dtype=np.int32)
        signs = np.broadcast_to([1.0, -1.0], ends.shape)
        matrix = highs.SparseColumns(
            counts.cumsum(dtype=np.int32) - counts, ends[present], signs[present]
        )
        mass = power_of_two_near(float(np.abs(self._balance).mean()))
        length = power_of_two_near(self.threshold / 1024)
        costs = np.minimum(self._cost[chosen], 2 * self.threshold) / length
        try:
            solution = highs.minimise(costs, matrix, self._balance / mass, basic[chosen])
        except highs.HighsError:
            return self.flow, None
        potentials = self._split(solution.dual * length)[1] if solution.iterations else None
        return self._flow_on(chosen, solution.primal * mass), potentials

    def _split(self, values: Array) -> tuple[Array, Array]:
        return values[: self._sources], values[self._sources :]

    def _flow_on(self, arcs: NDArray[Any], masses: Array) -> Flow:
        used = (arcs >= self._nodes) & (masses > 0)
        return Flow(self._arcs_at(arcs[used].astype(np.intp)), masses[used])

    def _arcs_at(self, arcs: NDArray[np.intp]) -> Arcs:
        ends = self._tail[arcs].astype(np.intp), self._head[arcs].astype(np.intp) - self._sources
        return Arcs(*ends, self._cost[arcs])

    def _reduced_costs(self, start: int) -> Array:
        at_tail, at_head = (self._potential.take(ends[start:]) for ends in (self._tail, self._head))
        return np.asarray(self._cost[start:] - at_tail + at_head)

    def _cheapest(self, a_node: int) -> NDArray[np.bool_]:
        """Mark the root's arcs, the tree's, and about this many a node of least reduced cost."""
        chosen, count = np.ones(len(self._cost), bool), a_node * self._nodes
        if len(chosen) > self._nodes + count:
            reduced = self._reduced_costs(self._nodes)
            chosen[self._nodes :] = False
            chosen[self._nodes + np.argpartition(reduced, count)[:count]] = True
            chosen[self._basis] = True
        return chosen

    def _keep(self, chosen: NDArray[np.bool_]) -> None:
        if not chosen.all():
            self._basis[:] = chosen.cumsum().take(self._basis) - 1
            self._tail, self._head, self._cost = (
                values[chosen] for values in (self._tail, self._head, self._cost)
            )
