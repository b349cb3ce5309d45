"""Chooses the middle one of the optimal functions.

A source and a sink that are matched only to each other can rise or fall together at no cost. A
simplex leaves them at one end, which would tilt a classifier towards one class. The optimal
functions have a highest and a lowest member, and shortest paths find them.
"""

from __future__ import annotations

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from rkhs_fast.aliases import Array
from rkhs_fast.solvers.lipschitz.program import LinearProgram
from rkhs_fast.solvers.transport.network import Arcs, Flow
from rkhs_fast.solvers.transport.simplex import TOLERANCE, first_occurrences

_ARCS_A_SEARCH = 4


def centred(
    program: LinearProgram, limits: Array, u: Array, v: Array, flow: Flow, arcs: Arcs
) -> tuple[Array, Array]:
    """Move feasible potentials, which `flow` shows to be optimal, to the middle of their range.

    `limits` are the targets as potentials, and `arcs` a guess at the constraints that matter.
    """
    rise = _room_above(program, limits, u, v, flow, arcs)
    backwards = Flow(_reversed(flow.arcs), flow.masses)
    limits = -np.roll(limits, len(v))
    fall = _room_above(program.mirrored(), limits, -v, -u, backwards, _reversed(arcs))
    shift = (rise - np.roll(fall, len(u))) / 2
    return u + shift[: len(u)], v + shift[len(u) :]


def _reversed(arcs: Arcs) -> Arcs:
    return Arcs(arcs.sinks, arcs.sources, arcs.lengths)


def _room_above(
    program: LinearProgram, limits: Array, u: Array, v: Array, flow: Flow, arcs: Arcs
) -> Array:
    """How far each node can rise: a source no further than a sink plus their arc's slack, a sink
    no further than a source that feeds it, and a node with mass left over not at all."""
    m, root, dust = len(u), len(limits), TOLERANCE * program.masses.sum()
    used = flow.arcs.take(flow.masses > dust)
    ends = np.append(flow.arcs.sources, flow.arcs.sinks + m)
    left = program.masses - np.bincount(ends, np.tile(flow.masses, 2), root)
    alone = np.where(left > dust, 0, np.append(limits[:m] - u, limits.max() - v))
    tolerance, arcs = 4 * TOLERANCE * np.abs(limits).max(), used.joined(arcs)
    known = 0
    while True:
        arcs = arcs.take(first_occurrences(*np.array([arcs.sources, arcs.sinks], np.uint32)))
        slack = arcs.lengths - u[arcs.sources] + v[arcs.sinks]
        slack[: len(used.lengths)] = 0
        tails = np.concatenate([arcs.sinks + m, used.sources, np.full(root, root)], dtype=np.int32)
        heads = np.concatenate([arcs.sources, used.sinks + m, np.arange(root)], dtype=np.int32)
        weights = np.concatenate([slack, np.zeros(len(used.lengths)), alone]).clip(min=0)
        graph = csr_array((weights, (tails, heads)), shape=(root + 1, root + 1))
        room: Array = dijkstra(graph, indices=root)[:root]
        if not room.any() or len(slack) == known:
            return room
        found, c_transform = program.problem.arcs_from_sources(v + room[m:], _ARCS_A_SEARCH, 0.0)
        is_too_high = u + room[:m] > c_transform + tolerance
        if not is_too_high.any():
            return room
        known, arcs = len(slack), arcs.joined(found.take(is_too_high[found.sources]))
