"""svmlight files: lines of `label index:value index:value ...`."""

from __future__ import annotations

import io
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rkhs_fast.tables.messages import InputError
from rkhs_fast.tables.table import Column, Table

_LINE = re.compile(r"(?!.*\d-\d)[-+.,\deE]+(\s+qid:\d+)?(\s+\d+:[-+.\w]+)+")
_MOST_CELLS = 1 << 30


def is_svmlight(head: Sequence[str]) -> bool:
    # A line with a label alone is a row of zeros, and says nothing about the format.
    telling = [line for line in map(_content, head[:100]) if len(line.split(maxsplit=1)) > 1]
    return 2 * sum(_LINE.fullmatch(line) is not None for line in telling) >= max(len(telling), 1)


def read_svmlight(path: str, lines: Sequence[str]) -> Table:
    """Read the label, and a column for each index from 1 (or 0, if it occurs) to the highest."""
    rows = [row for row, line in enumerate(lines, start=1) if _content(line)]
    try:
        matrix, labels = _parse(lines)
    except (ValueError, OverflowError):
        raise _first_fault(path, lines) from None
    if len(rows) * matrix.shape[1] > _MOST_CELLS:
        raise InputError(
            f"{path} has {len(rows):,} rows and indices up to {matrix.shape[1] - 1:,}, "
            "which is too large to hold as a dense table"
        )
    values = matrix.toarray(order="F")
    indices = range(0 if 0 in matrix.indices else 1, matrix.shape[1])
    columns = [Column.of_array(str(index), values[:, index]) for index in indices]
    label = Column.of_array("label", labels)
    return Table(path, [label, *columns], np.array(rows), named=False, sparse=True)


def with_indices(table: Table, names: Sequence[str]) -> Table:
    """Give an svmlight table a column for each of these indices, in this order."""
    zeros = np.broadcast_to(0.0, len(table))
    columns = [(table.called(name) or [Column(name, zeros)])[0] for name in names]
    return replace(table, columns=[table.columns[0], *columns])


def _content(line: str) -> str:
    return line.partition("#")[0].strip()


def _parse(lines: Sequence[str]) -> Any:
    from sklearn.datasets import load_svmlight_file

    # Indices stay as written. Guessing their base file by file would shift the columns.
    return load_svmlight_file(io.BytesIO("".join(lines).encode()), zero_based=True)


def _first_fault(path: str, lines: Sequence[str]) -> InputError:
    for row, line in enumerate(lines, start=1):
        try:
            _parse([line])
        except (ValueError, OverflowError) as error:
            return InputError(f"{path}, row {row} is not 'label index:value ...': {error}")
    return InputError(f"cannot read {path} as svmlight")
