"""A model from the fit job, as Python sees it."""

from __future__ import annotations

import os
import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array
from rkhs_fast.models import storage
from rkhs_fast.tables.features.categories import MISSING
from rkhs_fast.tables.messages import InputError
from rkhs_fast.tables.modelling.alignment import align, read_for
from rkhs_fast.tables.modelling.encoding import describes_a_table, encoding_of
from rkhs_fast.tables.modelling.predict import gaps_in, predictions_of
from rkhs_fast.tables.modelling.target import class_labels, quantities, score
from rkhs_fast.tables.table import Column, ReadOptions, Table


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` or `rkhs-fast fit` wrote, in this release or an earlier one.
    No code in it is run.

    A model from `fit` comes back as a `TableModel`, which takes raw rows. Any other is the
    estimator that was saved.

    Args:
        path: The model file.

    >>> import tempfile, rkhs_fast as rk
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     rk.KernelRidge(2).fit([[0], [1]], [0, 1]).save(f"{folder}/model.npz")
    ...     load(f"{folder}/model.npz")
    KernelRidge(alpha=2)
    """
    model = storage.load(path)
    return TableModel(model, os.fspath(path)) if describes_a_table(model) else model


class TableModel:
    """An estimator, and the encoding of the table that it was fitted to.

    Its methods take a frame, a dict of columns, an array or a path, with or without the target.

    Attributes:
        estimator: The model of the encoded rows. Its attributes, such as `classes_`, and its other
            methods are available here too.
    """

    def __init__(self, estimator: Any, source: str = "the model") -> None:
        encoding_of(estimator, source)  # refuses a damaged description now
        self.estimator = estimator

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's class, or its value in the target's own units. Booleans stay so."""
        values = predictions_of(self.estimator, self._encoding, self._rows(X))
        classes = [str(each).lower() for each in getattr(self.estimator, "classes_", ())]
        return (
            np.strings.lower(values) == "true" if sorted(classes) == ["false", "true"] else values
        )

    def encode(self, X: Any) -> Array:
        """Return the rows as `estimator` takes them."""
        return self._encoding.encode(self._rows(X))  # type: ignore[no-any-return]

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the accuracy or R², against `y` or else the target column of `X`."""
        rows = self._rows(X)
        truth = self._truth(rows, y)
        predictions = predictions_of(self.estimator, self._encoding, rows)
        found = score(self.estimator, truth, predictions, sample_weight) or {}
        value = found.get("accuracy", found.get("r2"))
        return float("nan") if value is None else value

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the estimator again, to raw rows. The encoding stays as it is."""
        encoding, rows = self._encoding, self._rows(X)
        truth = self._truth(rows, y)
        if hasattr(self.estimator, "classes_"):
            values = class_labels(truth, exact=False)[0]
            gaps = values.astype(str) == MISSING
        else:
            values = (quantities(truth) - encoding.target.centre) / encoding.target.divisor
            gaps = np.isnan(values)
        if gaps.any():
            raise InputError(f"row {rows.rows[gaps.argmax()]} of {rows.source} has no target")
        description = self.estimator.table_
        self.estimator.fit(encoding.encode(rows), values, sample_weight=sample_weight)
        self.estimator.table_ = description
        return self

    def set_params(self, **parameters: Any) -> Self:
        self.estimator.set_params(**parameters)
        return self

    def __getattr__(self, name: str) -> Any:
        if name == "estimator" or (name.startswith("__") and not name.startswith("__sklearn")):
            raise AttributeError(name)  # unpickling asks before there is an estimator
        found = getattr(self.estimator, name)
        if name == "decision_function":
            return lambda X: found(self.encode(X))
        return found

    def __repr__(self) -> str:
        return f"TableModel({self.estimator!r}, target={self._encoding.target.name!r})"

    @property
    def _encoding(self) -> Any:
        return encoding_of(self.estimator, "the model")

    def _rows(self, source: Any) -> Table:
        encoding = self._encoding
        if isinstance(source, str | os.PathLike):
            table = read_for(encoding, os.fspath(source), ReadOptions())
        else:
            table = _table(source, "X")
        if not len(table):
            raise InputError("X has no rows")
        rows = align(encoding, table, drop=False)
        if notice := gaps_in(encoding.schema, rows).notice:
            warnings.warn(notice, stacklevel=3)
        return rows

    def _truth(self, rows: Table, y: Any) -> Column:
        if y is None and len(rows.columns) == len(self._encoding.schema.features):
            raise InputError(f"X has no column {self._encoding.target.name!r}, so y is needed")
        truth = rows.columns[-1] if y is None else _table(y, "y").columns[0]
        if len(truth.numbers) != len(rows):
            raise InputError(f"X has {len(rows):,} rows, but y has {len(truth.numbers):,}")
        return truth


def _table(source: Any, name: str) -> Table:
    from rkhs_fast.tables.sources import as_tables  # imports narwhals

    return as_tables([source], [name])[0]
