"""How a matrix is cut into blocks, one for each task of a job."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

# Costs are rough counts of processor cycles.
_CHEAPEST_TASK = 1e5
_DEAREST_TASK = 3e7
_TASKS_WANTED = 512
_MOST_TILES_A_SIDE = 32
_HUGE_JOB, _MOST_GROWTH = 2e12, 4


class Plan(NamedTuple):
    """A matrix cut into blocks of `height` × `width` entries, numbered row by row.

    Of a symmetric matrix only the upper triangle counts, and it is numbered column by column.
    """

    rows: int
    columns: int
    symmetric: bool
    height: int
    width: int
    cost: float

    @classmethod
    def balanced(
        cls, rows: int, columns: int, symmetric: bool, tile: int, pair_cost: float
    ) -> Plan:
        """Choose blocks of whole tiles: enough to share out, yet each worth scheduling."""
        cost = pair_cost * rows * columns / (2 if symmetric else 1)
        # A huge job has tasks to spare, and larger blocks have fewer sums to send for their work.
        growth = min(max(int(math.sqrt(cost / _HUGE_JOB)), 1), _MOST_GROWTH)
        task_cost = min(max(cost / _TASKS_WANTED, _CHEAPEST_TASK), _DEAREST_TASK)
        tiles = round(math.sqrt(task_cost / pair_cost) / tile)
        side = growth * tile * min(max(tiles, 1), _MOST_TILES_A_SIDE)
        return cls(rows, columns, symmetric, side, side, cost)

    def in_strips(self, tile: int) -> Plan:
        """Blocks of about the same cost that span all columns, so that a task owns its rows."""
        tiles = max(self.height * self.width // (self.columns * tile), 1)
        return self._replace(height=tiles * tile, width=self.columns)

    @property
    def task_count(self) -> int:
        down, across = -(-self.rows // self.height), -(-self.columns // self.width)
        return down * (down + 1) // 2 if self.symmetric else down * across

    def windows(self, first: int, stop: int, points: int) -> Iterator[tuple[range, slice, slice]]:
        """Cut a range of tasks into runs that read about `points` points, or one block's.

        Yields each run with the rows and the columns that it reads.
        """
        across, most = -(-self.columns // self.width), max(points // self.height - 1, 1)
        while first < stop:
            count, down, wide = min(most, stop - first), 1, 1
            row, column = block_of(first, self.symmetric, across)
            if self.symmetric:
                count = down = min(count, column + 1 - row)
            elif column == 0 and count >= across:
                count, down, wide = count // across * across, count // across, across
            else:
                count = wide = min(count, across - column)
            rows = slice(row * self.height, (row + down) * self.height)
            columns = slice(column * self.width, (column + wide) * self.width)
            yield range(first, first + count), rows, columns
            first += count


def block_of(task: int, symmetric: bool, across: int) -> tuple[int, int]:
    """A task's row and column among the blocks. Devices compile this too."""
    if symmetric:
        column = int((math.sqrt(8 * task + 1) - 1) / 2)
        return task - column * (column + 1) // 2, column
    return task // across, task % across
