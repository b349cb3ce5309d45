"""The fit job: from a table to a model that carries its encoding."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.distances.bandwidth import MedianHeuristic
from rkhs_fast.kernels import Kernel, Stationary
from rkhs_fast.models.ridge import KernelRidge
from rkhs_fast.models.svm import SVC, SVR
from rkhs_fast.tables.features.kinds import kind_of
from rkhs_fast.tables.features.matching import shown_names
from rkhs_fast.tables.features.schema import Schema
from rkhs_fast.tables.messages import InputError, counted, file_errors
from rkhs_fast.tables.modelling.encoding import Encoding
from rkhs_fast.tables.modelling.predict import predictions_of
from rkhs_fast.tables.modelling.target import (
    Score,
    Target,
    choose_model,
    class_labels,
    quantities,
    rows_with_target,
    score,
)
from rkhs_fast.tables.samples import Samples, Selection, prepare_samples
from rkhs_fast.tables.table import Column, Table
from rkhs_fast.tables.testing import Scaling, fit_kernel

_LARGEST_USUAL_VARIANCE = 4  # of a column that is divided by its spread
_MODELS: dict[str, tuple[Any, tuple[str, ...]]] = {
    "svc": (SVC, ("C",)),
    "svr": (SVR, ("C", "epsilon")),
    "ridge": (KernelRidge, ("alpha", "rank")),
}


@dataclass(frozen=True)
class FitOptions:
    """`parameters` are named as in the estimators, and are None where the user gave none.

    No `kernel` means a Gaussian at scikit-learn's `gamma="scale"`.
    """

    target: str | None
    model: str | None
    kernel: Kernel | None
    parameters: dict[str, float | None]


@dataclass(frozen=True)
class Fitted:
    """Everything that a summary shows."""

    model: Any
    name: str
    reason: str
    target: str
    samples: Samples
    scaling: Scaling
    score: Score | None
    output: str


def run_fit(table: Table, selection: Selection, options: FitOptions, output: str) -> Fitted:
    """Fit a model to the table, and save it."""
    kernel, column = options.kernel, _target_column(table, options.target)
    categorical = any(column in table.called(name) for name in selection.categorical)
    name, reason = choose_model(column, options.model, categorical)
    parameters = _parameters(name, reason, options)
    has_numbers = not (options.model or categorical) and kind_of([column]) == "numbers"
    samples, column = _training_rows(table, column, selection, name != "svc" or has_numbers)
    (rows,) = samples.tables
    schema = Schema(tuple(feature.with_fills([rows]) for feature in samples.schema.features))
    x, target = schema.encode([rows]), Target(column.name)
    centres, divisors = _scales(x)
    # Dividing the indicator of a rare category by its spread would make its rows outliers.
    divisors[schema.indicators] = 1
    scaling: Scaling = "spread"
    if isinstance(kernel, Stationary) and kernel.bandwidth != "median":
        kernel, scaling = fit_kernel(kernel, schema, x)
        divisors[:] = 1
    del x
    if name == "svc":
        y, merged = class_labels(column, exact=categorical)
        if merged:
            samples = replace(samples, merged=samples.merged | {column.name: merged})
    else:
        y = quantities(column)
        target = Target(column.name, *(each.item() for each in _scales(y[:, None])))
        y = (y - target.centre) / target.divisor
    if "epsilon" in parameters:
        parameters["epsilon"] /= target.divisor
    layout = "svmlight" if table.sparse else "names" if table.named else "positions"
    encoding = Encoding(shown_names(table), layout, schema, centres, divisors, target)
    x = encoding.encode(rows)
    model = _MODELS[name][0](**_kernel_parameters(kernel, x), **parameters).fit(x, y)
    del x
    found = score(model, column, predictions_of(model, encoding, rows))
    model.table_ = encoding.stored()
    with file_errors("write", output):
        model.save(output)
    return Fitted(model, name, reason, column.name, samples, scaling, found, output)


def _target_column(table: Table, name: str | None) -> Column:
    if name is None and not table.sparse:
        raise InputError(f"name the column of {table.source} to predict with --target COLUMN")
    column = table.find("label" if name is None else name)
    if column.parts or column.kind == "nested":
        raise InputError(f"the target {column.name!r} of {table.source} must hold single values")
    if column.is_empty:
        raise InputError(f"the target {column.name!r} of {table.source} is empty")
    return column


def _parameters(name: str, reason: str, options: FitOptions) -> dict[str, float]:
    given = {key: value for key, value in options.parameters.items() if value is not None}
    for key in given:
        if key not in _MODELS[name][1]:
            takers = " or ".join(model for model, (_, keys) in _MODELS.items() if key in keys)
            raise InputError(
                f"{'-C' if key == 'C' else '--' + key} is for --model {takers}, "
                f"but the model is {name} ({reason})"
            )
    return given


def _kernel_parameters(kernel: Kernel | None, x: Array) -> dict[str, Any]:
    if kernel is not None:
        return {"kernel": kernel}
    # "scale" follows the variance, and one missing-value code could so blur every column.
    has_far_values = x.var(axis=0).mean() > _LARGEST_USUAL_VARIANCE
    gamma = 1 / MedianHeuristic(x).clipped(x).var(axis=0).sum() if has_far_values else "scale"
    return {"kernel": "rbf", "gamma": gamma}


def _training_rows(
    table: Table, target: Column, selection: Selection, numeric: bool
) -> tuple[Samples, Column]:
    """The features and the target, in the rows that have both."""
    if len(table.columns) == 1:
        raise InputError(f"{table.source} has no column left to predict {target.name!r} from")
    known = rows_with_target(table, target, numeric=numeric, drop=selection.drop_missing)
    samples = prepare_samples([table], selection, target=target)
    if not known.all():
        samples = samples.take([known])
    if selection.drop_missing:
        samples = samples.complete()
    (rows,) = samples.tables
    if len(rows) < 2:
        raise InputError(
            f"{table.source} has {counted(len(rows), 'usable row')}; a model needs 2 or more"
        )
    return samples, target.take(np.isin(table.rows, rows.rows))


def _scales(x: Array) -> tuple[Array, Array]:
    """Means and spreads. Only about the means does a linear ridge model need no intercept."""
    pooled = MedianHeuristic(x)
    return pooled.centre + (x - pooled.centre).mean(axis=0), pooled.spreads
