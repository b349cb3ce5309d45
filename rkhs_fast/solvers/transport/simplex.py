"""The compiled loops of a primal network simplex, which finds the basis that HiGHS starts from.

The tree's layout is from Ahuja, Magnanti and Orlin, Network Flows (1993), chapter 11.

A basis is a spanning tree whose root is the last node. For each other node it holds
`parent`, the `arc` to the parent and that arc's `flow`. `after` and `before` link all nodes in
a ring, in preorder, where a node's subtree runs up to `last` and has `size` nodes. Arcs have no
capacities. Arc a has reduced cost cost[a] − potential[tail[a]] + potential[head[a]], which is 0
in the tree. Indices are unsigned, which spares Numba a check for negative ones.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array, Indices
from rkhs_fast.engine.loops import compiled

PARENT, ARC, AFTER, BEFORE, LAST, SIZE = range(6)
"""The rows of a tree's `links`."""
TOLERANCE = 2.0**-46
"""A reduced cost below this share of the potentials may be their rounding error."""


@compiled("int64(u4[::1], u4[::1], f8[::1], u4[:, ::1], b1[::1], f8[::1], f8[::1], f8, i8, i8)")
def pivot(
    tail: Indices,
    head: Indices,
    cost: Array,
    links: Indices,
    upward: NDArray[np.bool_],
    flow: Array,
    potential: Array,
    tolerance: float,
    block: int,
    most: int,
) -> int:
    """Pivot until no reduced cost is below −tolerance, or `most` times. Returns how many times.

    `upward` says that a node's arc points to its parent. The potentials start from the root's.
    """
    parent, arc, after, before = links[PARENT], links[ARC], links[AFTER], links[BEFORE]
    last, size = links[LAST], links[SIZE]
    root = np.uint32(len(parent) - 1)

    def find_entering(start: int) -> tuple[int, float, int]:
        """The most violated arc of the first block that has one, and where to search next."""
        entering, least, seen = -1, -tolerance, 0
        while entering < 0 and seen < len(tail):
            stop = min(start + block, len(tail))
            for a in range(np.uint64(start), np.uint64(stop)):
                reduced = cost[a] - potential[tail[a]] + potential[head[a]]
                if reduced < least:
                    magnitude = abs(potential[tail[a]]) + abs(potential[head[a]])
                    if reduced > -TOLERANCE * magnitude:
                        continue
                    entering, least = int(np.int64(a)), reduced
            seen, start = seen + stop - start, stop % len(tail)
        return entering, least, start

    def find_leaving(
        source: np.uint32, sink: np.uint32
    ) -> tuple[np.uint32, np.uint32, float, bool]:
        """The cycle's apex, the node whose arc empties, the flow moved, and that node's side.

        Ties go to the last arc met from the apex along the cycle, which prevents cycling.
        """
        out_source, out_sink, room_source, room_sink = source, sink, np.inf, np.inf
        while source != sink:
            if size[source] < size[sink]:
                if upward[source] and flow[source] < room_source:
                    out_source, room_source = source, flow[source]
                source = parent[source]
            else:
                if not upward[sink] and flow[sink] <= room_sink:
                    out_sink, room_sink = sink, flow[sink]
                sink = parent[sink]
        if room_source < room_sink:
            return source, out_source, room_source, True
        return source, out_sink, room_sink, False

    def send_up(node: np.uint32, apex: np.uint32, amount: float) -> None:
        while node != apex:
            flow[node] += amount if upward[node] else -amount
            node = parent[node]

    def resize(node: np.uint32, apex: np.uint32, change: int) -> None:
        while node != apex:
            size[node] += change
            node = parent[node]

    def link(first: np.uint32, second: np.uint32) -> None:
        after[first], before[second] = second, first

    def move_end(node: np.uint32, old: np.uint32, new: np.uint32) -> None:
        while last[node] == old:  # the root is its own parent
            last[node] = new
            node = parent[node]

    def turn_over(
        node: np.uint32, top: np.uint32, above: np.uint32, by: np.uint32, up: bool, moved: float
    ) -> np.uint32:
        """Hang `top`'s detached subtree from `above` by `node`, and return its new last node.

        Each ancestor up to `top` becomes the last child of the one that was below it.
        """
        total = count = size[top]
        end = old_end = last[node]
        preceding, following = before[node], after[end]
        while True:
            parent[node], above, next_node = above, node, parent[node]
            arc[node], by = by, arc[node]
            upward[node], up = up, not upward[node]
            flow[node], moved = moved, flow[node]
            size[node], count = count, np.uint32(total - size[node])
            if node == top:
                return np.uint32(end)
            node, next_preceding = next_node, before[next_node]
            link(end, node)
            end, preceding = preceding, next_preceding
            if last[node] != old_end:
                link(end, following)
                end = old_end = last[node]
                following = after[end]

    def shift(first: np.uint32, final: np.uint32, count: int, amount: float) -> None:
        """Working from both ends overlaps two chains of dependent loads."""
        for _ in range(count // 2):
            potential[first] += amount
            potential[final] += amount
            first, final = after[first], before[final]
        if count % 2:
            potential[first] += amount

    # Computing the potentials afresh sheds the rounding errors of earlier calls.
    node = after[root]
    while node != root:
        step = cost[arc[node]]
        potential[node] = potential[parent[node]] + (step if upward[node] else -step)
        node = after[node]

    start = 0
    for done in range(most):
        entering, reduced, start = find_entering(start)
        if entering < 0:
            return done
        source, sink = tail[entering], head[entering]
        apex, top, moved, on_source_side = find_leaving(source, sink)
        if moved > 0:
            send_up(source, apex, -moved)
            send_up(sink, apex, moved)
        inner, outer = (source, sink) if on_source_side else (sink, source)
        count = int(np.int64(size[top]))
        resize(parent[top], apex, -count)
        resize(outer, apex, count)
        move_end(parent[top], last[top], before[top])
        link(before[top], after[last[top]])
        end = turn_over(inner, top, outer, np.uint32(entering), on_source_side, moved)
        while top != outer:
            last[top], top = end, parent[top]
        link(end, after[outer])
        link(outer, inner)
        move_end(outer, outer, end)
        # Only differences of potentials matter, so the smaller side of the cut takes the change.
        change = reduced if on_source_side else -reduced
        if 2 * count <= len(parent):
            shift(inner, end, count, change)
        else:
            shift(after[end], outer, len(parent) - count, -change)
    return most


@compiled("b1[::1](u4[::1], u4[::1])")
def first_occurrences(tail: Indices, head: Indices) -> NDArray[np.bool_]:
    """Mark the arcs that repeat no earlier one, using a hash table."""
    bits = 1
    while 1 << bits < 2 * len(tail):
        bits += 1
    table, is_first = np.full(1 << bits, -1, np.int64), np.empty(len(tail), np.bool_)
    mask = (1 << bits) - 1
    for a in range(len(tail)):
        key = np.int64(tail[a]) << 31 | np.int64(head[a])
        slot = key * 0x61C8864680B583EB >> 64 - bits & mask
        while table[slot] != key and table[slot] >= 0:
            slot = slot + 1 & mask
        is_first[a], table[slot] = table[slot] < 0, key
    return is_first
