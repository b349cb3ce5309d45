"""What the text of one cell says."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from datetime import UTC, datetime

CODE = r" *(0\d+|-?\d{17,}|-?9\d{15}) *"
"""Digits that a float64 would respell: a leading zero, or more of them than it holds."""

_TRUTHS = dict.fromkeys(["true", "t", "yes", "y", "on", "1", "1.0"], True)
_TRUTHS |= dict.fromkeys(["false", "f", "no", "n", "off", "0", "0.0"], False)
_DURATION = re.compile(r"(?:(-?\d+) days?,? \+?)?(-?)(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)")
_MISSING = frozenset(["", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "?", "\\n"])
_GROUPING = " '’\u00a0\u2009\u202f"
_LAKHS = r"[1-9]\d?(,\d\d)+,\d{3}"  # as India groups digits
_OCTET = r"(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_NUMERAL = re.compile(
    rf"(?!({_OCTET}\.){{3}}{_OCTET}$)"  # an IP address
    r"(?!.*\.\d{3}\.(\d{0,2}|\d{4,})$)"  # a version: one mark cannot have both roles
    rf"[-+−]?(?=[.,]?\d)([1-9]\d{{0,2}}([,.{_GROUPING}]\d{{3}})+|\d*|{_LAKHS})"
    r"([.,]\d*)?([eE][-+]?\d+)?"
)
# "1,234" and "1.234" prove nothing: the mark may separate thousands.
_EITHER_MARK = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_ALIKE = str.maketrans("23456789", "1" * 8)


def fold(text: str) -> str:
    """The form in which names and categories are compared: no case, and spaces evened out."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("\0", " ").split())


def is_missing(text: str) -> bool:
    return text.strip().lower() in _MISSING


def truth_of(text: str) -> bool | None:
    return _TRUTHS.get(text.strip().lower())


def seconds_in(text: str) -> float:
    """The length of a duration such as "1 days 02:30:00", or NaN. A time counts from midnight."""
    if not (match := _DURATION.fullmatch(text.strip())):
        return math.nan
    days, minus, hours, minutes, seconds = match.groups()
    rest = 3600 * float(hours) + 60 * float(minutes) + float(seconds)
    return 86400 * float(days or 0) + (-rest if minus else rest)


def moment_in(text: str) -> float:
    """The seconds from 1970 to an ISO 8601 date or timestamp, or NaN. The default zone is UTC."""
    try:
        moment = datetime.fromisoformat(text.strip() if "-" in text else "")
    except ValueError:
        return math.nan
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def is_numeral(text: str) -> bool:
    """Whether the text is a number under any convention of decimal and thousands marks."""
    return _NUMERAL.fullmatch(text.strip()) is not None


def fits_either_mark(text: str) -> bool:
    return _EITHER_MARK.fullmatch(text.strip()) is not None


def number_pattern(decimal: str | None) -> str:
    """A regular expression for numbers with this decimal mark and any fitting thousands mark."""
    grouping = _GROUPING + {None: "", ".": ",", ",": "."}[decimal]
    whole = rf"([1-9]\d{{0,2}}([{grouping}]\d{{3}})+|\d*{f'|{_LAKHS}' if decimal == '.' else ''})"
    # Nobody groups digits before an exponent, so the point in 5.734E+03 is a decimal one.
    fraction = rf"([{decimal or '.'}]\d*)?"
    return rf"[-+−]?({whole}{fraction}|\d*{fraction}[eE][-+]?\d+)"


def number_reader(decimal: str | None) -> Callable[[str], float]:
    """A function that reads a number with this decimal mark, and gives NaN for other text."""
    matches = re.compile(rf"(?=.*\d){number_pattern(decimal)}").fullmatch
    marks = {",": ".", ".": ""} if decimal == "," else {",": ""}
    plain = str.maketrans(dict.fromkeys(_GROUPING, "") | marks | {"−": "-"})

    def read(text: str) -> float:
        try:
            return float(text.translate(plain)) if matches(text.strip()) else math.nan
        except ValueError:  # an exponent alone, as in "e5"
            return math.nan

    return read


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark that the cells prove, or None if they prove neither or both."""
    readings = {mark: re.compile(number_pattern(mark)) for mark in ".,"}
    proved = set()
    shapes = {cell.translate(_ALIKE): cell for cell in set(cells) if "." in cell or "," in cell}
    for cell in map(str.strip, shapes.values()):
        if is_numeral(cell) and not fits_either_mark(cell):
            fitting = [mark for mark, pattern in readings.items() if pattern.fullmatch(cell)]
            if len(fitting) == 1:
                proved.update(fitting)
    return proved.pop() if len(proved) == 1 else None


def number_text(value: float) -> str:
    """The shortest text that reads back as this number."""
    return repr(float(value) + 0.0).removesuffix(".0")
