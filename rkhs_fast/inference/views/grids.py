"""Views of rows that are equal or close: the cells of randomly shifted grids.

Rows share a cell with a chance that falls with their distance, so a chi-square over the cells acts
like an MMD with a narrow kernel (Rahimi and Recht, 2007). The cells shrink as the rows grow in
number, which lets the test detect any difference in the end (Gretton and Györfi, 2010).
"""

from __future__ import annotations

from bisect import bisect_left
from functools import cache

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array, Indices
from rkhs_fast.engine.loops import compiled
from rkhs_fast.inference.views.evidence import Labels, Singles
from rkhs_fast.inference.views.groups import group_evidence
from rkhs_fast.runtime.background import map_on_threads

_EXACT = 64
_MOST_HALVINGS = 16
_ROWS_FOR_ALL_GRIDS, _MOST_GRIDS = 1 << 14, 4
_VALUES_TO_CHOOSE_FROM = 1 << 15


def view_grids(positions: Singles, labels: Labels, rng: np.random.Generator) -> dict[str, Array]:
    """The evidence in equal rows, and in the cells of fine, middling and coarse grids."""
    columns, rows = positions.shape
    size = max(min(_VALUES_TO_CHOOSE_FROM // columns, 2048), 8 * int(rows**0.5))
    few = positions.take(rng.choice(rows, min(size, rows), replace=False), axis=1)
    count = min(max(_ROWS_FOR_ALL_GRIDS // rows, 1), _MOST_GRIDS)
    grids = [(rng.permutation(columns), rng.random((columns,))) for _ in range(count)]
    copies = _pairs(equal_rows(few))

    def cells(some: Singles, cuts: int, turns: Indices, shifts: Array) -> NDArray[np.uint64]:
        """The columns are halved in turn, `cuts` times in all."""
        return _cells(some, turns, (cuts + np.arange(columns)[::-1]) // columns, shifts)

    def cuts_for(mates: float) -> int:
        """The fewest that leave a row about that many others in its cell, besides its copies."""
        allowed, choices = copies + mates * few.shape[1] ** 2 / rows / 2, _MOST_HALVINGS * columns
        return bisect_left(
            range(choices), True, 1, key=lambda cuts: _pairs(cells(few, cuts, *grids[0])) <= allowed
        )

    close, nearby = cuts_for(0.5), cuts_for(rows**0.75 / 32)
    levels = {"close": close, "nearly equal": close * 5 // 4 + 4, "nearby": nearby, "equal": 0}

    def view(name: str) -> dict[str, Array]:
        found = [cells(positions, levels[name], *grid) for grid in grids if levels[name]]
        found = found or [equal_rows(positions)]
        views = group_evidence(np.array(found) if len(found) > 1 else found[0][None], labels)
        return {f"{name} rows, {kind}": each for kind, each in views.items()}

    found = map_on_threads(view, list(levels), rows)
    return {name: each for views in found for name, each in views.items()}


def equal_rows(positions: Singles) -> NDArray[np.uint64]:
    """The same whole number for rows that agree in all columns."""
    count = len(positions)
    return _cells(positions, np.arange(count), np.full(count, _EXACT), np.zeros(count))


def _pairs(cells: NDArray[np.uint64]) -> float:
    cells = np.sort(cells)
    sizes = np.diff(np.flatnonzero(np.concatenate([[True], cells[1:] != cells[:-1], [True]])))
    return float(sizes @ (sizes - 1) / 2)


def _cells(
    positions: Singles, columns: Indices, halvings: Indices, shifts: Array
) -> NDArray[np.uint64]:
    cells = np.full(positions.shape[1], shifts[:1].view(np.uint64)[0])  # grids must not mix
    _hash(positions, columns, halvings, shifts, _multipliers(len(positions)), cells)
    return cells


@cache
def _multipliers(count: int) -> NDArray[np.uint64]:
    return np.random.default_rng(0).integers(1 << 64, size=count, dtype=np.uint64) | np.uint64(1)


@compiled("void(f4[:, ::1], i8[::1], i8[::1], f8[::1], u8[::1], u8[::1])")
def _hash(
    positions: Singles,
    columns: Indices,
    halvings: Indices,
    shifts: Array,
    multipliers: Indices,
    cells: Indices,
) -> None:
    """Add up random multiples of each column's interval. Any halving also parts the words."""
    for start in range(0, len(cells), 2048):
        targets = cells[start : start + 2048]
        for at in range(len(columns)):
            source, multiplier = positions[columns[at], start : start + 2048], multipliers[at]
            scale, shift = np.float32(2.0 ** min(halvings[at], 25) / 4), np.float32(shifts[at])
            for row in range(len(targets) if halvings[at] else 0):
                value = source[row]
                cell = np.int32(value * scale + shift if value >= 1 else value - np.float32(1))
                targets[row] += np.uint64(np.uint32(cell)) * multiplier
