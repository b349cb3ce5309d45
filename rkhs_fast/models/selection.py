"""Feature selection by HSIC."""

from __future__ import annotations

from decimal import Decimal
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_selection import SelectorMixin

from rkhs_fast.aliases import Data
from rkhs_fast.models.base import KernelModel
from rkhs_fast.runtime.blas import blas_threads
from rkhs_fast.runtime.jobs import collective_fit
from rkhs_fast.solvers.selection import backward, forward, select


class HSICSelector(SelectorMixin, KernelModel):  # type: ignore[misc]
    """Keep the columns on which y depends, alone or together, and leave out their copies.

    A column j scores by Σ kⱼ·L or by Σ kⱼ·K·L over pairs of rows, where kⱼ, L and K are kernels on
    the ranks of that column, on y, and on all columns. What the selected columns explain is taken
    out first. Time and memory are linear in the rows.

    Args:
        n_features_to_select: A count, a share of the columns, or "auto" for half.
        direction: "forward" adds the best column at each step, and "backward" drops the worst.

    >>> x = np.random.default_rng(0).normal(size=(300, 22))
    >>> y = (x[:, 4] > 0) ^ (x[:, 9] > 0)
    >>> HSICSelector(2).fit(x, y).get_support(indices=True)
    array([4, 9])
    """

    _is_precomputed = False
    _stored: ClassVar[tuple[str, ...]] = ("n_features_to_select_", "selected_", "support_")

    def __init__(
        self, n_features_to_select: int | float | str = "auto", *, direction: str = "forward"
    ) -> None:
        self.n_features_to_select, self.direction = n_features_to_select, direction

    @collective_fit
    def fit(self, X: Data, y: Data) -> Self:
        if self.direction not in ("forward", "backward"):
            raise ValueError(f"direction must be 'forward' or 'backward', not {self.direction!r}")
        if hasattr(type(y), "isna") and len(missing := np.argwhere(np.asarray(y.isna()))):
            raise ValueError(f"y has NaN or a missing value at row {missing[0, 0]}")
        x, y, _ = self._training_data(X, y, None, multi_output=True, ensure_min_samples=2)
        count = _count(self.n_features_to_select, x.shape[1])
        y = y.toarray() if hasattr(y, "toarray") else y
        targets = [_comparable(values) for values in y.reshape(len(y), -1).T]
        if all((values == values[0]).all() for values in targets):
            raise ValueError("y has one class or value, so it depends on no column")
        # Products alternate with the engine's passes, and two pools of threads are slow at that.
        with blas_threads(1):
            search = forward if self.direction == "forward" else backward
            self.selected_ = select(x, targets, count, search)
        self.n_features_to_select_ = count
        self.support_ = np.isin(np.arange(x.shape[1]), self.selected_)
        return self

    def _get_support_mask(self) -> NDArray[np.bool_]:
        self._require_fitted()
        return self.support_

    def _shapes(self) -> dict[str, tuple[int, ...]]:
        return {"support_": (self.n_features_in_,)}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.target_tags.multi_output = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _count(wanted: Any, columns: int) -> int:
    if isinstance(wanted, Integral):
        if 1 <= int(wanted) <= columns:
            return int(wanted)
    elif isinstance(share := 0.5 if wanted == "auto" else wanted, Real) and 0 < float(share) <= 1:
        return max(int(round(float(share) * columns, 6)), 1)  # 0.29 × 100 is just under 29
    raise ValueError(
        "n_features_to_select must be 'auto', a share in (0, 1], or a count from 1 to "
        f"n_features={columns}, not {wanted!r}"
    )


def _comparable(values: NDArray[Any]) -> NDArray[Any]:
    """Turn a column of objects into numbers if all are numbers, and otherwise into text."""
    if values.dtype != object:
        return values
    if missing := [row for row, value in enumerate(values) if value is None]:
        raise ValueError(f"y has None at row {missing[0]}")
    return values.astype(float if all(isinstance(v, Real | Decimal) for v in values) else str)
