"""Turns a prepared geometry into its vector code and that code's operands."""

from __future__ import annotations

from typing import Any

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.engine import methods
from rkhs_fast.engine.accuracy import DOUBLE
from rkhs_fast.engine.cpu import geometry_code as code
from rkhs_fast.engine.cpu.geometry_code import Operands
from rkhs_fast.engine.cpu.packing import PanelPacker
from rkhs_fast.kernels.geometry import Geometry


def prepare(
    geometry: Geometry,
    rows: Array,
    columns: Array,
    few: Array,
    dtype: np.dtype[Any],
    **options: bool,
) -> Operands:
    """`columns` is `rows` itself in a symmetric matrix. The options are `methods.prepare`'s."""
    if geometry.span is not None:
        is_symmetric = rows is columns
        rows, few = geometry.columns_of(rows), geometry.columns_of(few)
        columns = rows if is_symmetric else geometry.columns_of(columns)
    ready = methods.prepare(geometry, PanelPacker(rows, columns), few, dtype, **options)
    (down, across), (kind, arithmetic, *_), n_features = ready.packed, ready.packing, rows.shape[1]
    if kind == "norms":
        fill = code.norm_sums(dtype)
    elif kind == "differences":
        fill = code.differences(dtype, ready.power)
    elif kind == "factors":
        fill = code.coordinate_products(dtype, arithmetic, ready.factor)
    else:
        fill = code.dot_products(dtype, arithmetic, kind != "products", down.panels.shape[2])
    operands = Operands(fill, n_features, down.panels, across.panels, down.norms, across.norms)
    if not (ready.repairs or kind == "factors"):
        return operands
    return operands._replace(
        scale=np.full(n_features, ready.scale, DOUBLE if ready.repairs else arithmetic),
        numbers=np.array(ready.numbers, arithmetic),
        repair=code.repair_distances(dtype, ready.power) if ready.repairs else 0,
        row_points=rows,
        column_points=columns,
        last_column=len(columns) - 1,
    )
