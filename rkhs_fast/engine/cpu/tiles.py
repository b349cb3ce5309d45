"""A formula and its points, ready to produce any tile of their matrix."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from rkhs_fast.engine.cpu import profile_code
from rkhs_fast.engine.cpu.geometry_code import Operands
from rkhs_fast.engine.cpu.geometry_setup import Points, prepare
from rkhs_fast.engine.cpu.native import host
from rkhs_fast.engine.cpu.native.pointers import WORD, Record, call, pointer, read
from rkhs_fast.engine.cpu.packing import TILE
from rkhs_fast.engine.tasks import Plan
from rkhs_fast.kernels.formula import Formula
from rkhs_fast.samples import Array

_OPERANDS_BYTES = len(Operands._fields) * WORD


class Source(NamedTuple):
    """`Tiles`, as a task function sees it."""

    geometries: Any
    geometry_count: int
    numbers: Any
    evaluate: Any
    outputs: int
    tile_bytes: int
    symmetric: int
    diagonal: int


class Tiles:
    """Holds the packed points. Reductions may use one instance from several threads at once."""

    def __init__(
        self,
        formula: Formula,
        rows: Array,
        columns: Array | None,
        dtype: np.dtype[Any],
        *,
        exact_zeros: bool,
    ) -> None:
        self.program, self.dtype, self.symmetric = formula.program, dtype, columns is None
        self.outputs = len(self.program.outputs)
        points = Points(rows, rows if columns is None else columns, exact_zeros)
        self.shape = len(points.rows), len(points.columns)
        self._geometries = [prepare(geometry, points, dtype) for geometry in formula.geometries]
        with np.errstate(over="ignore"):  # reported when it reaches a result
            self._numbers = np.array(formula.numbers, dtype)
        self._tile_bytes = TILE * TILE * dtype.itemsize
        self.scratch_bytes = max(len(self._geometries), self.outputs) * self._tile_bytes

    def source(self, *, diagonal: bool = True) -> Record:
        """`diagonal` says whether `trim` keeps the pairs (i, i)."""
        source = Source(
            Record(*(geometry.operands for geometry in self._geometries)),
            len(self._geometries),
            self._numbers,
            profile_code.evaluate(self.dtype, self.program),
            self.outputs,
            self._tile_bytes,
            self.symmetric,
            diagonal,
        )
        return Record(source)

    def plan(self, instructions: float) -> Plan:
        """Cut up a reduction that spends this many vector instructions on each output."""
        profile = 16 + len(self.program.steps) + instructions * self.outputs
        cost = profile / (2 * host.lanes(self.dtype)) + sum(g.cost for g in self._geometries)
        return Plan.balanced(*self.shape, self.symmetric, TILE, cost)


@register_jitable
def fill_geometries(source: Source, row: int, column: int, height: int, scratch: int) -> None:
    """Write one tile for each of the formula's inputs."""
    for index in range(source.geometry_count):
        address = source.geometries + index * _OPERANDS_BYTES
        operands = read(Operands, address)
        arguments = (address, row, column, height, scratch + index * source.tile_bytes)
        call(operands.fill, arguments)
        if operands.repair:
            call(operands.repair, arguments)


@register_jitable
def fill(source: Source, row: int, column: int, height: int, scratch: int) -> None:
    """Write one tile for each of the formula's outputs."""
    fill_geometries(source, row, column, height, scratch)
    call(source.evaluate, (source.numbers, scratch, height))


@register_jitable
def trim(source: Source, on_diagonal: bool, height: int, width: int, tiles: int, real: Any) -> None:
    """Zero what a sum over one triangle must not count.

    That is the padding past `width` and, in a tile on the diagonal, what lies below it. The
    diagonal itself is halved, so that the whole matrix is this triangle plus its transpose.
    """
    if on_diagonal or width < TILE:
        for output in range(source.outputs):
            tile = pointer(tiles + output * source.tile_bytes, real)
            for i in range(height):
                for j in range(width, TILE):
                    tile[i * TILE + j] = 0
                if on_diagonal:
                    for j in range(i):
                        tile[i * TILE + j] = 0
                    tile[i * TILE + i] *= real(0.5 * source.diagonal)
