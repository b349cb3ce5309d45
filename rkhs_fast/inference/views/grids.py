"""Views of rows that are equal or close: the cells of randomly shifted grids.

Rows share a cell with a chance that falls with their distance, so a chi-square over the cells acts
like an MMD with a narrow kernel (Rahimi and Recht, 2007). The cells shrink as the rows grow in
number, which lets the test detect any difference in the end (Gretton and Györfi, 2010).
"""

from __future__ import annotations

from bisect import bisect_left

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array, Indices
from rkhs_fast.engine.loops import compiled
from rkhs_fast.inference.views.additive import Singles

_EXACT = 64
_MOST_HALVINGS = 16
_ROWS_FOR_ALL_GRIDS, _MOST_GRIDS = 1 << 15, 8
_ROWS_TO_CHOOSE_FROM = 4096


def equal_rows(positions: Singles, columns: Indices) -> NDArray[np.uint64]:
    """The same whole number for rows that agree in these columns, as an array of one row."""
    return _cells(positions, columns, np.full(len(columns), _EXACT), np.zeros(len(columns)))[None]


def close_rows(
    positions: Singles, columns: Indices, sample: Singles, mates: float, rng: np.random.Generator
) -> NDArray[np.uint64]:
    """Each row's cell in a few grids, where it has about that many `mates` besides copies."""
    rows, few = positions.shape[1], np.ascontiguousarray(sample[:, :_ROWS_TO_CHOOSE_FROM])
    copies = _pairs(equal_rows(few, columns)[0])
    allowed = copies + mates * few.shape[1] ** 2 / rows / 2

    def halvings(cuts: int) -> Indices:
        return (cuts + np.arange(len(columns))) // len(columns)

    def is_fine(cuts: int) -> bool:
        return bool(_pairs(_cells(few, turns, halvings(cuts), shifts)) <= allowed)

    turns, shifts = rng.permutation(columns), rng.random(len(columns))
    cuts = bisect_left(range(_MOST_HALVINGS * len(columns)), True, 1, key=is_fine)
    count = min(max(_ROWS_FOR_ALL_GRIDS // rows, 1), _MOST_GRIDS)
    grids = [(turns, shifts)]
    grids += [(rng.permutation(columns), rng.random(len(columns))) for _ in range(count - 1)]
    found = [_cells(positions, order, halvings(cuts), moved) for order, moved in grids]
    return np.array(found) if count > 1 else found[0][None]


def _pairs(cells: NDArray[np.uint64]) -> float:
    cells = np.sort(cells)
    return float((np.arange(len(cells)) - cells.searchsorted(cells)).sum())


def _cells(
    positions: Singles, columns: Indices, halvings: Indices, shifts: Array
) -> NDArray[np.uint64]:
    cells = np.full(positions.shape[1], shifts[:1].view(np.uint64)[0])  # grids must not mix
    _hash(positions, columns, halvings, shifts, cells)
    return cells


@compiled("void(f4[:, ::1], i8[::1], i8[::1], f8[::1], u8[::1])")
def _hash(
    positions: Singles, columns: Indices, halvings: Indices, shifts: Array, cells: Indices
) -> None:
    """A column that is halved at all also parts its words."""
    for start in range(0, len(cells), 2048):
        targets = cells[start : start + 2048]
        for at in range(len(columns)):
            source = positions[columns[at], start : start + 2048]
            scale, shift = np.float32(2.0 ** min(halvings[at], 26) / 4), np.float32(shifts[at])
            for row in range(len(targets) if halvings[at] else 0):
                value = source[row]
                cell = np.int32(value * scale + shift if value >= 1 else value - np.float32(1))
                mixed = (targets[row] + np.uint64(np.uint32(cell))) * np.uint64(0x9E3779B97F4A7C15)
                targets[row] = mixed ^ mixed >> np.uint64(32)
