"""A formula and its points, ready to produce any tile of their matrix."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from rkhs_fast.data.rows import Pool, require_room_for_a_window
from rkhs_fast.engine.accuracy import instructions
from rkhs_fast.engine.cpu import profile_code
from rkhs_fast.engine.cpu.geometry_code import Operands
from rkhs_fast.engine.cpu.geometry_setup import Points, prepare
from rkhs_fast.engine.cpu.native.pointers import WORD, Record, call, pointer, read
from rkhs_fast.engine.cpu.packing import TILE
from rkhs_fast.engine.tasks import Plan
from rkhs_fast.kernels.formula import Formula
from rkhs_fast.kernels.geometry import few_of
from rkhs_fast.runtime.memory import memory_limit

_OPERANDS_BYTES = len(Operands._fields) * WORD
_BYTES_A_CYCLE = 64  # taken as the same everywhere, so that all processors cut a job alike
_MOST_WINDOW_BYTES = 1 << 28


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
    """Holds the packed points. Reductions may use one instance from several threads at once.

    Points that are not in memory are packed a window at a time, as the tasks reach them.
    """

    def __init__(
        self,
        formula: Formula,
        rows: Pool,
        columns: Pool | None,
        dtype: np.dtype[Any],
        *,
        exact_zeros: bool,
    ) -> None:
        self.program, self.dtype, self.symmetric = formula.program, dtype, columns is None
        self.outputs, self._geometries = len(self.program.outputs), formula.geometries
        self._rows, self._columns = rows, rows if columns is None else columns
        self.shape, self.depth = (len(rows), len(self._columns)), rows.shape[1]
        self._few, self._exact_zeros = few_of(self._columns), exact_zeros
        self.whole: list[Operands] | None = None
        if isinstance(self._rows, np.ndarray) and isinstance(self._columns, np.ndarray):
            self.whole = self._prepared(Points(self._rows, self._columns, self._few, exact_zeros))
        with np.errstate(over="ignore"):  # reported when it reaches a result
            self._numbers = np.array(formula.numbers, dtype)
        self._tile_bytes = TILE * TILE * dtype.itemsize
        self.scratch_bytes = max(len(self._geometries), self.outputs) * self._tile_bytes

    def source(self, *, diagonal: bool = True) -> SourceRecord:
        """`diagonal` says whether `trim` keeps the pairs (i, i)."""
        source = Source(
            Record(*(self.whole or [Operands(0)] * len(self._geometries))),
            len(self._geometries),
            self._numbers,
            profile_code.evaluate(self.dtype, self.program),
            self.outputs,
            self._tile_bytes,
            self.symmetric,
            diagonal,
        )
        return SourceRecord(self, source)

    def plan(self, each_output: float) -> Plan:
        """Cut up a reduction that spends this many vector instructions on each output."""
        count = 16 + len(self.program.steps) + each_output * self.outputs
        count += sum(instructions(geometry, self.depth) for geometry in self._geometries)
        cost = count * self.dtype.itemsize / _BYTES_A_CYCLE
        return Plan.balanced(*self.shape, self.symmetric, TILE, cost)

    def window(self, rows: slice, columns: slice) -> list[Operands]:
        sides = self._rows[rows], self._columns[columns]
        return self._prepared(Points(*sides, self._few, self._exact_zeros, is_window=True))

    def _prepared(self, points: Points) -> list[Operands]:
        return [prepare(geometry, points, self.dtype) for geometry in self._geometries]


class SourceRecord(Record):
    """One job's `Source`."""

    def __init__(self, tiles: Tiles, source: Source) -> None:
        super().__init__(source)
        self._tiles, self._operands, self._copies = tiles, source.geometries, source.geometry_count

    def load(self, plan: Plan, first: int, stop: int) -> Iterator[range]:
        """Yield the tasks in runs, each while its points are packed."""
        if self._tiles.whole is not None:
            yield range(first, stop)
            return
        least = min(plan.height, plan.rows) + min(plan.width, plan.columns)
        require_room_for_a_window(least, self._tiles.depth, self._copies + 1)
        point_bytes = WORD * (self._tiles.depth + 1) * (self._copies + 2)
        room = min(memory_limit() / 4, _MOST_WINDOW_BYTES)
        for run, rows, columns in plan.windows(first, stop, int(room / point_bytes)):
            window = self._tiles.window(rows, columns)
            moved = Record(*(each.starting_at(rows.start, columns.start) for each in window))
            self._operands.words[:] = moved.words
            yield run
            del window, moved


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
