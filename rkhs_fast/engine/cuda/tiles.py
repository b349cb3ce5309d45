"""A formula and its points on the GPU, ready to produce any tile of their matrix."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from rkhs_fast.data.rows import Pool
from rkhs_fast.engine.accuracy import instructions
from rkhs_fast.engine.cuda import layout
from rkhs_fast.engine.cuda.geometry_setup import prepare
from rkhs_fast.engine.cuda.operations import as_numbers, length_of
from rkhs_fast.engine.cuda.runtime import LOAD_BYTES, HoldsGpuArrays, cuda, free_memory, on_gpu
from rkhs_fast.engine.cuda.tile_code import Source, Variant
from rkhs_fast.kernels.formula import Formula
from rkhs_fast.kernels.geometry import few_of
from rkhs_fast.runtime.memory import in_units, panels

WORK_BYTES = 1 << 29
"""The most that a job's layers of partial sums take."""
_WORK_BYTES_A_POINT = 1024  # a small job has fewer layers
_REGISTERS_FOR_ENTRIES = 72  # of the 128 that a thread has
_LONGEST_UNROLLED = 1500  # instructions; more take long to compile, and gain little


class Tiles(HoldsGpuArrays):
    """Holds the points on the GPU. Reductions may use one instance from several threads at once.

    The columns' points follow the rows' in one array, from `first_column` on. Any matrix thus lies
    in the upper triangle of a symmetric one, and the kernel needs to know no other kind.
    """

    @on_gpu()
    def __init__(
        self,
        formula: Formula,
        rows: Pool,
        columns: Pool | None,
        dtype: np.dtype[Any],
        *,
        exact_zeros: bool,
    ) -> None:
        sides = [rows] if columns is None else [rows, columns]
        self.dtype, self.symmetric, self._program = dtype, columns is None, formula.program
        self.shape, self.outputs = (len(rows), len(sides[-1])), len(formula.program.outputs)
        self.first_column = 0 if columns is None else len(rows)
        self.instructions = length_of(formula.program) + (2.0 if dtype == np.float32 else 12.0)
        self.instructions += sum(instructions(each, rows.shape[1]) for each in formula.geometries)
        _require_room(sum(map(len, sides)), rows.shape[1], len(formula.geometries), dtype)
        points = _uploaded(sides)
        few = few_of(sides[-1])
        prepared = [prepare(each, points, few, dtype, exact_zeros) for each in formula.geometries]
        self._methods = tuple(method for method, _ in prepared)
        operands = tuple(operands for _, operands in prepared) or (0,)
        self.source = Source(points, operands, as_numbers(formula.numbers, dtype))

    def variant(self, side: int | None = None) -> Variant:
        """With `side` × `side` entries a thread, or as many as its registers hold."""
        side = side or max(filter(self._fits, layout.SIDES), default=min(layout.SIDES))
        run = math.gcd(side, LOAD_BYTES // self.dtype.itemsize)
        return Variant(
            self._program, self._methods, self.dtype, layout.Layout(layout.EDGE, side, run)
        )

    def _fits(self, side: int) -> bool:
        methods = self._methods
        # The geometries come one after another, and a deep one needs two sets of totals.
        widths = [each.arithmetic.itemsize * (1 + (each.reach == "deep")) for each in methods]
        held = self.dtype.itemsize * len(methods[1:]) + max(widths, default=8)
        return (
            side**2 * held <= 4 * _REGISTERS_FOR_ENTRIES
            and side**2 * length_of(self._program) <= _LONGEST_UNROLLED
            and all(each.factor is None for each in methods)  # it dwarfs the loads that are saved
        )


def _require_room(count: int, n_features: int, geometries: int, dtype: np.dtype[Any]) -> None:
    """For the raw points, each geometry's packed points and norms, and a job's sums."""
    needed = count * (8 * n_features + dtype.itemsize * geometries * (n_features + 1))
    needed += min(WORK_BYTES, _WORK_BYTES_A_POINT * count)
    if needed > (free := free_memory()):
        raise MemoryError(
            f"the points and their sums need {in_units(needed)} on the GPU, which has "
            f"{in_units(free)} free: use device='cpu'"
        )


def _uploaded(sides: list[Pool]) -> Any:
    count, n_features = sum(map(len, sides)), sides[0].shape[1]
    points, start = cuda.device_array(count * n_features, np.float64), 0
    for side in sides:
        for rows in [slice(None)] if isinstance(side, np.ndarray) else panels(*side.shape):
            part = np.ascontiguousarray(side[rows], np.float64).ravel()
            points[start : start + len(part)].copy_to_device(part)
            start += len(part)
    return points.reshape(count, n_features)
