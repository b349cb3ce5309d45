"""Checks of single numbers that users pass."""

from __future__ import annotations

import math
from numbers import Integral, Real


def checked_number(value: object, name: str, *, zero_allowed: bool = False) -> float:
    """Return a parameter as a float, if it is finite and positive."""
    if isinstance(value, Real) and math.isfinite(result := float(value)):  # noqa: SIM102
        if result > 0 or (zero_allowed and result == 0):
            return result
    sign = "non-negative" if zero_allowed else "positive"
    raise ValueError(f"{name} must be a finite {sign} number, not {value!r}")


def checked_count(value: object, name: str) -> int:
    if isinstance(value, Integral) and int(value) >= 1:
        return int(value)
    raise ValueError(f"{name} must be a positive integer, not {value!r}")


def checked_level(alpha: float) -> float:
    if not (isinstance(alpha, Real) and 0 < alpha < 1):
        raise ValueError(f"alpha must lie between 0 and 1, not {alpha!r}")
    return float(alpha)
