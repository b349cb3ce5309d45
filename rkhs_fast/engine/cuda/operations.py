"""The operations of a formula on one thread's numbers, and a `Program` as a device function."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from rkhs_fast.engine.cuda.runtime import from_lines, inlined, instruction
from rkhs_fast.engine.operations import IN_C_LIBRARY, exp2_coefficients, operations_of_a_device
from rkhs_fast.kernels.formula import Program

_EXP2_SERIES = tuple(exp2_coefficients(9)[:0:-1])  # (2^x − 1) / x, from the highest power down
# Adding this rounds to an integer, and leaves it in the low bits with an exponent's bias.
_ROUNDING_SHIFT = 1.5 * 2.0**52 + 1023
_exp2_single = instruction("ex2.approx.ftz.f32", np.exp2)


@inlined
def _where(condition: bool, if_true: Any, if_false: Any) -> Any:
    return if_true if condition else if_false


@inlined
def minimum(value: Any, bound: Any) -> Any:
    """A NaN in `value` stays one."""
    return bound if value > bound else value


@inlined
def maximum(value: Any, bound: Any) -> Any:
    """A NaN in `value` stays one."""
    return bound if value < bound else value


@inlined
def _decay_single(x: Any) -> Any:
    return _exp2_single(-x)


@inlined
def _decay_double(x: Any) -> Any:
    """2 ** -x. The library's has a branch, which keeps a thread's entries from overlapping."""
    x = minimum(x, 1023.0)
    shifted = _ROUNDING_SHIFT - x
    fraction = (_ROUNDING_SHIFT - shifted) - x
    series = _EXP2_SERIES[0]
    for index in range(1, len(_EXP2_SERIES)):
        series = series * fraction + _EXP2_SERIES[index]
    power = np.int64(np.float64(shifted).view(np.int64) << 52).view(np.float64)
    return (series * fraction + 1.0) * power


_OWN: dict[str, Callable[..., Any]] = {
    "positive": operator.pos,
    "equal": operator.eq,
    "where": _where,
    "minimum": minimum,
    "maximum": maximum,
    "decay": _decay_double,
    **{
        name: getattr(math, name)
        for name in ("exp2", "log2", "sin", "cos", "sqrt", "floor", "ceil")
    },
}
OPERATIONS = operations_of_a_device(
    _OWN, lambda name: getattr(math, name.replace("tgamma", "gamma"))
)
_SLOW = {*IN_C_LIBRARY, "log2", "sin", "cos"}
# Each is within two roundings.
_IN_SINGLE = {
    "decay": _decay_single,
    "exp2": _exp2_single,
    "sqrt": instruction("sqrt.approx.f32", np.sqrt),
}


def length_of(program: Program) -> int:
    """About how many instructions it takes."""
    return sum(25 if operation in _SLOW else 1 for operation, _ in program.steps)


@cache
def device_function(program: Program, dtype: np.dtype[Any], parameters: str, source: str) -> Any:
    """Return f(*parameters, numbers), which gives the outputs as a tuple.

    Input n is `source.format(n)`.
    """
    lines: list[str] = []

    def step(operation: str, *operands: str) -> str:
        lines.append(f"step_{len(lines)} = {operation}({', '.join(operands)})")
        return f"step_{len(lines) - 1}"

    outputs = program.run(
        [source.format(index) for index in range(program.input_count)],
        [f"numbers[{index}]" for index in range(program.number_count)],
        {operation: partial(step, operation) for operation in OPERATIONS},
    )
    lines.append(f"return {''.join(f'real({output}), ' for output in outputs)}")
    names: dict[str, Any] = OPERATIONS | (_IN_SINGLE if dtype == np.float32 else {})
    return from_lines(f"{parameters}, numbers", lines, names | {"real": dtype.type})


def as_numbers(values: Any, dtype: np.dtype[Any]) -> tuple[Any, ...]:
    """Numbers passed by value lie in constant memory, and take no registers."""
    with np.errstate(over="ignore"):  # reported when it reaches a result
        return tuple(np.array([*values] or [0], dtype))
