"""What a solver raises instead of returning an unfinished value."""

from __future__ import annotations

from typing import Any


class UnfinishedError(RuntimeError):
    """The answer is only known to lie between `lower` and `upper`.

    Attributes:
        reason: Why the solver stopped.
        lower, upper: The bounds that it had proved.
    """

    def __init__(self, reason: str, lower: float, upper: float) -> None:
        super().__init__(f"{reason}; the value lies between {lower:.12g} and {upper:.12g}")
        self.reason, self.lower, self.upper = reason, lower, upper

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.reason, self.lower, self.upper)


class TimeLimitError(UnfinishedError):
    """`time_limit` passed before the bounds met.

    Attributes:
        reason, lower, upper: As in `UnfinishedError`.
    """


OUT_OF_TIME = "the time limit was reached"
OUT_OF_DIGITS = "rounding errors keep the bounds further apart than rtol"
