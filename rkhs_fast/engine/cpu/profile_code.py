"""Vector code that applies a formula to tiles of geometry values.

The tiles lie one after another in scratch memory, one for each of the formula's inputs.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from rkhs_fast.engine.cpu.native import host
from rkhs_fast.engine.cpu.native.code import Code, Pointer, vector_function
from rkhs_fast.engine.cpu.native.simd import Value
from rkhs_fast.engine.cpu.native.vector_math import OPERATIONS
from rkhs_fast.engine.cpu.packing import TILE
from rkhs_fast.kernels.formula import Program

# A formula is a long chain of dependent instructions. This many chains hide their latencies.
_INTERLEAVED_REGISTERS = 6


def _for_each_group(
    code: Code,
    program: Program,
    numbers: Pointer,
    tiles: Pointer,
    rows: tuple[Value | int, Value],
    use: Callable[[Value, Value, int, Value], None],
) -> None:
    """Evaluate the formula on a range of rows, and call `use(row, column, output, values)`."""
    group = min(_INTERLEAVED_REGISTERS * host.lanes(tiles.dtype), TILE)
    shape = code.constant(0.0, tiles.dtype, group)
    constants = [shape.filled(numbers[index]) for index in range(program.number_count)]
    with code.loop(0, TILE, group) as j, code.loop(*rows) as i:
        first = tiles + (i * TILE + j)
        inputs = [(first + n * TILE * TILE).load(group) for n in range(program.input_count)]
        for output, values in enumerate(program.run(inputs, constants, OPERATIONS)):
            use(i, j, output, values)


@vector_function
def evaluate(
    code: Code,
    dtype: np.dtype[Any],
    program: Program,
    *,
    numbers: Value,
    tiles: Value,
    height: Value,
) -> None:
    """Overwrite the tiles with the formula's outputs."""
    memory = code.pointer(tiles, dtype)

    def overwrite(i: Value, j: Value, output: int, values: Value) -> None:
        (memory + (i * TILE + j + output * TILE * TILE)).store(values)

    _for_each_group(code, program, code.pointer(numbers, dtype), memory, (0, height), overwrite)


@vector_function
def add_to_column_sums(
    code: Code,
    dtype: np.dtype[Any],
    program: Program,
    *,
    numbers: Value,
    tiles: Value,
    start: Value,
    stop: Value,
    sums: Value,
) -> None:
    """Add rows `start` to `stop` of each output to float64 sums, indexed [output, column]."""
    count, step = len(program.outputs) * TILE, host.lanes(dtype)
    partial = code.local(dtype, count)
    with code.loop(0, count, step) as at:
        (partial + at).store(code.constant(0.0, dtype, step))

    def add(i: Value, j: Value, output: int, values: Value) -> None:
        (partial + (j + output * TILE)).accumulate(values)

    memory = code.pointer(tiles, dtype)
    _for_each_group(code, program, code.pointer(numbers, dtype), memory, (start, stop), add)
    with code.loop(0, count, step) as at:
        (code.pointer(sums, np.float64) + at).accumulate((partial + at).load(step))
