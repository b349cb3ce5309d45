"""Turns a user's scalar function into an expression, by calling it on a stand-in for a number.

Each `if` is followed both ways and becomes a `where`, as vector code needs.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from numbers import Real
from types import CellType, FunctionType, SimpleNamespace
from typing import Any

import numpy as np

from rkhs_fast.kernels.expression import Expression, Operand, number, where

_MOST_PATHS = 64
_LOG2_E = 1 / math.log(2)
_MATH_NAMES = {
    "acos": "arccos",
    "asin": "arcsin",
    "atan": "arctan",
    "fabs": "absolute",
    "lgamma": "gammaln",
    "pow": "power",
}
_NATIVE = """
    add subtract multiply divide negative positive absolute minimum maximum floor ceil sqrt exp2
    log2 log1p expm1 sin cos tan arcsin arccos arctan sinh cosh tanh erf erfc gamma gammaln
"""


def _truth(condition: Expression) -> Expression:
    """Comparisons give 1 or 0, so that they can be multiplied like Python's booleans."""
    return where(condition, 1.0, 0.0)


def _equal(first: Operand, second: Operand) -> Expression:
    return Expression("equal", first, second)


def _log_of_two(base: Operand) -> Operand:
    return 1.0 / (Expression("log2", base) if isinstance(base, Expression) else math.log2(base))


_FUNCTIONS: dict[str, Callable[..., Expression]] = {
    **{name: functools.partial(Expression, name) for name in _NATIVE.split()},
    "power": operator.pow,
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1.0 / x,
    "exp": lambda x: Expression("exp2", x * _LOG2_E),
    "log": lambda x, base=math.e: Expression("log2", x) * _log_of_two(base),
    "log10": lambda x: Expression("log2", x) * math.log10(2),
    "less": lambda a, b: _truth(a < b),
    "less_equal": lambda a, b: _truth(a <= b),
    "greater": lambda a, b: _truth(a > b),
    "greater_equal": lambda a, b: _truth(a >= b),
    "equal": lambda a, b: _truth(_equal(a, b)),
    "not_equal": lambda a, b: 1.0 - _truth(_equal(a, b)),
    **dict.fromkeys(("logical_not", "invert"), lambda a: _truth(_equal(a, 0.0))),
    **dict.fromkeys(("logical_and", "bitwise_and"), lambda a, b: _truth(abs(a * b) > 0.0)),
    **dict.fromkeys(("logical_or", "bitwise_or"), lambda a, b: _truth(abs(a) + abs(b) > 0.0)),
    "where": lambda condition, a, b: where(_equal(condition, 0.0), b, a),
    "clip": lambda x, low, high: Expression("minimum", Expression("maximum", x, low), high),
    "sinc": lambda x: where(_equal(x, 0.0), 1.0, Expression("sin", x * math.pi) / (x * math.pi)),
}


def trace(function: Callable[[Any], Any], argument: Expression) -> Expression:
    """Return the expression that `function(argument)` computes."""
    paths = 0

    def follow(choices: list[bool]) -> Operand:
        nonlocal paths
        if (paths := paths + 1) > 2 * _MOST_PATHS:
            raise TypeError(f"it has over {_MOST_PATHS} branches, or a loop on its argument")
        try:
            return _operand(traceable(_StandIn(argument, list(choices))))
        except _Undecided as branch:
            is_false = _equal(branch.value, 0.0)
        return where(is_false, follow([*choices, False]), follow([*choices, True]))

    try:
        traceable = _with_traceable_math(function, {})
        result = follow([])
    except (TypeError, AttributeError) as error:
        raise TypeError(
            f"cannot compile the profile {getattr(function, '__name__', function)!r}: {error}. "
            "A profile takes one number and returns one, using arithmetic, `if`, and the "
            "elementary functions of math and NumPy"
        ) from error
    return result if isinstance(result, Expression) else number(result)


class _Undecided(BaseException):
    """The function reached a branch that this run has no choice for."""

    def __init__(self, value: Expression) -> None:
        self.value = value


def _apply(name: str, *arguments: Any) -> _StandIn:
    if name not in _FUNCTIONS:
        raise TypeError(f"{name} is not supported")
    choices = next(value.choices for value in arguments if isinstance(value, _StandIn))
    return _StandIn(_FUNCTIONS[name](*map(_operand, arguments)), choices)


def _operand(value: Any) -> Operand:
    if isinstance(value, _StandIn):
        return value.expression
    if isinstance(value, Real) or (isinstance(value, np.ndarray) and value.ndim == 0):
        return float(value)
    raise TypeError(f"it works with a {type(value).__name__} where a number is needed")


class _StandIn(np.lib.mixins.NDArrayOperatorsMixin):
    """A number not yet known. The mixin sends Python's operators to `__array_ufunc__`."""

    def __init__(self, expression: Expression, choices: list[bool]) -> None:
        self.expression = expression
        self.choices = choices

    def __bool__(self) -> bool:
        if not self.choices:
            raise _Undecided(self.expression)
        return self.choices.pop(0)

    def __float__(self) -> float:
        raise TypeError("it passes its argument to a function that is not supported")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **_: Any) -> _StandIn:
        return _apply(_MATH_NAMES.get(ufunc.__name__, ufunc.__name__), *inputs)

    def __array_function__(self, function: Any, _: Any, arguments: Any, __: Any) -> _StandIn:
        return _apply(function.__name__, *arguments)


def _with_traceable_math(value: Any, copies: dict[int, Any]) -> Any:
    """Copy a function so that where it names `math`, whose functions insist on floats, it gets
    versions that take a stand-in too. The user's own objects are left as they are."""
    if id(value) in copies:
        return copies[id(value)]
    if value is math:
        members = vars(math).items()
        return SimpleNamespace(**{k: _with_traceable_math(v, copies) for k, v in members})
    if getattr(value, "__self__", None) is math:
        return functools.partial(_call_math, value)
    if value is float:
        return lambda x: x if isinstance(x, _StandIn) else float(x)
    if isinstance(value, functools.partial):
        inner = _with_traceable_math(value.func, copies)
        return functools.partial(inner, *value.args, **value.keywords)
    if "py_func" in getattr(value, "__dict__", ()):
        return _with_traceable_math(value.py_func, copies)  # compiled by Numba
    if isinstance(method := getattr(value, "__func__", None), FunctionType):
        return functools.partial(_with_traceable_math(method, copies), value.__self__)
    if isinstance(value, FunctionType):
        return _copy_function(value, copies)
    if callable(value) and isinstance(type(value).__call__, FunctionType):
        return value if copies else _with_traceable_math(value.__call__, copies)
    return value


def _copy_function(function: FunctionType, copies: dict[int, Any]) -> FunctionType:
    scope = {"float": float, **function.__globals__}
    cells = tuple(CellType() for _ in function.__closure__ or ())
    copy = copies[id(function)] = FunctionType(
        function.__code__, scope, function.__name__, function.__defaults__, cells
    )
    copy.__kwdefaults__ = function.__kwdefaults__
    for name in _names_used(function.__code__) & scope.keys():
        scope[name] = _with_traceable_math(scope[name], copies)
    for cell, original in zip(cells, function.__closure__ or (), strict=True):
        cell.cell_contents = _with_traceable_math(original.cell_contents, copies)
    return copy


def _names_used(code: Any) -> set[str]:
    inner = [_names_used(constant) for constant in code.co_consts if hasattr(constant, "co_names")]
    return set(code.co_names).union(*inner)


def _call_math(function: Callable[..., float], *arguments: Any) -> Any:
    if any(isinstance(value, _StandIn) for value in arguments):
        return _apply(_MATH_NAMES.get(function.__name__, function.__name__), *arguments)
    return function(*arguments)
