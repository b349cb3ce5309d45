"""Scalar arithmetic that records itself, so that a formula is written once for every device.

A formula is ordinary Python applied to an `Expression`. Operations carry NumPy's names, and each
device translates them to its own instructions.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from rkhs_fast.runtime.jobs.descriptions import Description

type Operand = Expression | float


def _binary(operation: str, *, reflected: bool = False) -> Callable[..., Expression]:
    def method(self: Expression, other: Operand) -> Expression:
        return Expression(operation, *((other, self) if reflected else (self, other)))

    return method


class Expression:
    """An operation on numbers and other expressions."""

    def __init__(self, operation: str, *operands: Operand) -> None:
        self.operation = operation
        self.operands = operands

    def description(self) -> Description:
        return Description("operation", {"name": self.operation, "operands": self.operands})

    __add__, __radd__ = _binary("add"), _binary("add", reflected=True)
    __sub__, __rsub__ = _binary("subtract"), _binary("subtract", reflected=True)
    __mul__, __rmul__ = _binary("multiply"), _binary("multiply", reflected=True)
    __truediv__, __rtruediv__ = _binary("divide"), _binary("divide", reflected=True)
    __lt__, __gt__ = _binary("less"), _binary("less", reflected=True)
    __le__, __ge__ = _binary("less_equal"), _binary("less_equal", reflected=True)

    def __neg__(self) -> Expression:
        return Expression("negative", self)

    def __abs__(self) -> Expression:
        return Expression("absolute", self)

    def __pow__(self, exponent: Operand) -> Expression:
        """Whole and half powers become products and a square root; others go through exp2."""
        if isinstance(exponent, Expression) or 2 * exponent % 1 != 0:
            return Expression("exp2", exponent * Expression("log2", self))
        if exponent < 0:
            return 1.0 / self**-exponent
        if exponent == 0:
            return number(1.0)
        if exponent % 1:
            return sqrt(self) if exponent < 1 else sqrt(self) * self ** (exponent - 0.5)
        if exponent == 1:
            return self
        half = self ** (exponent // 2)
        return half * half * self if exponent % 2 else half * half

    def __rpow__(self, base: float) -> Expression:
        return Expression("exp2", self * math.log2(base))


def number(value: float) -> Expression:
    """A value that is the same for every pair of points."""
    return Expression("positive", value)


def decay(value: Operand) -> Expression:
    """2 ** -value for value ≥ 0: the cheapest exponential, since it cannot overflow."""
    return Expression("decay", value)


def sqrt(value: Operand) -> Expression:
    return Expression("sqrt", value)


def sin(value: Operand) -> Expression:
    return Expression("sin", value)


def minimum(first: Operand, second: Operand) -> Expression:
    return Expression("minimum", first, second)


def maximum(first: Operand, second: Operand) -> Expression:
    return Expression("maximum", first, second)


def where(condition: Expression, if_true: Operand, if_false: Operand) -> Expression:
    return Expression("where", condition, if_true, if_false)
