"""Linear programs on HiGHS, with its statuses checked and Ctrl-C handled."""

from __future__ import annotations

from typing import Any, NamedTuple

import highspy
import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array
from rkhs_fast.runtime.background import on_a_side_thread

_OPTIONS = {
    "output_flag": False,
    "presolve": "off",
    "threads": 1,
    "simplex_strategy": 0,
    "simplex_scale_strategy": 0,  # scaling would round masses that are exact
    "simplex_dual_edge_weight_strategy": 0,
    "primal_feasibility_tolerance": 1e-10,
    "dual_feasibility_tolerance": 1e-10,
}


class HighsError(RuntimeError):
    """HiGHS refused a model, or did not find its optimum."""


class SparseColumns(NamedTuple):
    """Sparse columns: column c has `values` in `rows`, from starts[c] to starts[c + 1]."""

    starts: NDArray[np.int32]
    rows: NDArray[np.int32]
    values: Array


class Solution(NamedTuple):
    primal: Array
    dual: Array
    iterations: int


def minimise(
    costs: Array, matrix: SparseColumns, targets: Array, basic: NDArray[np.bool_]
) -> Solution:
    """Minimise costs·z subject to matrix·z = targets and z ≥ 0, from a basis of columns.

    HiGHS's tolerances are absolute, so costs and targets should be of order one.
    """
    highs: Any = highspy.Highs()
    for option in _OPTIONS.items():
        _check(highs.setOptionValue(*option))
    count, empty = len(costs), np.empty(0, np.int32)
    _check(highs.addRows(len(targets), targets, targets, 0, empty, empty, np.empty(0)))
    bounds = np.zeros(count), np.full(count, np.inf)
    _check(highs.addCols(count, costs, *bounds, len(matrix.rows), *matrix))
    statuses = np.array([highspy.HighsBasisStatus.kLower, highspy.HighsBasisStatus.kBasic], object)
    basis = highspy.HighsBasis()
    basis.col_status = statuses[basic.astype(np.intp)].tolist()
    basis.row_status = [statuses[0]] * len(targets)
    basis.valid, basis.alien = True, False
    _check(highs.setBasis(basis))
    _run(highs)
    if (status := highs.getModelStatus()) != highspy.HighsModelStatus.kOptimal:
        raise HighsError(f"HiGHS ended with the status {highs.modelStatusToString(status)!r}")
    solution, iterations = highs.getSolution(), highs.getInfo().simplex_iteration_count
    return Solution(np.array(solution.col_value), np.array(solution.row_dual), iterations)


def _check(status: Any) -> None:
    if status == highspy.HighsStatus.kError:
        raise HighsError("HiGHS refused the linear program")


def _run(highs: Any) -> None:
    """Solve on a new thread. That keeps Ctrl-C out of HiGHS, which it would corrupt, and gives
    HiGHS a scheduler of its own, whatever thread count the caller has used it with."""
    highs.HandleUserInterrupt = True
    try:
        on_a_side_thread(highs.run, highs.cancelSolve)
    finally:
        vars(highs).clear()  # its callbacks refer back to it, which would keep the model alive
