"""Errors, and the safe display of text that came from a user's files."""

from __future__ import annotations

import sys
from collections.abc import Sequence


class InputError(Exception):
    """A fault in the user's files or options. Its message is all that the command prints."""


def tell(message: str) -> None:
    """Write one line to standard error."""
    print(printable(message), file=sys.stderr)


def printable(text: str) -> str:
    """Spell out control characters, which a terminal would otherwise obey."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def shortened(text: str, most: int = 40) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def listing(names: Sequence[str], most: int = 12) -> str:
    """The first few names in quotes, and how many others there are."""
    shown = ", ".join(repr(shortened(name)) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
