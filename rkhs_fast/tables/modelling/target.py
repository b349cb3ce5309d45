"""The column to predict: classes or a quantity, and how well predictions agree with it."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.data.samples import checked_weights
from rkhs_fast.tables.cells import number_text, seconds_in
from rkhs_fast.tables.features.categories import MISSING, places_among
from rkhs_fast.tables.features.faults import refuse_unread_numbers
from rkhs_fast.tables.features.kinds import kind_of
from rkhs_fast.tables.features.schema import Feature
from rkhs_fast.tables.messages import InputError, counted, shortened
from rkhs_fast.tables.table import Column, Mask, Table

_INTEGER = re.compile(r"[-+]?(0|[1-9]\d{0,14})(\.0)?")
_MOST_WHOLE_CLASSES, _MOST_TEXT_CLASSES, _MOST_CLASSES_ON_REQUEST = 20, 100, 1000

Score = dict[str, float | None]


class Target(NamedTuple):
    """A regression model sees (value − centre) / divisor."""

    name: str
    centre: float = 0.0
    divisor: float = 1.0


def choose_model(column: Column, asked: str | None, categorical: bool) -> tuple[str, str]:
    """The model that suits this target, and why."""
    if asked:
        return asked, "as asked"
    if categorical:
        return "svc", "the target is categorical"
    if (kind := kind_of([column])) == "categories":
        count = len(set(Feature.of_categories("", [column])[0].categories) - {MISSING})
        if not _are_few(count, int((~column.missing).sum()), _MOST_TEXT_CLASSES):
            raise InputError(
                f"the target {column.name!r} holds {count:,} different labels. If they are "
                "classes, pass --model svc; if they are quantities, pass --model ridge"
            )
        return "svc", "the target is text"
    if kind != "numbers":
        return "ridge", "the target is a time"
    numbers = column.filled_numbers
    count = len(np.unique(numbers))
    if not column.is_whole:
        return "ridge", "the target has fractions"
    if count and _are_few(count, len(numbers), _MOST_WHOLE_CLASSES):
        return "svc", f"the target has only {counted(count, 'whole value')}"
    return "ridge", f"the target has {count:,} different numbers"


def rows_with_target(table: Table, column: Column, *, numeric: bool, drop: bool) -> Mask:
    """The rows that have a target. Any other row is an error, unless `drop`."""
    alone = replace(table, columns=[column])
    if numeric:
        feature = Feature(column.name, time="duration")
        refuse_unread_numbers(feature, [alone], signs=True)
        if (gaps := feature.gaps(alone)).all():
            at = int(column.missing.argmin())
            raise InputError(
                f"{table.place(at, column)}: {shortened(column.text(at))!r} is not a finite "
                "number. Remove any units from the target, or pass --model svc if it holds classes"
            )
    else:
        labels = Feature.of_categories(column.name, [column])[0].categories
        gaps = np.array([label == MISSING for label in labels])[places_among(labels, column)]
    if gaps.any() and not drop:
        at = int(gaps.argmax())
        problem = "missing" if column.missing[at] else f"{shortened(column.text(at))!r}, no number"
        raise InputError(
            f"{table.place(at, column)}: the target is {problem}. "
            "Pass --drop-missing to drop such rows"
        )
    return ~gaps


def quantities(column: Column) -> NDArray[np.float64]:
    """A regression's target, with durations in seconds. NaN where there is none."""
    return column.with_words_read(seconds_in).numbers


def class_labels(column: Column, *, exact: bool) -> tuple[NDArray[Any], list[tuple[str, ...]]]:
    """Each row's class, and the spellings that were taken as one.

    Classes are integers if that respells none of them, and otherwise text.
    """
    feature, merged = Feature.of_categories(column.name, [column], exact=exact)
    labels = feature.categories
    if not 2 <= len(labels) <= _MOST_CLASSES_ON_REQUEST:
        raise InputError(
            f"the target {column.name!r} has {counted(len(labels), 'value')} in the usable rows, "
            f"but svc needs from 2 to {_MOST_CLASSES_ON_REQUEST} classes"
        )
    integers = [int(float(label)) for label in labels if _INTEGER.fullmatch(label)]
    classes = np.array(integers if len(set(integers)) == len(labels) else labels)
    return classes[places_among(labels, column)], merged


def label_text(value: object) -> str:
    return number_text(value) if isinstance(value, float) else str(value)


def score(
    model: Any, column: Column, predictions: NDArray[Any], sample_weight: Any = None
) -> Score | None:
    """Agreement in the rows that have a target, if any do. An unknown class counts as an error."""
    weights = checked_weights(sample_weight, len(predictions), "sample_weight")
    if hasattr(model, "classes_"):
        truth = places_among(list(map(label_text, model.classes_.tolist())), column)
        if not (known := (truth >= 0) | ~column.missing).any():
            return None
        is_right = (truth >= 0) & (model.classes_[truth] == predictions)
        accuracy = float(np.average(is_right[known], weights=weights[known]))
        return {"rows": int(known.sum()), "accuracy": accuracy}
    values = quantities(column)
    if not (known := ~np.isnan(values)).any():
        return None
    values, weights = values[known], weights[known] / weights[known].sum()
    # hypot keeps the squares in range.
    error, variation = (
        float(np.hypot.reduce((values - guess) * np.sqrt(weights), initial=0.0))
        for guess in (predictions[known], (values * weights).sum())
    )
    ratio = error / variation if np.ptp(values) and variation else np.inf
    r2 = 1 - ratio * ratio
    return {"rows": len(values), "rmse": error, "r2": r2 if np.isfinite(r2) else None}


def score_text(found: Score) -> str:
    names = {"accuracy": "accuracy", "rmse": "RMSE", "r2": "R²"}
    parts = (f"{names[key]} {found[key]:.4g}" for key in names if found.get(key) is not None)
    return f"{', '.join(parts)} on {counted(int(found['rows'] or 0), 'row')}"


def _are_few(count: int, rows: int, most: int) -> bool:
    return count <= min(most, max(rows / 2, 3))
