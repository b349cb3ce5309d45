"""The error for a faulty table, and the wording that messages share."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

_IN_COMMAND = ContextVar("in_command", default=False)


class InputError(ValueError):
    """A fault in the user's tables or options. Its message is all that the command prints."""


@contextmanager
def worded_for_the_command() -> Iterator[None]:
    """Within this block, messages name the command's flags rather than Python's keywords."""
    token = _IN_COMMAND.set(True)
    try:
        yield
    finally:
        _IN_COMMAND.reset(token)


def option(keyword: str) -> str:
    """An option as the caller would write it: `ignore=` or `--ignore`."""
    return f"--{keyword.replace('_', '-')}" if _IN_COMMAND.get() else f"{keyword}="


def reading_advice(with_flags: str) -> str:
    """Only the command can be told how to read a file. Python has other readers."""
    if _IN_COMMAND.get():
        return with_flags
    return f"read the file with pandas or polars and pass the table (in the command, {with_flags})"


def shortened(text: str, most: int = 40) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def listing(names: Sequence[str], most: int = 12) -> str:
    """The first few names in quotes, and how many others there are."""
    shown = ", ".join(repr(shortened(name)) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def percent(share: float) -> str:
    """With two digits or more, and never rounded to none or all."""
    value = 100 * share
    if 0 < value < 0.095:
        return f"{value:.{math.ceil(-math.log10(value))}f}%"
    if 99.5 <= value < 100:
        return f"{min(value, 99.9):.1f}%"
    return f"{value:.{0 if value >= 9.95 else 1}f}%"


def number(value: float, exact: bool = False) -> str:
    """Four digits or more, or for an `exact` value up to seven."""
    return (
        f"{value + 0.0:.0f}" if 1e4 <= abs(value) < 1e15 else f"{value + 0.0:.{7 if exact else 4}g}"
    )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@contextmanager
def file_errors(verb: str, path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot {verb} {path}: {error.strerror or error}") from None
