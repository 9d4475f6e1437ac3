"""How a file writes numbers and dates: as an option says, or as the other cells of the column show."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any

from odf.core import UsageError
from odf_files.figures import DAY_FIRST, MONTH_FIRST, as_date, as_number

Evidence = dict[str, dict[str, str]]
"""For each field, the decimal marks, date formats and currencies that its column proves, each with one such cell."""

_PLAIN = re.compile(r"[-+]?(?![1-9]\d{0,2}\.\d{3}\Z)\d+(\.\d+)?")
_EXPONENT = re.compile(r"[-+]?\d([.,]\d+)?[eE][-+]\d\d")
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:(?!.*[Mm]).*)?")
_ANY_DIGIT = str.maketrans("23456789", "11111111")
_CURRENCY = "currency "
_SAME_CURRENCY = {"€": "EUR", "£": "GBP", "US$": "USD"}


@dataclass(frozen=True)
class Notation:
    """How one file writes its numbers and dates.

    `look` takes a pass over the file, so it is asked only for a cell that needs it.
    """

    decimal: str | None = None
    date_format: str | None = None
    points: bool = False
    """Whether 1.234 is a little over one, as long as no cell shows a decimal comma."""
    by_place: bool = False
    """Whether the columns, which have no names, follow the order of the model's fields."""
    look: Callable[[], Evidence] = dict

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise UsageError(f"the decimal mark is '.' or ',', not {self.decimal!r}")
        if self.date_format and not _names_a_day(self.date_format):
            raise UsageError(f"a date format has a day, a month and a year, as in %d.%m.%Y; not {self.date_format}")

    def stored(self) -> dict[str, Any]:
        """As plain data, for a row that is checked again when its file is gone."""
        return vars(self) | {"look": self.look()}

    @classmethod
    def restored(cls, stored: Mapping[str, Any]) -> "Notation":
        return cls(**{**stored, "look": lambda: stored["look"]})

    def number(self, text: str, field: str, whole: bool) -> str:
        """Text that is not like a number is left for the model to refuse. A `whole` field takes no fraction."""
        if self.decimal != "," and _PLAIN.fullmatch(text):
            return text
        if not (found := as_number(text)):
            return f"{Decimal(text.replace(',', '.')):f}" if _EXPONENT.fullmatch(text) else text
        readings, currency = found
        if currency:
            self._check_currency(field)
        if self.decimal:
            if self.decimal not in readings:
                raise ValueError(f"is not a number with the decimal mark '{self.decimal}'")
            return readings[self.decimal]
        if not readings:
            raise ValueError("is not a number with either decimal mark")
        if value := self._settled(readings, field, (".", ","), "decimal marks", "--decimal"):
            return value
        marks = {mark for seen in self.look().values() for mark in ".," if mark in seen}  # of the other columns
        if whole and len(marks) == 1 and "." not in (value := readings[next(iter(marks))]):
            return value
        if self.points and not currency and "," not in text and "," not in marks:
            return readings["."]
        raise ValueError("depends on the decimal mark; give it with --decimal , or --decimal .")

    def moment(self, text: str, field: str) -> str:
        if _ISO.fullmatch(text) and not (self.date_format or "").startswith("%Y-"):
            return text
        if self.date_format:
            return self._formatted(text, self.date_format)
        if not (readings := as_date(text)):  # pydantic would read a bare number as seconds since 1970
            raise ValueError("is not a date like 2030-01-31; give its form with --date-format, such as %d.%m.%Y")
        if "" in readings:
            return readings[""]
        mark = next(iter(readings))[2]
        orders = DAY_FIRST.format(mark), MONTH_FIRST.format(mark)
        if value := self._settled(readings, field, orders, "orders of day and month", "--date-format"):
            return value
        raise ValueError(f"may have its day or its month first; say which with --date-format {' or '.join(orders)}")

    def _settled(self, readings: dict[str, str], field: str, ways: tuple[str, str], what: str, option: str) -> str:
        """The one reading that the cell and its column allow, or `""`."""
        first, *others = readings.values()
        if others == [first]:
            return first
        seen = self.look().get(field, {})
        proven = [way for way in ways if way in seen]
        if len(proven) > 1:
            advice = f"correct the file, or say which is right with {option}"
            raise ValueError(f"is in a column with two {what}, as in {seen[ways[0]]} and {seen[ways[1]]}; {advice}")
        return first if not others else readings[proven[0]] if proven else ""

    def _check_currency(self, field: str) -> None:
        """The sign is dropped, so it must be the same throughout."""
        cells = [cell for way, cell in self.look().get(field, {}).items() if way.startswith(_CURRENCY)]
        if len(cells) > 1:
            raise ValueError(f"is in a column with several currencies, as in {cells[0]} and {cells[1]}")

    @staticmethod
    def _formatted(text: str, date_format: str) -> str:
        for time in ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"):
            with suppress(ValueError, re.error):
                return datetime.strptime(text, date_format + time).isoformat()
        raise ValueError(f"is not a date in the form {date_format}")


def survey(rows: Iterable[tuple[int, Mapping[str, Any]]], columns: Mapping[str, tuple[str, bool]]) -> Evidence:
    """Each row comes with its number, and each field with its column and whether that holds dates."""
    evidence: Evidence = {field: {} for field in columns}
    for number, row in rows:
        for field, (column, has_dates) in columns.items():
            text = row.get(column)
            if type(text) is str and not text.isdigit():
                for way in _date_proofs(text) if has_dates else _number_proofs(text.translate(_ANY_DIGIT)):
                    if way not in evidence[field]:
                        evidence[field][way] = f"'{text}' (row {number})"
    return evidence


@lru_cache(4096)
def _date_proofs(text: str) -> list[str]:
    orders = list(as_date(text))
    return orders if len(orders) == 1 and orders[0] else []


@lru_cache(4096)
def _number_proofs(text: str) -> list[str]:
    readings, currency = as_number(text) or ({}, None)
    marks = list(readings) if len(readings) == 1 else []
    return marks + ([_CURRENCY + _SAME_CURRENCY.get(currency, currency)] if currency else [])


def _names_a_day(date_format: str) -> bool:
    """A slip such as %M for the month would put every date in January. A month alone stands for its first day."""
    day = datetime(2030, 12, 1, tzinfo=UTC)
    try:
        return datetime.strptime(day.strftime(date_format), date_format).date() == day.date()
    except (ValueError, re.error):
        return False
