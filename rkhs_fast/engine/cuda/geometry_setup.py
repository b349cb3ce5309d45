"""Chooses the method for a geometry and packs its points, within the bounds of `accuracy`."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.engine import accuracy
from rkhs_fast.engine.accuracy import DEPTH_CHUNK, DOUBLE, FARTHEST, Accuracy
from rkhs_fast.engine.cuda.geometry_code import Kind, Method, Operands
from rkhs_fast.engine.cuda.layout import PADDING
from rkhs_fast.engine.cuda.operations import as_numbers
from rkhs_fast.engine.cuda.runtime import cuda, kernel, launch_for_each
from rkhs_fast.kernels.formula import Formula
from rkhs_fast.kernels.geometry import (
    CoordinateProduct,
    Distance,
    DotProduct,
    Geometry,
    NormSum,
    middle_of,
)

_LONGEST_STAGE = 16
_TERMS_A_PART = 32  # a norm summed in parts keeps its digits over thousands of columns


class _Norm(NamedTuple):
    """weight·Σ |coordinate|^power, or its root. A point whose norm is over `most` becomes NaN."""

    power: int = 2
    weight: float = 1.0
    root: int = 0
    most: float = math.inf


def prepare(
    geometry: Geometry, points: Any, few: Array, dtype: np.dtype[Any], exact_zeros: bool
) -> tuple[Method, Operands]:
    """`points` is on the GPU. Choices of method rest on `few`, some of the matrix's columns."""
    few = geometry.columns_of(few)
    depth, centre, scale = few.shape[1], middle_of(few), geometry.scale

    def pack(*how: Any) -> tuple[Method, Operands]:
        return _pack(points, *(geometry.span or (0, depth)), *how)

    match geometry:
        case Distance():
            # One repair holds up 32 threads, so differences are worth it at any depth.
            bounds = Accuracy.of(geometry, few, dtype.itemsize, math.inf)
            norm = _Norm(bounds.power, most=FARTHEST[dtype.itemsize] / 4)
            if bounds.by_dot_products:
                halved, stretched = norm._replace(weight=0.5), scale * math.sqrt(2)
                method, operands = pack("norms less products", dtype, centre, stretched, halved)
            else:
                method, operands = pack("differences", dtype, centre, scale, norm)
            thresholds = bounds.thresholds(_largest_norm(operands), exact_zeros)
            method = method._replace(power=geometry.power, repairs=thresholds is not None)
            return method, _with(operands, scale, DOUBLE, as_numbers(thresholds or [0] * 3, dtype))
        case DotProduct():
            arithmetic = accuracy.dot_product_arithmetic(geometry, depth, dtype)
            return pack("products", arithmetic, geometry.origin, scale, _Norm())
        case NormSum():
            accuracy.require_norms_in_range(geometry, few, dtype)
            return pack("norms", dtype, geometry.origin, scale, _Norm(root=1))
        case CoordinateProduct():
            if dtype != DOUBLE:
                method, operands = pack("factors", dtype, centre, scale, _Norm(1))
                if accuracy.can_round_points(geometry, depth, _largest_norm(operands), dtype):
                    scale = 1.0
                else:
                    dtype = DOUBLE
            if dtype == DOUBLE:
                method, operands = pack("factors", dtype, 0.0, 1.0, _Norm())
            factor = Formula(geometry.factor)
            operands = _with(operands, scale, dtype, as_numbers(factor.numbers, dtype))
            return method._replace(factor=factor.program), operands
    raise NotImplementedError(f"the GPU has no code for {type(geometry).__name__}")


def _largest_norm(operands: Operands) -> float:
    return float(operands.norms.copy_to_host().max())


def _with(
    operands: Operands, scale: Array | float, dtype: np.dtype[Any], numbers: tuple[Any, ...]
) -> Operands:
    padded = np.zeros(operands.packed.shape[0], dtype)
    padded[: operands.stop - operands.first] = scale
    return operands._replace(scale=cuda.to_device(padded), numbers=numbers)


def _pack(
    points: Any,
    first: int,
    stop: int,
    kind: Kind,
    dtype: np.dtype[Any],
    origin: Array | float,
    scale: Array | float,
    norm: _Norm,
) -> tuple[Method, Operands]:
    """Pack (points − origin)·scale for those columns, in stages of one length."""
    first, stop, count = int(first), int(stop), points.shape[0] + PADDING
    stages = -(-(depth := stop - first) // _LONGEST_STAGE)
    stage = -(-depth // stages)
    transform = np.empty((2, depth))
    transform[0], transform[1] = origin, scale
    packed = cuda.device_array((stages * stage, count), dtype)
    norms = cuda.device_array(count, dtype)
    launch_for_each(
        _pack_point, count, points, first, cuda.to_device(transform), norm, packed, norms
    )
    method = Method(
        kind, dtype, stage, "stage" if stages == 1 else "chunk" if depth <= DEPTH_CHUNK else "deep"
    )
    return method, Operands(packed, norms, norms, as_numbers([], dtype), first, stop)


@kernel
def _pack_point(
    points: Any, first: int, transform: Any, norm: _Norm, packed: Any, norms: Any
) -> None:
    index, depth = cuda.grid(1), transform.shape[1]
    if index >= len(norms):
        return
    point, total = min(index, len(points) - 1), 0.0
    for start in range(0, depth, _TERMS_A_PART):
        part = 0.0
        for k in range(start, min(start + _TERMS_A_PART, depth)):
            packed[k, index] = (points[point, first + k] - transform[0, k]) * transform[1, k]
            rounded = np.float64(packed[k, index])
            part += rounded * rounded if norm.power == 2 else abs(rounded)
        total += part
    total *= norm.weight
    for k in range(depth, len(packed)):
        packed[k, index] = 0.0
    if total > norm.most:  # every distance from this point then gets repaired
        total = math.nan
        for k in range(len(packed)):
            packed[k, index] = math.nan
    norms[index] = math.sqrt(total) if norm.root else total
