"""Two weighted samples as one signed measure on distinct points."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array, Data
from rkhs_fast.data.samples import ROUNDING, as_weights
from rkhs_fast.engine.loops import compiled
from rkhs_fast.runtime.loading import importing
from rkhs_fast.solvers.transport.matching import match_in_order


def distinct_rows(points: Array, *, in_runs: bool = False) -> tuple[Array, NDArray[np.intp]]:
    """Return the distinct rows, and each row's position among them. −0.0 equals 0.0.

    Points on the line come out ascending. Others come in the order of a hash, which is as good
    as a shuffle and does not depend on the order they came in. `in_runs` says that points on the
    line come as a few ascending runs, which need only be merged.
    """
    keys = points[:, 0] if points.shape[1] == 1 else _hashes(points)
    order = np.argsort(keys, kind="stable" if in_runs else None)
    keys = keys[order]
    is_new = np.append(True, keys[1:] != keys[:-1])
    repeats = np.flatnonzero(~is_new)
    if not np.array_equal(points[order[repeats]], points[order[repeats - 1]]):  # hashes collided
        order = np.lexsort(points.T)
        is_new[1:] = (points[order[1:]] != points[order[:-1]]).any(axis=1)
    labels = np.empty(len(points), np.intp)
    labels[order] = np.cumsum(is_new) - 1
    return points.take(order[is_new], axis=0), labels


def _hashes(points: Array) -> NDArray[np.uint64]:
    # Adding 0.0 turns −0.0 into 0.0, and gives an array that the compiled code may take.
    return _hash_bits(np.add(points, 0.0, order="C").view(np.uint64))


@compiled("u8[::1](u8[:, ::1])")
def _hash_bits(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    hashes, half, odd = np.zeros(len(bits), np.uint64), np.uint64(32), np.uint64(0x9E3779B97F4A7C15)
    for row in range(len(bits)):
        total = np.uint64(0)
        for column in range(bits.shape[1]):
            mixed = bits[row, column]
            mixed = (mixed ^ mixed >> half) * odd * np.uint64(2 * column + 1)
            total += (mixed ^ mixed >> half) * odd
        hashes[row] = total
    return hashes


def _sums(labels: NDArray[np.intp], weights: Array, count: int) -> NDArray[Any]:
    """Each label's weight: counted if all are 1, and otherwise summed in extended precision."""
    if (weights == 1).all():
        return np.bincount(labels, minlength=count).astype(np.float64)
    order = np.argsort(labels)
    starts = np.flatnonzero(np.diff(labels[order], prepend=-1))
    sums = np.zeros(count, np.longdouble)
    sums[labels[order[starts]]] = np.add.reduceat(weights[order].astype(np.longdouble), starts)
    return sums


def _absorb_rounding(signed_mass: Array, shared: Array) -> None:
    """Cancel weights that differ only by rounding, and make the signed mass sum to 0 again.

    The correction goes where mass cancelled, since only there can it be a rounding. A light
    point of one sample keeps its weight, which may be far enough away to decide the answer.
    """
    signed_mass[np.abs(signed_mass) <= ROUNDING * shared] = 0
    if abs(excess := signed_mass.sum()) > 4 * ROUNDING * np.abs(signed_mass).sum():
        partly = np.where(signed_mass != 0, shared, 0)
        takers = partly if abs(excess) <= ROUNDING * partly.sum() else shared
        signed_mass -= excess * (takers / takers.sum())


@dataclass(frozen=True, eq=False)
class Merged:
    """x's mass less y's at each distinct point, where each sample's mass is `total`.

    Masses are weights times the other sample's total weight. Unlike shares, these are exact for
    equal or whole-number weights, so that what should cancel does.
    """

    points: Array
    signed_mass: Array
    total: float
    labels: tuple[NDArray[np.intp], NDArray[np.intp]]
    masses: tuple[Array, Array]

    @classmethod
    def of(
        cls, x: Array, y: Array, x_weights: Data, y_weights: Data, *, in_runs: bool = False
    ) -> Merged:
        p, q = (
            as_weights(x_weights, len(x), "x_weights"),
            as_weights(y_weights, len(y), "y_weights"),
        )
        points, pooled_labels = distinct_rows(np.concatenate([x, y]), in_runs=in_runs)
        labels = pooled_labels[: len(x)], pooled_labels[len(x) :]
        in_x, in_y = _sums(labels[0], p, len(points)), _sums(labels[1], q, len(points))
        total_x, total_y = in_x.sum(), in_y.sum()
        in_x, in_y = in_x * total_y, in_y * total_x
        signed_mass = (in_x - in_y).astype(np.float64, copy=False)
        if x_weights is not None or y_weights is not None:
            _absorb_rounding(signed_mass, np.minimum(in_x, in_y).astype(np.float64))
        masses = p * float(total_y), q * float(total_x)
        return cls(points, signed_mass, float(total_x * total_y), labels, masses)

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "surplus" in state:  # pickled by the first release
            state["signed_mass"] = state.pop("surplus")
        vars(self).update(state)

    def plan(self, sources: NDArray[Any], sinks: NDArray[Any], moved: Array) -> Any:
        """Turn moves of the signed mass between distinct points into a plan between the rows."""
        with importing():
            from scipy.sparse import csr_array

        sides = list(zip(self.labels, self.masses, strict=True))
        shared = np.minimum(*(np.bincount(*side, len(self.points)) for side in sides))
        staying = np.flatnonzero(shared)
        ends = np.array([np.append(staying, sources), np.append(staying, sinks)], np.int64)
        moved = np.append(shared[staying], moved)
        for side, (labels, masses) in enumerate(sides):
            moves, rows = np.argsort(ends[side], kind="stable"), np.argsort(labels, kind="stable")
            groups = ends[side, moves], labels[rows]
            move, row, moved = match_in_order(moved[moves], masses[rows], groups)
            ends = ends[:, moves[move]]
            ends[side] = rows[row]
        return csr_array((moved / self.total, tuple(ends)), shape=tuple(map(len, self.labels)))
