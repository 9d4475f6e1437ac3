"""What a stored number stands for. Only its format tells a date, or an id with leading zeros, from an amount."""

import re
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from functools import partial
from typing import Any

Reading = Callable[[float], Any]

_BUILT_IN = {
    **dict.fromkeys([*range(14, 18), *range(27, 32), *range(34, 37), *range(50, 59), *range(71, 75), 81], "d"),
    **dict.fromkeys([*range(18, 23), 32, 33, 45, 47, 75, 76, 77, 78, 80], "h"),
    **dict.fromkeys([46, 79], "[h]"),
}
"""The formats that a file names by number alone, East Asian and Thai ones too, as a date, a time or a duration."""
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[(?!h+\]|m+\]|s+\])[^\]]*\]|general|standard|(?<=s)[.,]0+')
_PADDED = re.compile(r'(?:\[\$-\w+\])?(?:"([^"]*)")?(0[0 -]*0)(?:;.*)?')
"""A number format with leading zeros: its locale, its prefix, its places, and its sections for other values."""


def reading_of(code: str | None, format_id: int, from_1904: bool) -> Reading:
    """How to read the numbers that have one format. It has no `code` if it is built in."""
    code = code or _BUILT_IN.get(format_id, "")
    marks = _LITERAL.sub("", code.lower()).partition(";")[0]
    if "[" in marks:
        return duration
    if re.search("[dmyhs]", marks) and not re.search("[0#]", marks):
        return partial(_moment, from_1904, bool(re.search("[hs]", marks)))
    padded = _PADDED.fullmatch(code.replace("\\", ""))
    return partial(_padded, padded[1] or "", padded[2]) if padded else number


def number(value: float) -> int | float:
    if isinstance(value, int):
        return value
    value = float(f"{value:.15g}")  # all that a spreadsheet shows: 0.1 + 0.2 is saved as 0.30000000000000004
    return int(value) if value.is_integer() and abs(value) < 1e15 else value


def duration(days: float) -> str:
    return str(_span(days))


def iso_moment(text: str, timed: bool) -> date | str:
    """A date, unless it has a time of day or its format is `timed`."""
    if text[4:5] != "-":
        return str(time.fromisoformat(text))
    moment = datetime.fromisoformat(text).replace(tzinfo=None)
    return moment if timed or moment.time() != time() else moment.date()


def _moment(from_1904: bool, timed: bool, value: float) -> Any:
    if not 0 <= value < (2_957_004 if from_1904 else 2_958_466):  # the end of the year 9999
        return number(value)
    if from_1904:
        moment = datetime(1904, 1, 1) + _span(value)
    else:
        moment = datetime(1899, 12, 31 if value < 60 else 30) + _span(value)  # Excel counts a 29 February 1900
    if value < 1:
        return str(moment.time())
    return moment if timed or moment.time() != time() else moment.date()


def _span(days: float) -> timedelta:
    return timedelta(milliseconds=round(days * 86_400_000))


def _padded(prefix: str, pattern: str, value: float) -> int | float | str:
    """7 shown as 007."""
    value, places = number(value), pattern.count("0")
    if not isinstance(value, int) or not 0 <= value < 10**places:
        return value
    return prefix + pattern.replace("0", "{}").format(*str(value).zfill(places))
