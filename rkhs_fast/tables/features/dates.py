"""The ways in which people write dates and times."""

from __future__ import annotations

import re
from collections.abc import Callable

_MONTH = (
    r"(jan(uary?)?|feb(ruary?)?|mar(ch)?|märz?|apr(il)?|ma[yi]|jun[ei]?|jul[yi]?|aug(ust)?"
    r"|sep(t(ember)?)?|o[ck]t(ober)?|nov(ember)?|de[cz](ember)?)\.?"
)
_WEEKDAY = r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? "
_YEAR, _FULL_YEAR = r"'?\d\d(\d\d)?", r"(19|20)\d\d"
_DAY, _MONTH_NUMBER = r"(0?[1-9]|[12]\d|3[01])(st|nd|rd|th)?", r"(0?[1-9]|1[0-2])"
_PERIOD = r"(q[1-4]|h[12]|[wm]\d\d?)"
_GAP = r"[-/., ]{0,2}"
_TIME = (
    r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)?( ?[ap]m)?( ?(z|utc|gmt|[ecmp][sd]t|ces?t|[-+]\d\d(:?\d\d)?))?"
)
_DATES = (
    r"\d{4}(?P<mark>[-/.])\d\d?(?P=mark)\d\d?",
    rf"\d\d?[-/]\d\d?[-/]{_YEAR}",
    rf"\d\d?\.\d\d?\.\d{{4}}|\d\d\.\d\d\.\d\d|{_DAY}\. ?{_MONTH_NUMBER}\. ?{_YEAR}",
    rf"{_FULL_YEAR}[-/]{_MONTH_NUMBER}|{_MONTH_NUMBER}[-/]{_FULL_YEAR}",
    rf"{_DAY}{_GAP}{_MONTH}({_GAP}{_YEAR})?",
    rf"{_MONTH}{_GAP}({_DAY}|({_DAY}{_GAP})?{_YEAR}|{_DAY} {_TIME} {_FULL_YEAR})",
    rf"{_FULL_YEAR}{_GAP}({_MONTH}({_GAP}{_DAY})?|{_PERIOD})",
    rf"(q[1-4]|[1-4]q|h[12]){_GAP}{_FULL_YEAR}|q[1-4][- ]'?\d\d",
)
_DATE = re.compile(
    rf"({_WEEKDAY})?({'|'.join(_DATES)})(([t: ]|, | at ){_TIME})?|{_TIME}|\d{{8}}t\d{{4,6}}z?",
    re.IGNORECASE,
)
_DIGITS = re.compile(rf"{_FULL_YEAR}(0[1-9]|1[0-2])((0[1-9]|[12]\d|3[01])(\d\d){{0,3}})?")
# A spreadsheet that loses a date's format shows the days since 1900.
_DIGITS_OR_DAYS = re.compile(rf"{_DIGITS.pattern}|[2-5]\d{{4}}(\.\d+)?")
_DATE_ITSELF = re.compile(r"(^|(?<!to)[ _.])(date|datum|fecha)$|^date[ _.]", re.IGNORECASE)
_DATE_NAME = re.compile(
    r"date|datum|fecha|day|month|period|time|yyyy|ymd|created|updated"
    r"|(^|[ _.])(dt|dob|ds|tag)($|[ _.])",
    re.IGNORECASE,
)


def is_date(text: str) -> bool:
    return _DATE.fullmatch(text) is not None


def dates_under(name: str) -> Callable[[str], object] | None:
    """The test for a date, if the name suggests them. Only that tells 20240131 from a quantity."""
    if not _DATE_NAME.search(name):
        return None
    digits = _DIGITS_OR_DAYS if _DATE_ITSELF.search(name) else _DIGITS
    return lambda text: digits.fullmatch(text) or is_date(text)
