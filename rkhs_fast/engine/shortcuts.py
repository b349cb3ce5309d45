"""Sums that need no pass over the pairs.

They apply when each output is a constant plus multiples of dot products, of sums of norms, and of
distances on the line. That covers the linear kernel and, in one column, the energy kernel, however
they are scaled or added. The first two have explicit features, and distances on the line need a
sort (Huo and Székely, Technometrics 2016).
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array, Indices
from rkhs_fast.data.rows import Pool
from rkhs_fast.engine.loops import compiled
from rkhs_fast.kernels.formula import Formula
from rkhs_fast.kernels.geometry import Distance, DotProduct, Geometry, NormSum
from rkhs_fast.runtime.blas import blas_threads
from rkhs_fast.runtime.memory import panels, require_memory_for_rows
from rkhs_fast.runtime.progress import still_working


@dataclass(frozen=True)
class Shortcut:
    """Output o is constants[o] + Σ weights[o, g]·geometries[g], with each distance's root taken."""

    geometries: list[Geometry]
    constants: Array
    weights: Array
    rows: Pool
    columns: Pool

    @classmethod
    def of(cls, formula: Formula, rows: Pool, columns: Pool | None) -> Shortcut | None:
        kinds = set(map(type, formula.geometries))
        is_energy = NormSum in kinds and rows.shape[1] == 1
        if not kinds or not kinds <= (
            {DotProduct, NormSum, Distance} if is_energy else {DotProduct}
        ):
            return None
        if (terms := _as_sum_of_terms(formula)) is None:
            return None
        columns = rows if columns is None else columns
        return cls(formula.geometries, terms[:, 0], terms[:, 1:], rows, columns)

    @np.errstate(over="ignore", invalid="ignore")  # reported with the result
    @blas_threads(1)
    def multiply(self, vectors: Array) -> Array:
        result = np.empty((len(self.constants), len(vectors), len(self.rows)))
        result[:] = np.outer(self.constants, vectors.sum(axis=1))[..., None]
        for geometry, weights in zip(self.geometries, self.weights.T, strict=True):
            product = _distance_products if isinstance(geometry, Distance) else _feature_products
            term = product(geometry, self.rows, self.columns, vectors)
            for output, weight in zip(result, weights, strict=True):
                output += weight * term
        return result

    @np.errstate(over="ignore", invalid="ignore")
    def bin_sums(self, edges: NDArray[np.intp], diagonal: bool) -> Array:
        sizes = np.diff(edges).astype(float)
        result = self.constants[:, None, None] * (
            np.outer(sizes, sizes) - np.diag(sizes * (not diagonal))
        )
        for geometry, weights in zip(self.geometries, self.weights.T, strict=True):
            if isinstance(geometry, Distance):
                result += weights[:, None, None] * _distance_sums(geometry, self.rows, edges)
            else:
                result += weights[:, None, None] * _feature_sums(
                    geometry, self.rows, edges, diagonal
                )
        return np.asarray(result)


def _as_sum_of_terms(formula: Formula) -> Array | None:
    """Run the program on vectors that hold a constant and a weight for each geometry."""
    constant, *terms = np.eye(1 + len(formula.geometries))
    squares = [
        isinstance(geometry, Distance) and geometry.power == 2 for geometry in formula.geometries
    ]
    # A distance is a term only under a root. Until then it is NaN, which spoils any other use.
    inputs = [
        term * np.nan if isinstance(geometry, Distance) else term
        for geometry, term in zip(formula.geometries, terms, strict=True)
    ]

    def root(value: Array) -> Array:
        found = (
            t
            for t, given, is_square in zip(terms, inputs, squares, strict=True)
            if is_square and given is value
        )
        return np.asarray(next(found, constant * np.nan))

    def multiply(first: Array, second: Array) -> Array:
        if not first[1:].any():
            return np.asarray(first[0] * second)
        return np.asarray(first * (np.nan if second[1:].any() else second[0]))

    operations: dict[str, Callable[..., Any]] = {"sqrt": root, "multiply": multiply}
    operations |= {name: getattr(np, name) for name in ("add", "subtract", "positive", "negative")}
    if not {name for name, _ in formula.program.steps} <= {"input", "number", *operations}:
        return None
    with np.errstate(all="ignore"):
        numbers = [number * constant for number in formula.numbers]
        outputs = np.array(formula.program.run(inputs, numbers, operations))
    return outputs if np.isfinite(outputs).all() else None


def _features(geometry: Geometry, points: Pool) -> Iterator[tuple[slice, Array, Array]]:
    """Panels of rows, with factors A and B such that the geometry's matrix is ABᵀ."""
    for rows in panels(*points.shape):
        factor = geometry.columns_of(points[rows]) - geometry.origin
        factor = factor if geometry.scale == 1 else factor * geometry.scale
        if isinstance(geometry, NormSum):
            factor = np.hstack([np.abs(factor), np.ones_like(factor)])
        yield rows, factor, factor[:, ::-1] if isinstance(geometry, NormSum) else factor
        still_working()


def _feature_products(geometry: Geometry, rows: Pool, columns: Pool, vectors: Array) -> Array:
    weights = sum(vectors[:, at] @ right for at, _, right in _features(geometry, columns))
    return np.hstack([weights @ left.T for _, left, _ in _features(geometry, rows)])


def _feature_sums(geometry: Geometry, rows: Pool, edges: NDArray[np.intp], diagonal: bool) -> Array:
    width = next(_features(geometry, rows[:1]))[1].shape[1]
    totals, own = np.zeros((len(edges) - 1, width)), np.zeros(len(edges) - 1)
    for at, left, right in _features(geometry, rows):
        first, stop = np.searchsorted(edges, [at.start + 1, at.start + len(left)]) - (1, 0)
        starts = np.maximum(edges[first:stop] - at.start, 0)
        totals[first:stop] += np.add.reduceat(left, starts)
        own[first:stop] += np.add.reduceat(np.einsum("ij,ij->i", left, right), starts)
    across = totals[:, ::-1] if isinstance(geometry, NormSum) else totals
    return np.asarray(np.einsum("ak,bk->ab", totals, across) - np.diag(own * (not diagonal)))


def _distance_products(geometry: Geometry, rows: Pool, columns: Pool, vectors: Array) -> Array:
    require_memory_for_rows(len(rows) + len(columns), 72)
    places = np.concatenate([rows[:], columns[:]])[:, 0]
    order = places.argsort()
    # The columns' points have no row of the result, and the rows' have no mass.
    gaps, targets = np.diff(places[order]) * geometry.scale, np.minimum(order, len(rows))
    result, sources = np.zeros((len(vectors), len(rows) + 1, 1)), np.zeros_like(order)
    for vector, sums in zip(vectors, result, strict=True):
        masses = np.append(np.zeros(len(rows)), vector)[order]
        _sweep(gaps, masses, sources, targets, sums)
        _sweep(gaps[::-1], masses[::-1], sources, targets[::-1], sums)
        still_working()
    return result[:, :-1, 0]


def _distance_sums(geometry: Geometry, rows: Pool, edges: NDArray[np.intp]) -> Array:
    require_memory_for_rows(len(rows), 56)
    places = np.concatenate([np.sort(part) for part in np.split(rows[:][:, 0], edges[1:-1])])
    order, count = places.argsort(kind="stable"), len(edges) - 1  # which only merges the runs
    bins, sums = np.repeat(np.arange(count), np.diff(edges))[order], np.zeros((count, count))
    _sweep(np.diff(places[order]) * geometry.scale, np.ones(len(bins)), bins, bins, sums)
    return sums + sums.T


@compiled("void(f8[:], f8[:], i8[:], i8[:], f8[:, ::1])")
def _sweep(gaps: Array, masses: Array, sources: Indices, targets: Indices, sums: Array) -> None:
    """Add masses[j]·distance to sums[targets[i], sources[j]], for all points j before i.

    The sums are long, so they carry their rounding errors along (Kahan, 1965).
    """
    width = sums.shape[1]
    behind, moments, lost = np.zeros(width), np.zeros(width), np.zeros(width)
    missed = np.zeros_like(sums)
    for i in range(1, len(masses)):
        behind[sources[i - 1]] += masses[i - 1]
        gap, row = gaps[i - 1], targets[i]
        for k in range(width):
            step = gap * behind[k] - lost[k]
            moment = moments[k] + step
            lost[k], moments[k] = (moment - moments[k]) - step, moment
            step = moment - missed[row, k]
            total = sums[row, k] + step
            missed[row, k], sums[row, k] = (total - sums[row, k]) - step, total
