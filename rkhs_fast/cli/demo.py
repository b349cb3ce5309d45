"""The comparison on real data that needs no download."""

from __future__ import annotations

from sklearn.datasets import load_breast_cancer

from rkhs_fast.tables.comparing import Comparison, run_comparison
from rkhs_fast.tables.samples import Selection, prepare_samples
from rkhs_fast.tables.table import Column, Table
from rkhs_fast.tables.testing import TestOptions


def run_demo() -> Comparison:
    """Compare the two diagnoses in the Wisconsin breast cancer data."""
    data = load_breast_cancer()
    columns = list(map(Column.of_array, map(str, data.feature_names), data.data.T))
    columns.append(Column.of_array("diagnosis", data.target_names[data.target]))
    table = Table.numbered("Wisconsin breast cancer data", columns)
    selection = Selection(by="diagnosis", groups=("malignant", "benign"))
    return run_comparison(prepare_samples([table], selection), TestOptions(seed=0))
