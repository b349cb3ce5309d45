"""The operations of a formula on vectors. A call to the C library would handle one lane."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from rkhs_fast.engine.cpu.native.simd import Value, apply, maximum, minimum, where
from rkhs_fast.engine.operations import economised, exp2_coefficients, operations_of_a_device

# Degrees for float64 and float32, by item size. The errors are below one rounding.
_SINE_DEGREE = {8: 8, 4: 4}
_LOG_DEGREE = {8: 10, 4: 4}
_EXP2_DEGREE = {8: 9, 4: 5}  # with relative errors of 4e-14 and 2e-7


def decay(x: Value) -> Value:
    """2 ** -x. It is exactly 1 at 0, and exactly 0 past the smallest normal number."""
    info = np.finfo(x.dtype)
    x = minimum(x, float(info.maxexp - 1))
    shift = _rounding_shift(x) + (info.maxexp - 1)  # with the bias, the low bits are an exponent
    shifted = shift - x
    fraction = (shift - shifted) - x
    power = _polynomial(fraction, exp2_coefficients(_EXP2_DEGREE[x.dtype.itemsize]))
    return power * (shifted.reinterpreted() << info.nmant).reinterpreted()


def exp2(x: Value) -> Value:
    return decay(maximum(-x, -float(np.finfo(x.dtype).maxexp)))


def log2(x: Value) -> Value:
    info = np.finfo(x.dtype)
    # Split x into 2^exponent · mantissa, with the mantissa between √½ and √2.
    root_half, one = (x.filled(value).reinterpreted() for value in (math.sqrt(0.5), 1.0))
    exponent = ((x.reinterpreted() + (one - root_half)) >> info.nmant) - (info.maxexp - 1)
    mantissa = (x.reinterpreted() - (exponent << info.nmant)).reinterpreted()
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    series = [2 / math.log(2) / (2 * k + 1) for k in range(_LOG_DEGREE[x.dtype.itemsize] + 1)]
    result = exponent.astype(np.int32).astype(x.dtype) + ratio * _polynomial(ratio * ratio, series)
    at_the_ends = where(x.equals(0.0), -math.inf, where(x < 0.0, math.nan, x))
    return where((x > 0.0) & (x < math.inf), result, at_the_ends)


def sin(x: Value, quarter_turns: int = 0) -> Value:
    """sin(x + quarter_turns·π/2), to within a rounding of x."""
    shifted = x * (1 / math.pi)
    shifted = (shifted + quarter_turns / 2 if quarter_turns else shifted) + _rounding_shift(x)
    half_turns = shifted - _rounding_shift(x)
    if quarter_turns:
        half_turns -= quarter_turns / 2
    # The clamp matters only where x is so large that it has no phase left.
    angle = maximum(minimum(x - half_turns * math.pi, 2.0), -2.0)
    result = angle * _polynomial(angle * angle, _sine_coefficients(_SINE_DEGREE[x.dtype.itemsize]))
    odd = shifted.reinterpreted() << 8 * x.dtype.itemsize - 1
    return (result.reinterpreted() ^ odd).reinterpreted()


def _rounding_shift(x: Value) -> float:
    """Adding this rounds to an integer, which the low bits of the sum then hold."""
    return 1.5 * 2.0 ** np.finfo(x.dtype).nmant


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    result = x.filled(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        result = (result * x + coefficient).in_step()
    return result


def _sine_coefficients(degree: int) -> list[float]:
    """sin(x) / x as a polynomial in x²."""
    series = [(-1) ** k / math.factorial(2 * k + 1) for k in range(1, 16)]
    return [1.0, *economised(series, degree - 1, 0.0, (math.pi / 2) ** 2)]


def _lane_by_lane(name: str, x: Value) -> Value:
    builder, double = x.builder, ir.DoubleType()
    callee = cgutils.get_or_insert_function(builder.module, ir.FunctionType(double, [double]), name)

    def call_each(part: Any) -> Any:
        for lane in map(ir.IntType(32), range(x.lanes)):
            result = builder.call(callee, [builder.extract_element(part, lane)])
            part = builder.insert_element(part, result, lane)
        return part

    return apply(call_each, x.astype(np.float64)).astype(x.dtype)


_OWN: dict[str, Callable[..., Value]] = {
    "positive": lambda x: x,
    "equal": Value.equals,
    "cos": functools.partial(sin, quarter_turns=1),
    **{"where": where, "minimum": minimum, "maximum": maximum},
    **{"decay": decay, "exp2": exp2, "log2": log2, "sin": sin},
    **{name: operator.methodcaller("intrinsic", name) for name in ("sqrt", "floor", "ceil")},
}
OPERATIONS = operations_of_a_device(_OWN, lambda name: functools.partial(_lane_by_lane, name))
