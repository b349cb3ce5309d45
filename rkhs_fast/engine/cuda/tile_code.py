"""The one kernel: a block of threads walks over its piece of the matrix, a tile at a time."""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from rkhs_fast.engine.cuda import geometry_code
from rkhs_fast.engine.cuda.geometry_code import Method
from rkhs_fast.engine.cuda.layout import Layout, Tile, natural, position_in
from rkhs_fast.engine.cuda.operations import device_function
from rkhs_fast.engine.cuda.runtime import cuda, inlined, kernel, unrolled
from rkhs_fast.kernels.formula import Program


class Variant(NamedTuple):
    """All that the code for a tile depends on."""

    program: Program
    methods: tuple[Method, ...]
    dtype: np.dtype[Any]
    layout: Layout

    @property
    def evaluate(self) -> Any:
        """f(inputs, i, j, numbers): all the outputs at a thread's entry [i, j]."""
        return device_function(self.program, self.dtype, "inputs, i, j", "inputs[{}, i, j]")


class Source(NamedTuple):
    """`Tiles`, as the kernel sees it."""

    points: Any
    operands: tuple[Any, ...]
    numbers: tuple[Any, ...]


class Task(NamedTuple):
    """`down` × `across` pieces. The first starts at row_cuts[top] and column_cuts[left]."""

    row_cuts: Any
    column_cuts: Any
    top: int
    left: int
    down: int
    across: int


class CompiledKernel(NamedTuple):
    """A compiled reduction, with what a launch must know of it."""

    kernel: Any
    layout: Layout
    shared_bytes: int


@inlined
def _no_finish(tile: Tile, totals: Any, given: Any, sums: Any) -> None:
    pass


@inlined
def _no_geometry(source: Source, tile: Tile, inputs: Any) -> None:
    pass


def reduction(
    variant: Variant, add: Any, shared_values: int = 0, finish: Any = _no_finish
) -> CompiledKernel:
    """Make kernel(source, task, given, sums), which passes on its last two arguments.

    It calls add(tile, inputs, numbers, totals, given, sums) for each tile, and at the end
    finish(tile, totals, given, sums). `totals` are a thread's own, one for each output. `add` may
    use `shared_values` of shared memory after a barrier: the geometries use the same bytes.
    """
    layout, dtype, fill = variant.layout, variant.dtype, _no_geometry
    edge, side, size, threads = layout.edge, layout.side, layout.size, layout.threads
    edge_bits = edge.bit_length() - 1
    geometries, outputs = max(len(variant.methods), 1), len(variant.program.outputs)
    for index, method in enumerate(variant.methods):
        fill = _then(fill, geometry_code.fill(method, layout, dtype, index), index)

    def reduce_piece(source: Source, task: Task, given: Any, sums: Any) -> None:
        down, across = cuda.blockIdx.x // task.across, cuda.blockIdx.x % task.across
        if down >= task.down:
            return
        thread = cuda.threadIdx.x & (threads - 1)  # masks, for the reason given in `natural`
        mine = natural(down), natural(across), thread, thread >> edge_bits, thread & (edge - 1)
        top, left = task.row_cuts[task.top], task.column_cuts[task.left]
        first_row, bottom = task.row_cuts[task.top + down], task.row_cuts[task.top + down + 1]
        first_column = task.column_cuts[task.left + across]
        right = task.column_cuts[task.left + across + 1]
        inputs = cuda.local.array((geometries, side, side), dtype)
        totals = cuda.local.array(outputs, np.float64)
        for output in range(outputs):
            totals[output] = 0.0
        for row in range(first_row, bottom, size):
            for column in range(max(first_column, row), right, size):
                height, width = natural(min(bottom - row, size)), natural(min(right - column, size))
                within = natural(row - top), natural(column - left)
                tile = Tile(natural(row), natural(column), height, width, *(within + mine))
                fill(source, tile, inputs)
                add(tile, inputs, source.numbers, totals, given, sums)
        finish(Tile(0, 0, 0, 0, 0, 0, *mine), totals, given, sums)

    staged = [2 * size * method.stage * method.arithmetic.itemsize for method in variant.methods]
    return CompiledKernel(
        kernel(reduce_piece, threads), layout, max([shared_values * dtype.itemsize, *staged])
    )


def _then(earlier: Any, fill_geometry: Any, index: int) -> Any:
    @inlined
    def fill(source: Source, tile: Tile, inputs: Any) -> None:
        earlier(source, tile, inputs)
        fill_geometry(source.operands[index], source.points, tile, inputs)

    return fill


@cache
def trimming(layout: Layout, dtype: np.dtype[Any]) -> tuple[Any, Any]:
    """Return is_whole(tile), and trim(value, tile, i, j, diagonal) for the tiles that are not.

    A sum over one triangle counts neither padding nor what lies below the diagonal. The diagonal
    itself is weighted: by ½, so that the matrix is the triangle plus its transpose, or by 0.
    """
    size, position, zero = layout.size, position_in(layout), dtype.type(0)

    @inlined
    def is_whole(tile: Tile) -> bool:
        return (tile.row != tile.column) & (tile.height == size) & (tile.width == size)

    @inlined
    def trim(value: Any, tile: Tile, i: int, j: int, diagonal: Any) -> Any:
        down, across = position(tile.y, i), position(tile.x, j)
        first = down if tile.row == tile.column else -1
        counts = (down < tile.height) & (across < tile.width) & (across >= first)
        return (value * diagonal if across == first else value) if counts else zero

    return is_whole, trim


@cache
def one_output(variant: Variant) -> Any:
    """Return f(tile, inputs, numbers, output, diagonal, values): it writes `values`, trimmed."""
    side, evaluate = variant.layout.side, variant.evaluate
    is_whole, trim = trimming(variant.layout, variant.dtype)

    @inlined
    def write_row(i: int, inputs: Any, numbers: Any, output: int, values: Any) -> None:
        for j in range(side):
            values[i, j] = evaluate(inputs, i, j, numbers)[output]

    write_rows = unrolled(write_row, side)

    @inlined
    def write_output(
        tile: Tile, inputs: Any, numbers: Any, output: int, diagonal: Any, values: Any
    ) -> None:
        write_rows(inputs, numbers, output, values)
        if not is_whole(tile):
            for i in range(side):
                for j in range(side):
                    values[i, j] = trim(values[i, j], tile, i, j, diagonal)

    return write_output
