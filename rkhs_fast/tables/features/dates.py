"""Clocks: columns that say when a row was made, in any of the ways that people write that."""

from __future__ import annotations

import re

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.tables.cells import seconds_in
from rkhs_fast.tables.table import Column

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
    r"date|datum|fecha|day|month|period|time|yyyy|ymd|created|updated|stamp|[ _.]at$"
    r"|(^|[ _.])(dt|dob|ds|tag|ts|epoch)($|[ _.])",
    re.IGNORECASE,
)
# The years 2001 to 2039, in seconds and in thousandths, millionths and billionths of them.
_FIRST_EPOCH, _LAST_EPOCH, _TICKS = 1e9, 2.2e9, (1, 1e3, 1e6, 1e9)
_HOUR, _A_YEAR_OR_SO = 3600, 400 * 86400
_QUANTITY_NAME = re.compile(
    r"((run|up|life)_?time|elapsed|latency|duration|bytes|size|hz|price|amount)([ _.][mun]?s)?$",
    re.IGNORECASE,
)
_FEWEST_TICKS = 10


def is_clock(column: Column, is_duration: bool) -> bool:
    """Whether a filled column holds dates, timestamps, or times of day that only run forwards."""
    if column.kind == "clock":
        return True
    if is_duration:
        times = column.with_words_read(seconds_in).filled_numbers
        return bool(_DATE_NAME.search(column.name)) and _runs(times) and 0 <= times.max() < 86400
    if column.codes is not None and column.mostly(_DATE.fullmatch):
        return True
    # Only a name tells 20240131 from a quantity.
    is_named = _DATE_NAME.search(column.name) is not None
    digits = _DIGITS_OR_DAYS if _DATE_ITSELF.search(column.name) else _DIGITS
    if is_named and column.mostly(digits.fullmatch):
        return True
    return _is_epoch(column, is_named)


def _is_epoch(column: Column, is_named: bool) -> bool:
    """Whether it counts the time since 1970. The size of its numbers is not enough: it must also
    be named so, or move one way, or hold whole numbers in a narrower range than a quantity's."""
    numbers = column.filled_numbers
    sample = numbers[:: len(numbers) // 100 + 1]
    if not len(sample) or sample.max() < _FIRST_EPOCH or _QUANTITY_NAME.search(column.name):
        return False
    for seconds in (sample / ticks for ticks in _TICKS):
        recent = seconds[(seconds >= _FIRST_EPOCH) & (seconds < _LAST_EPOCH)]
        if len(recent) > 0.9 * len(sample):
            is_narrow = len(recent) >= _FEWEST_TICKS and _HOUR < np.ptp(recent) < _A_YEAR_OR_SO
            return is_named or _runs(numbers) or (bool(is_narrow) and column.is_whole)
    return False


def _runs(numbers: Array) -> bool:
    """Whether they move one way, but for a few rows that came late."""
    ups, downs = int(np.sum(numbers[1:] > numbers[:-1])), int(np.sum(numbers[1:] < numbers[:-1]))
    return max(ups, downs) >= _FEWEST_TICKS * max(min(ups, downs), 1)
