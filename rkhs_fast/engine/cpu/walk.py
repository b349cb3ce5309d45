"""The walk over a block's tiles, which every reduction's task function takes:

    tile = first_tile(source, task)
    while tile.height:
        fill(source, tile, task.scratch)
        ...
        tile = next_tile(source, task, tile)

It goes down each column of tiles in turn, and in a symmetric matrix stops at the diagonal. No sum
relies on which tile comes next, so `next_tile` is the one place to pass over negligible ones.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from numba.extending import register_jitable

from rkhs_fast.engine.cpu.geometry_code import Operands
from rkhs_fast.engine.cpu.native.pointers import WORD, call, pointer, read
from rkhs_fast.engine.cpu.packing import TILE
from rkhs_fast.engine.cpu.threads import Task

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


class TilePlace(NamedTuple):
    """A tile's corner, and how many of its rows and columns count. The walk ends at height 0."""

    row: int
    column: int
    height: int
    width: int


@register_jitable
def first_tile(source: Source, task: Task) -> TilePlace:
    above = TilePlace(task.row_start - TILE, task.column_start, 0, 0)
    first: TilePlace = next_tile(source, task, above)
    return first


@register_jitable
def next_tile(source: Source, task: Task, tile: TilePlace, across: bool = False) -> TilePlace:
    """`across` walks along the rows instead, as a matrix lies in memory."""
    if across:
        row, column = tile.row, tile.column + TILE
        if column >= task.column_stop:
            row += TILE
            column = max(task.column_start, row * source.symmetric)
    else:
        row, column = tile.row + TILE, tile.column
        if row >= task.row_stop or (source.symmetric and row > column):
            row, column = task.row_start, column + TILE
    height = max(min(TILE, task.row_stop - row), 0) if column < task.column_stop else 0
    return TilePlace(row, column, height, min(TILE, task.column_stop - column))


@register_jitable
def fill_geometries(source: Source, tile: TilePlace, scratch: int) -> None:
    """Write the tile for each of the formula's inputs."""
    for index in range(source.geometry_count):
        address = source.geometries + index * _OPERANDS_BYTES
        operands = read(Operands, address)
        arguments = (
            address,
            tile.row,
            tile.column,
            tile.height,
            scratch + index * source.tile_bytes,
        )
        call(operands.fill, arguments)
        if operands.repair:
            call(operands.repair, arguments)


@register_jitable
def fill(source: Source, tile: TilePlace, scratch: int) -> None:
    """Write the tile for each of the formula's outputs."""
    fill_geometries(source, tile, scratch)
    call(source.evaluate, (source.numbers, scratch, tile.height))


@register_jitable
def trim(source: Source, tile: TilePlace, scratch: int, real: Any) -> None:
    """Zero what a sum over one triangle must not count.

    That is the padding past the tile's width and, on the diagonal, what lies below it. The
    diagonal itself is halved, so that the whole matrix is this triangle plus its transpose.
    """
    if tile.row == tile.column or tile.width < TILE:
        for output in range(source.outputs):
            entries = pointer(scratch + output * source.tile_bytes, real)
            for i in range(tile.height):
                for j in range(tile.width, TILE):
                    entries[i * TILE + j] = 0
                if tile.row == tile.column:
                    for j in range(i):
                        entries[i * TILE + j] = 0
                    entries[i * TILE + i] *= real(0.5 * source.diagonal)
