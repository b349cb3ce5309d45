"""The predict job: a saved model applied to the rows of a file."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Indices
from rkhs_fast.models.storage import load
from rkhs_fast.tables.features.categories import MISSING
from rkhs_fast.tables.features.schema import Schema
from rkhs_fast.tables.messages import InputError, counted, file_errors, listing
from rkhs_fast.tables.modelling.alignment import align, read_for
from rkhs_fast.tables.modelling.encoding import Encoding, encoding_of
from rkhs_fast.tables.modelling.target import Score, score
from rkhs_fast.tables.table import ReadOptions, Table


class Gaps(NamedTuple):
    """By column, how many cells were missing, and how many held a category new to the model."""

    missing: dict[str, int]
    unseen: dict[str, int]

    @property
    def notice(self) -> str:
        parts = [
            f"{counted(sum(counts.values()), f'{what} cell')} in {listing(list(counts))}"
            for what, counts in self._asdict().items()
            if counts
        ]
        return f"Predicted in spite of {' and '.join(parts)}" if parts else ""


@dataclass(frozen=True)
class Predicted:
    """`rows` are numbers in the file. There is a `score` if the file has the target."""

    rows: Indices
    values: NDArray[Any]
    skipped: int
    gaps: Gaps
    score: Score | None


def run_predict(model_path: str, path: str, how: ReadOptions, drop_missing: bool) -> Predicted:
    with file_errors("read", model_path):
        model = load(model_path)
    encoding = encoding_of(model, model_path)
    vars(model).pop("feature_names_in_", None)  # matched here, so the model gets a bare matrix
    table, features = read_for(encoding, path, how), encoding.schema.features
    rows = align(encoding, table, drop_missing)
    if drop_missing:
        rows = rows.take(~np.logical_or.reduce([feature.gaps(rows) for feature in features]))
    elif encoding.target is None:
        _refuse_gaps(encoding.schema, rows)
    if not len(rows):
        raise InputError(f"{path} has no row that the model can use")
    values, found = predictions_of(model, encoding, rows), None
    if len(rows.columns) > len(features):
        found = score(model, rows.columns[-1], values)
    gaps = gaps_in(encoding.schema, rows)
    return Predicted(rows.rows, values, len(table) - len(rows), gaps, found)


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


def gaps_in(schema: Schema, table: Table) -> Gaps:
    missing, unseen = {}, {}
    for feature in schema.features:
        is_missing = is_unknown = feature.gaps(table)
        if feature.categories:
            is_missing = is_unknown & table.find(feature.name).missing
            if MISSING in feature.categories:
                is_missing = feature.values(table) == feature.categories.index(MISSING)
        missing[feature.name] = int(is_missing.sum())
        unseen[feature.name] = int((is_unknown & ~is_missing).sum())
    return Gaps(*({name: n for name, n in counts.items() if n} for counts in (missing, unseen)))


def _refuse_gaps(schema: Schema, table: Table) -> None:
    """A model that was saved from Python does not know its columns' medians."""
    for feature in schema.features:
        if (gaps := feature.gaps(table)).any():
            raise InputError(
                f"{table.place(int(gaps.argmax()), table.find(feature.name))}: the model needs a "
                "number here. Pass --drop-missing to skip such rows"
            )
