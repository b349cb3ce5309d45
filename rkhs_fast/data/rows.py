"""Samples too large to copy, read a panel of rows at a time."""

from __future__ import annotations

import zlib
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.runtime.memory import (
    FIXED_BYTES,
    PANEL_VALUES,
    memory_limit,
    panels,
    require_memory,
)

_FEWEST_IN_A_WINDOW = 96
_COPIES_AT_ONCE = 4  # a call on rows in memory converts, pools and packs them


@dataclass(frozen=True, eq=False)
class Rows:
    """Matrices of any real dtype, one below another, that act as one of float64.

    Row i is row `order[i]` of the stack. Indexing, by rows and then a slice of columns, copies.
    """

    parts: tuple[NDArray[Any], ...]
    order: NDArray[np.intp] | None = None

    def __len__(self) -> int:
        return sum(map(len, self.parts)) if self.order is None else len(self.order)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.parts[0].shape[1]

    def __getitem__(self, key: Any) -> NDArray[np.float64]:
        if isinstance(key, tuple):
            return replace(self, parts=tuple(part[:, key[1]] for part in self.parts))[key[0]]
        if self.order is not None:
            key = self.order[key]
        elif isinstance(key, slice) and key.step is None:
            (first, stop, _), offsets = (
                key.indices(len(self)),
                accumulate(map(len, self.parts), initial=0),
            )
            cut = [
                part[max(first - at, 0) : max(stop - at, 0)]
                for part, at in zip(self.parts, offsets, strict=False)
            ]
            return np.concatenate(cut, out=np.empty((sum(map(len, cut)), self.shape[1])))
        elif isinstance(key, slice):
            key = np.arange(*key.indices(len(self)))
        points = np.empty((len(key), self.shape[1]))
        for panel in panels(*points.shape):
            start, wanted = 0, key[panel]
            for part in self.parts:
                (inside,) = np.nonzero((wanted >= start) & (wanted < start + len(part)))
                points[panel][inside] = part[wanted[inside] - start]
                start += len(part)
        return points


@dataclass(frozen=True, eq=False)
class SideBySide:
    """Samples with equally many rows, that act as one with all their columns."""

    parts: tuple[Pool, ...]

    def __len__(self) -> int:
        return len(self.parts[0])

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), sum(part.shape[1] for part in self.parts)

    def __getitem__(self, rows: Any) -> NDArray[np.float64]:
        return np.hstack([part[rows] for part in self.parts])


type Pool = NDArray[np.float64] | Rows | SideBySide
"""Checked points, in memory or not. Code that takes them uses `len`, `shape` and indexing."""


def fits_in_memory(values: int) -> bool:
    """Whether a call may copy this many coordinates whole."""
    return values <= PANEL_VALUES or 8 * _COPIES_AT_ONCE * values <= memory_limit()


def require_room_for_a_window(count: int, n_features: int, copies: int = _COPIES_AT_ONCE) -> None:
    """The rows that are read at one time can be too large by themselves, if they are wide."""
    if (needed := 8 * copies * count * n_features) > FIXED_BYTES:
        require_memory(
            needed, f"reading {count} rows of {n_features:,} columns", "use fewer columns"
        )


def stacked(*parts: NDArray[Any], order: NDArray[np.intp] | None = None) -> Pool:
    """The parts one below another, and then in `order`: copied if they fit, and else left."""
    if not fits_in_memory(sum(part.size for part in parts)):
        require_room_for_a_window(min(sum(map(len, parts)), _FEWEST_IN_A_WINDOW), parts[0].shape[1])
        return Rows(parts, order)
    whole = np.concatenate(parts, dtype=np.float64) if len(parts) > 1 else parts[0]
    whole = np.ascontiguousarray(whole, np.float64)
    whole = whole if whole.flags.aligned else whole.copy()
    return whole if order is None else whole.take(order, axis=0)


def reordered(points: Pool, order: NDArray[np.intp]) -> Pool:
    if isinstance(points, Rows):
        return Rows(points.parts, order if points.order is None else points.order[order])
    return points[order]


def side_by_side(*parts: Pool) -> Pool:
    joined = SideBySide(parts)
    return joined[:] if fits_in_memory(len(joined) * joined.shape[1]) else joined


class Borrowed:
    """The user's own arrays, which a result keeps in place of copies that would not fit."""

    def __init__(self, *samples: Pool | None) -> None:
        self._parts = [part for each in samples if isinstance(each, Rows) for part in each.parts]
        self._checksum = self._checksum_now()

    def require_unchanged(self) -> None:
        if self._checksum_now() != self._checksum:
            raise ValueError(
                "the samples were too large for `memory` to copy, and have since been changed: "
                "make the call again"
            )

    def _checksum_now(self) -> int:
        checksum = 0
        for part in self._parts:
            for rows in panels(*part.shape):
                checksum = zlib.crc32(np.ascontiguousarray(part[rows]).data, checksum)
        return checksum
