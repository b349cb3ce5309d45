"""A variable that may be class labels, where `samples` takes numbers alone."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Data
from rkhs_fast.runtime.containers import column_names, on_host


def label_codes(data: Data, argument: str) -> NDArray[np.intp] | None:
    """Number the classes, if `data` is one column of text or of pandas categories."""
    data = on_host(data, argument)
    if (names := column_names(data)) is not None:
        return label_codes(data[names[0]], argument) if len(names) == 1 else None
    is_categorical = getattr(getattr(data, "dtype", None), "name", "") == "category"
    if not is_categorical and getattr(getattr(data, "dtype", None), "kind", "O") not in "OSTU":
        return None
    if not hasattr(data, "__len__") or hasattr(data, "toarray") or _is_wide(data):
        return None
    cells = np.asarray(data, dtype=object).ravel().tolist()
    is_label = [isinstance(cell, str | bytes) for cell in cells]
    if is_categorical:
        is_label = [cell is not None and cell == cell for cell in cells]
    elif 2 * sum(is_label) <= len(cells):
        return None  # numbers, whose own check will name a stray word
    if not all(is_label):
        row = is_label.index(False)
        raise ValueError(f"{argument} holds class labels, but has {cells[row]!r} at row {row}")
    numbers: dict[Any, int] = {}
    codes = np.array([numbers.setdefault(cell, len(numbers)) for cell in cells], np.intp)
    if len(numbers) == len(cells) > 1:
        raise ValueError(
            f"{argument} holds class labels, but no two rows share one: "
            "if they are numbers written as text, convert them"
        )
    return codes


def _is_wide(data: Data) -> bool:
    if isinstance(data, list | tuple):
        return bool(data) and np.size(data[0]) > 1
    return np.ndim(data) not in (1, 2) or np.shape(data)[1:] > (1,)
