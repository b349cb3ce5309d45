"""NumPy's array files."""

from __future__ import annotations

import sys
from tokenize import TokenError
from typing import Any

import numpy as np

from rkhs_fast.tables.arrays import column_of
from rkhs_fast.tables.messages import InputError
from rkhs_fast.tables.table import Table, position_names


def read_npy(path: str, file: Any) -> Table:
    """Read a vector, a matrix whose rows are points, or a vector of records."""
    if not file.peek(8).startswith(np.lib.format.MAGIC_PREFIX):
        raise InputError(f"{path} is not an NPY file: leave out --format")
    try:
        array = np.load(file, allow_pickle=False)
    except (ValueError, SyntaxError, TokenError) as error:  # the header is a Python literal
        raise InputError(f"cannot read {path} as NPY: {error}") from None
    fields = array.dtype.names
    if fields:
        names, vectors = list(fields), [array[name] for name in fields]
    else:
        vectors = list(array.T) if array.ndim == 2 else [array]
        names = position_names(len(vectors))
    if any(vector.ndim != 1 for vector in vectors):
        raise InputError(f"{path} has shape {array.shape}, but a table has 1 or 2 dimensions")
    if any(vector.dtype.kind not in ("biufUMm" if fields else "biuf") for vector in vectors):
        raise InputError(f"{path} holds {array.dtype}, not real numbers")
    texts = (
        vector.astype(vector.dtype.newbyteorder("="))
        for vector in vectors
        if vector.dtype.kind == "U"
    )
    if any((text.view(np.uint32) > sys.maxunicode).any() for text in texts):
        raise InputError(f"cannot read {path} as NPY: its text is damaged")
    return Table.numbered(path, list(map(column_of, names, vectors)), named=bool(fields))
