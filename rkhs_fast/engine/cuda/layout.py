"""Which thread holds which entries of a tile."""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

from rkhs_fast.engine.cuda.runtime import inlined

EDGE = 16
"""A block is EDGE × EDGE threads. It is a power of two."""
SIDES = (8, 6, 4, 2)
"""A thread holds a square of entries in registers, with the longest of these sides that fits."""
PADDING = 128
"""No tile is larger, so arrays with this many spare points can be read without a check."""


class Layout(NamedTuple):
    """`edge` × `edge` threads that each hold `side` × `side` entries.

    A thread's rows, like its columns, come in runs that one instruction reads from shared memory.
    Neighbouring threads read neighbouring runs, so no two meet in a bank.
    """

    edge: int
    side: int
    run: int

    @property
    def size(self) -> int:
        return self.edge * self.side

    @property
    def threads(self) -> int:
        return self.edge**2


class Tile(NamedTuple):
    """A tile, as one thread sees it.

    Attributes:
        row, column: Its first points. They are equal only on the diagonal of a symmetric matrix.
        height, width: How many of its rows and columns count.
        top, left: Its corner within the task.
        down, across: The place of its piece within the task.
        thread, y, x: The thread's number and its place within the block.
    """

    row: int
    column: int
    height: int
    width: int
    top: int
    left: int
    down: int
    across: int
    thread: int
    y: int
    x: int


@inlined
def natural(index: int) -> int:
    """The same index, which the compiler now knows to be small and not negative.

    Numba tests any other for wrapping around, and that keeps loads from being joined.
    """
    return index & 0x3FFFFFFF


@cache
def position_in(layout: Layout) -> Any:
    """Return position(y, i), the row of a thread's entry [i, j]. Its column is position(x, j)."""
    edge, _, run = layout

    @inlined
    def position(place: int, index: int) -> int:
        return (index // run * edge + place) * run + index % run

    return position
