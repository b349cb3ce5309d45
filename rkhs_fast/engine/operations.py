"""The operations of a formula, as far as they are the same on every device.

They carry NumPy's names. Each device adds its own code for those in `BY_EACH_DEVICE`.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

_OPERATORS: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "negative": operator.neg,
    "absolute": abs,
    "less": operator.lt,
    "less_equal": operator.le,
}
IN_C_LIBRARY = {
    "arcsin": "asin",
    "arccos": "acos",
    "arctan": "atan",
    "gamma": "tgamma",
    "gammaln": "lgamma",
    **{name: name for name in ("tan", "sinh", "cosh", "tanh", "log1p", "expm1", "erf", "erfc")},
}
BY_EACH_DEVICE = {
    *("positive", "equal", "where", "minimum", "maximum", "floor", "ceil"),
    *("sqrt", "decay", "exp2", "log2", "sin", "cos"),
}


def operations_of_a_device(
    own: Mapping[str, Callable[..., Any]], from_library: Callable[[str], Callable[..., Any]]
) -> dict[str, Callable[..., Any]]:
    """All operations, by name. `from_library` gives the device's code for a function of C's."""
    library = {name: from_library(in_c) for name, in_c in IN_C_LIBRARY.items()}
    return _OPERATORS | library | {name: own[name] for name in BY_EACH_DEVICE}


def exp2_coefficients(degree: int, reach: float = 0.5) -> list[float]:
    """2^x between −reach and reach as a polynomial, from the lowest power up."""
    series = [math.log(2) ** k / math.factorial(k) for k in range(1, 24)]
    return [1.0, *economised(series, degree - 1, -reach, reach)]


def economised(series: list[float], degree: int, low: float, high: float) -> list[float]:
    """Shorten a power series, spreading the error evenly over an interval (Lanczos, 1956)."""
    chebyshev = np.polynomial.Polynomial(series).convert([low, high], np.polynomial.Chebyshev)
    shortened = chebyshev.truncate(degree + 1).convert(kind=np.polynomial.Polynomial)
    return [float(coefficient) for coefficient in shortened.coef]
