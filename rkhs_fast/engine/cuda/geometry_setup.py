"""Packs points on the GPU, and turns a prepared geometry into a method and its operands."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.engine import methods
from rkhs_fast.engine.accuracy import COLUMN_CHUNK, DOUBLE
from rkhs_fast.engine.cuda.geometry_code import Method, Operands
from rkhs_fast.engine.cuda.layout import PADDING
from rkhs_fast.engine.cuda.operations import as_numbers
from rkhs_fast.engine.cuda.runtime import cuda, inlined, kernel, launch_for_each
from rkhs_fast.engine.methods import NormRule, Packing
from rkhs_fast.kernels.geometry import Geometry

_LONGEST_STAGE = 16
_pack_point = inlined(methods.pack_point)


def prepare(
    geometry: Geometry, points: Any, few: Array, dtype: np.dtype[Any], exact_zeros: bool
) -> tuple[Method, Operands]:
    """`points` is on the GPU, and `few` are some of the matrix's columns."""
    first, stop = map(int, geometry.span or (0, few.shape[1]))
    packer = _Packer(points, first, stop - first)
    ready = methods.prepare(
        geometry, packer, geometry.columns_of(few), dtype, exact_zeros=exact_zeros
    )
    (packed, norms), (kind, arithmetic, *_) = ready.packed, ready.packing
    reach: Any = (
        "stage" if packer.stages == 1 else "chunk" if stop - first <= COLUMN_CHUNK else "deep"
    )
    method = Method(kind, arithmetic, packer.stage, reach, ready.power, ready.factor, ready.repairs)
    if kind in ("products", "norms"):
        return method, Operands(packed, norms, norms, as_numbers([], arithmetic), first, stop)
    scale = np.zeros(packed.shape[0], arithmetic if kind == "factors" else DOUBLE)
    scale[: stop - first] = ready.scale
    numbers = as_numbers(ready.numbers or [0] * 3, arithmetic)
    return method, Operands(packed, norms, cuda.to_device(scale), numbers, first, stop)


class _Packer:
    """Packs `n_features` columns from `first` on, indexed [column, point], in equal stages."""

    differences_up_to = math.inf  # one repair holds up 32 threads

    def __init__(self, points: Any, first: int, n_features: int) -> None:
        self._points, self._first, self._n_features = points, first, n_features
        self.stages = -(-n_features // _LONGEST_STAGE)
        self.stage = -(-n_features // self.stages)

    def pack(self, packing: Packing) -> tuple[Any, Any]:
        count, transform = self._points.shape[0] + PADDING, packing.transform(self._n_features)
        packed = cuda.device_array((self.stages * self.stage, count), packing.arithmetic)
        norms = cuda.device_array(count, packing.arithmetic)
        source = self._points, self._first, cuda.to_device(transform)
        launch_for_each(_pack, count, *source, packing.norm, packed, norms)
        return packed, norms

    def largest_norm(self, packed: tuple[Any, Any]) -> float:
        return float(packed[1].copy_to_host().max())


@kernel
def _pack(points: Any, first: int, transform: Any, rule: NormRule, packed: Any, norms: Any) -> None:
    index, n_features = cuda.grid(1), transform.shape[1]
    if index < len(norms):
        point, target = points[min(index, len(points) - 1), first:], packed[:, index]
        norms[index] = _pack_point(point, transform[0], transform[1], n_features, rule, target, 1)
        for k in range(n_features, len(packed)):
            target[k] = 0.0
