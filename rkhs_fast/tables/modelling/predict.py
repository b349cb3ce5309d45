"""The predict job: a saved model applied to the rows of a file."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.models.storage import load
from rkhs_fast.tables.messages import InputError, file_errors
from rkhs_fast.tables.modelling.alignment import align, read_for
from rkhs_fast.tables.modelling.encoding import Encoding, encoding_of
from rkhs_fast.tables.modelling.target import Score, score
from rkhs_fast.tables.table import Indices, ReadOptions, Table


@dataclass(frozen=True)
class Predicted:
    """`rows` are numbers in the file. There is a `score` if the file has the target."""

    rows: Indices
    values: NDArray[Any]
    skipped: int
    score: Score | None


def run_predict(model_path: str, path: str, how: ReadOptions, drop_missing: bool) -> Predicted:
    with file_errors("read", model_path):
        model = load(model_path)
    encoding = encoding_of(model, model_path)
    vars(model).pop("feature_names_in_", None)  # matched here, so the model gets a bare matrix
    table = read_for(encoding, path, how)
    rows = align(encoding, table, drop_missing)
    rows = encoding.schema.complete_rows(rows, drop_missing, can_ignore=False)
    if not len(rows):
        raise InputError(f"{path} has no row that the model can use")
    values, found = predictions_of(model, encoding, rows), None
    if len(rows.columns) > len(encoding.schema.features):
        found = score(rows.columns[-1], values, classes=hasattr(model, "classes_"))
    return Predicted(rows.rows, values, len(table) - len(rows), found)


def predictions_of(model: Any, encoding: Encoding, table: Table) -> NDArray[Any]:
    """Classes, or numbers in the target's own units."""
    values: NDArray[Any] = model.predict(encoding.encode(table))
    if hasattr(model, "classes_"):
        return values
    if encoding.target is not None:
        values = values * encoding.target.divisor + encoding.target.centre
    if (faulty := ~np.isfinite(values).reshape(len(table), -1).all(axis=1)).any():
        raise InputError(
            f"{table.source}, row {table.rows[faulty.argmax()]}: the prediction overflows"
        )
    return values
