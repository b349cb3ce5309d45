"""What all kernel estimators share: checking input, merging equal rows, predicting and saving."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from rkhs_fast.aliases import Array, Data
from rkhs_fast.data.rounding import reaches_inexact_integers
from rkhs_fast.data.samples import as_new_points, as_points, checked_weights
from rkhs_fast.distances.merging import distinct_rows
from rkhs_fast.kernels import Kernel
from rkhs_fast.models import storage
from rkhs_fast.runtime.blas import blas_threads
from rkhs_fast.runtime.config import Precision
from rkhs_fast.runtime.containers import column_names, on_host
from rkhs_fast.runtime.memory import require_memory, rows_at_a_time
from rkhs_fast.runtime.progress import Progress
from rkhs_fast.solvers.in_memory import StoredBlock
from rkhs_fast.solvers.matrices import ALL, Block, Indexer, OnPoints

_ASYMMETRY = 1e-6  # allows for a matrix computed in single precision

_VALUES_WORTH_HOLDING_BLAS = 1 << 12  # it starts no threads for fewer, and holding it takes 30 µs


class Groups(NamedTuple):
    """The rows that have weight, grouped where they are equal.

    Fitting the groups makes whole-number weights the same as repeated rows, and a model
    independent of the order of its rows. `rows` indexes the input and `labels` gives each of
    those its group; `first` is one input row from each group.
    """

    rows: NDArray[np.intp]
    labels: NDArray[np.intp]
    first: NDArray[np.intp]
    weights: Array

    @classmethod
    def of(cls, keys: Array | None, weights: Array) -> Groups:
        """Without `keys`, each row is its own group."""
        rows = np.flatnonzero(weights)
        if keys is None:
            return cls(rows, np.arange(len(rows)), rows, weights[rows])
        distinct, labels = distinct_rows(keys if len(rows) == len(keys) else keys[rows])
        first = np.empty(len(distinct), np.intp)
        first[labels] = rows
        return cls(rows, labels, first, np.asarray(np.bincount(labels, weights[rows]), np.float64))


class KernelModel(BaseEstimator):  # type: ignore[misc]
    """A fitted model is an expansion Σ cⱼ k(·, centreⱼ), with `kernel_` None if precomputed."""

    kernel: Any
    kernel_: Kernel | None
    _precision: ClassVar[Precision | None] = None
    """None follows the configuration."""
    _copies_of_x: ClassVar[float] = 4
    _bytes_a_row: ClassVar[float] = 200
    """With `_copies_of_x`, what a fit takes before its solver counts its own arrays."""
    _stored: ClassVar[tuple[str, ...]]
    """The fitted attributes in a model file. Their names are part of its format."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model for `rk.load`. An existing file is replaced whole, or kept."""
        check_is_fitted(self)
        storage.save(self, path)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, self._stored[-1])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.pairwise = True, self._is_precomputed
        return tags

    @property
    def _is_precomputed(self) -> bool:
        return isinstance(self.kernel, str) and self.kernel == "precomputed"

    @property
    def _linear_factor(self) -> float | None:
        return None if self.kernel_ is None else self.kernel_.linear_factor

    def _training_data(
        self, x: Data, y: Data, sample_weight: Data, **checks: Any
    ) -> tuple[Array, NDArray[Any], Array]:
        x, y = self._begin_fit(x, y, **checks)
        points = self._as_training_points(x)
        return points, y, checked_weights(sample_weight, len(points), "sample_weight")

    def _unlabelled_data(self, x: Data) -> Array:
        points = self._as_training_points(self._begin_fit(x))
        if self._is_precomputed:
            _require_symmetric(points)
        return points

    def _begin_fit(self, *data: Data, **checks: Any) -> Any:
        for name in (*self._stored, "table_"):
            self.__dict__.pop(name, None)  # a fit that fails must not leave half of two models
        if _are_plain(*data):
            self.__dict__.pop("feature_names_in_", None)
            self.n_features_in_ = data[0].shape[1]
            return data if len(data) > 1 else data[0]
        data = tuple(map(on_host, data, "Xy"))
        _refuse_masked(*data)
        checked = validate_data(self, *data, accept_sparse="csr", ensure_all_finite=False, **checks)
        _require_digits(data[0], checked[0] if len(data) > 1 else checked)
        return checked

    def _as_training_points(self, x: Any) -> Array:
        rows, columns = x.shape
        needed = rows * (
            self._bytes_a_row + 8 * columns * self._copies_of_x * (not self._is_precomputed)
        )
        require_memory(needed, f"fitting {rows:,} rows of {columns:,} columns", "use fewer")
        points = _as_dense(x)
        if self._is_precomputed and points.shape[0] != points.shape[1]:
            raise ValueError(f"a precomputed kernel must be square, but X has shape {points.shape}")
        return points

    def _shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape that each array of a fitted model must have, given the others."""
        raise NotImplementedError

    def _require_fitted(self) -> None:
        """NumPy would broadcast some mismatched arrays, and give wrong numbers in silence."""
        check_is_fitted(self)
        for name, shape in self._shapes().items():
            if (found := np.shape(getattr(self, name))) != shape:
                raise ValueError(
                    f"the model is damaged: {name} has shape {found}, but its other arrays "
                    f"call for {shape}"
                )

    def _shape_of_centres(self, count: int) -> tuple[int, int]:
        return (0, 0) if self.kernel_ is None else (count, self.n_features_in_)

    def _new_rows(self, x: Data) -> Any:
        """The checked rows to predict, which may still be sparse or of any real dtype."""
        self._require_fitted()
        _refuse_masked(x := on_host(x, "X"))
        names, wanted = column_names(x), list(getattr(self, "feature_names_in_", ()))
        if names and list(names) != wanted and sorted(map(str, names)) == sorted(wanted):
            x = x.select(wanted) if hasattr(type(x), "select") else x[wanted]
        if wanted or not _are_plain(x) or x.shape[1] != self.n_features_in_:
            if names:
                require_memory(
                    9 * len(x) * len(names), "holding X as one matrix", "pass fewer rows"
                )
            x = validate_data(self, x, reset=False, accept_sparse="csr", ensure_all_finite=False)
        return x if issparse(x) else as_new_points(x, "X")

    def _in_batches(
        self, x: Any, compute: Callable[[Array], NDArray[Any]], values_a_row: int
    ) -> NDArray[Any]:
        """`compute` for all of `_new_rows`, where it works with that many values for each."""
        count, result, start = x.shape[0], None, 0
        is_small = count * (x.shape[1] + values_a_row) < _VALUES_WORTH_HOLDING_BLAS
        with (
            nullcontext() if is_small else blas_threads(1),
            Progress("Predictions", count) as progress,
        ):
            for rows in self._batches(x, values_a_row):
                part = compute(rows)
                if result is None:
                    require_memory(
                        count * part[0].nbytes, "the result", "pass fewer rows at a time"
                    )
                    result = np.empty((count, *part.shape[1:]), part.dtype)
                result[start : start + len(part)] = part
                progress.update(start := start + len(part))
        return np.asarray(result)

    @staticmethod
    def _batches(x: Any, values_a_row: int) -> Iterator[Array]:
        step = rows_at_a_time(x.shape[1] + values_a_row)
        for start in range(0, x.shape[0], step):
            rows = x[start : start + step]
            yield _as_dense(rows) if issparse(rows) else np.ascontiguousarray(rows, np.float64)

    def _against(
        self,
        rows: Array,
        centres: Array,
        indices: NDArray[Any],
        origin: Any,
        among: Indexer = ALL,
    ) -> Block:
        """The kernel between new rows and some centres, which were rows `indices` of the input."""
        if self.kernel_ is None:
            return StoredBlock(rows, np.arange(len(rows)), indices[among])
        return OnPoints(self.kernel_, centres, origin, self._precision).against(rows, among)


def _are_plain(x: Data, *targets: Data) -> bool:
    """Whether scikit-learn's checks, which take longer than a small fit, would change nothing."""
    if not all(type(each) is np.ndarray and each.dtype.kind in "biuf" for each in (x, *targets)):
        return False
    is_table = x.ndim == 2 and len(x) >= 2 and x.shape[1] >= 1
    return is_table and all(y.shape == (len(x),) and np.isfinite(y).all() for y in targets)


def _refuse_masked(*arrays: Data) -> None:
    for name, data in zip("Xy", arrays, strict=False):
        if isinstance(data, np.ma.MaskedArray) and data.mask.any():
            as_points(data, name)


def _require_digits(given: Data, converted: Any) -> None:
    """scikit-learn rounds integers that share a table or a list with floats."""
    is_rounded = converted is not given and not issparse(converted) and converted.dtype == float
    if is_rounded and reaches_inexact_integers(converted):
        as_points(given, "X", in_place=True)


def _require_symmetric(matrix: Array) -> None:
    """Compares products with one vector, which is far quicker than reading a transpose."""
    probe = np.random.default_rng(0).uniform(1, 2, len(matrix)) / len(matrix)
    differences = np.abs(np.einsum("ij,j", matrix, probe) - np.einsum("ij,i", matrix, probe))
    if differences.max() > _ASYMMETRY * max(matrix.max(), -matrix.min()):
        row = differences.argmax()
        raise ValueError(f"a precomputed kernel must be symmetric, but row {row} of X is not")


def _as_dense(x: Any) -> Array:
    if issparse(x):
        require_memory(24 * x.shape[0] * x.shape[1], "holding X dense", "use fewer columns")
    return as_points(x, "X")[0]
