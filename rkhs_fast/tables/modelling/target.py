"""The column to predict: classes or a quantity, and how well predictions agree with it."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.tables.cells import number_text
from rkhs_fast.tables.features.kinds import holds_numbers
from rkhs_fast.tables.features.schema import Feature, Schema, category_key, spellings
from rkhs_fast.tables.messages import InputError, counted, listing
from rkhs_fast.tables.table import Column, Table

_MOST_WHOLE_CLASSES, _MOST_TEXT_CLASSES, _MOST_CLASSES_ON_REQUEST = 20, 100, 1000

Score = dict[str, float | None]


class Target(NamedTuple):
    """A regression model sees (value − centre) / divisor."""

    name: str
    centre: float = 0.0
    divisor: float = 1.0


def choose_model(column: Column) -> tuple[str, str]:
    """The model that suits this target, and why."""
    if not holds_numbers(column):
        count = len(spellings([column.take(~column.missing)]))
        if not _are_few(count, int((~column.missing).sum()), _MOST_TEXT_CLASSES):
            raise InputError(
                f"the target {column.name!r} is text with {count:,} different values. "
                "If they are classes, pass --model svc; if numbers, remove their units"
            )
        return "svc", "the target is text"
    numbers = column.numbers[~np.isnan(column.numbers)]
    count = len(np.unique(numbers))
    if not _are_whole(numbers):
        return "ridge", "the target has fractions"
    if _are_few(count, len(numbers), _MOST_WHOLE_CLASSES):
        return "svc", f"the target has only {counted(count, 'whole value')}"
    return "ridge", f"the target has {count:,} different numbers"


def rows_with_target(table: Table, column: Column, *, numeric: bool, drop: bool) -> Table:
    """The target alone, in the rows that have one. Any other row is an error, unless `drop`."""
    alone = replace(table, columns=[column])
    if numeric:
        return Schema((Feature(column.name),)).complete_rows(alone, drop, can_ignore=False)
    if column.missing.any() and not drop:
        raise InputError(
            f"{table.place(int(column.missing.argmax()), column)}: the target is missing. "
            "Pass --drop-missing to drop such rows"
        )
    return alone.take(~column.missing)


def class_labels(column: Column) -> NDArray[Any]:
    """Each row's class: an integer if all are, and otherwise its commonest spelling."""
    labels = spellings([column])
    if not 2 <= len(labels) <= _MOST_CLASSES_ON_REQUEST:
        raise InputError(
            f"the target {column.name!r} has {counted(len(labels), 'value')} in the usable rows, "
            f"but svc needs from 2 to {_MOST_CLASSES_ON_REQUEST} classes"
        )
    if _are_whole(column.numbers):
        return column.numbers.astype(np.int64)
    texts, codes = column.distinct_texts()
    chosen = [labels[category_key(text)] for text in texts]
    if merged := sorted({text.strip() for text in texts} - set(chosen)):
        warnings.warn(
            f"{listing(merged)} in the target joined classes spelled almost alike", stacklevel=2
        )
    return np.array(chosen)[codes]


def label_text(value: object) -> str:
    return number_text(value) if isinstance(value, float) else str(value)


def score(column: Column, predictions: NDArray[Any], *, classes: bool) -> Score | None:
    """Agreement in the rows that have a target, if any do. An unknown class counts as an error."""
    known = ~column.missing if classes else ~np.isnan(column.numbers)
    if not (rows := int(known.sum())):
        return None
    if classes:
        texts, codes = column.distinct_texts()
        labels, chosen = np.unique(predictions, return_inverse=True)
        places = {category_key(label_text(label)): at for at, label in enumerate(labels.tolist())}
        truth = np.array([places.get(category_key(text), -1) for text in texts])[codes]
        return {"rows": rows, "accuracy": float(np.mean((truth == chosen)[known]))}
    values = column.numbers[known]
    # hypot keeps the squares in range.
    error = float(np.hypot.reduce(predictions[known] - values, initial=0.0))
    variation = float(np.hypot.reduce(values - values.mean(), initial=0.0))
    ratio = error / variation if np.ptp(values) else np.inf
    r2 = 1 - ratio * ratio
    return {"rows": rows, "rmse": error / rows**0.5, "r2": r2 if np.isfinite(r2) else None}


def score_text(found: Score) -> str:
    names = {"accuracy": "accuracy", "rmse": "RMSE", "r2": "R²"}
    parts = (f"{names[key]} {found[key]:.4g}" for key in names if found.get(key) is not None)
    return f"{', '.join(parts)} on {counted(int(found['rows'] or 0), 'row')}"


def _are_whole(numbers: NDArray[Any]) -> bool:
    return bool(np.all((numbers == numbers.round()) & (np.abs(numbers) <= 2**53)))


def _are_few(count: int, rows: int, most: int) -> bool:
    return count <= min(most, max(rows / 2, 3))
