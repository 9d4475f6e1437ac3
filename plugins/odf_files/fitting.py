"""Prepares a row's cells for a pydantic model, so that no figure is read in a way that its writer did not mean."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any, Literal, get_args, get_origin

from pydantic import AliasChoices, BaseModel, ValidationError
from pydantic.fields import FieldInfo

from odf.core import UsageError, values
from odf.core.typed import describe_invalid

_ERRORS = {"#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"}
_PLAIN = re.compile(r"[-+]?\d+(\.\d+)?")
_THOUSANDS_OR_NOT = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}")
_WRITTEN = re.compile(r"[-+]?\d[\d.,'’ \u202f]*")  # noqa: RUF001
_EXPONENT = re.compile(r"[-+]?\d(\.\d+)?[eE][-+]\d\d")
_SHORTENED = re.compile(r"[-+]?\d([.,]\d+)?[eE]\+\d\d")
_GROUPED = {
    mark: re.compile(rf"([-+]?(?:\d+|[1-9]\d{{0,2}}(?:[{other}'’ \u202f]\d{{3}})+))(?:[{mark}](\d+))?")  # noqa: RUF001
    for mark, other in (".,", ",.")
}


@dataclass(frozen=True)
class Notation:
    """How a file writes figures as text. With `points`, 1.234 is known to be a little over one."""

    decimal: str | None = None
    date_format: str | None = None
    points: bool = False

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise UsageError(f"the decimal mark is '.' or ',', not {self.decimal!r}")
        if self.date_format and not _names_a_day(self.date_format):
            raise UsageError(f"a date format has a day, a month and a year, as in %d.%m.%Y; not {self.date_format}")

    def number(self, text: str) -> str:
        if not _WRITTEN.fullmatch(text):
            return f"{Decimal(text):f}" if _EXPONENT.fullmatch(text) else text
        if self.decimal:
            if not (parts := _GROUPED[self.decimal].fullmatch(text)):
                raise ValueError(f"is not a number with the decimal mark '{self.decimal}'")
            return re.sub(r"[^-\d]", "", parts[1]) + (f".{parts[2]}" if parts[2] else "")
        if _PLAIN.fullmatch(text) and (self.points or not _THOUSANDS_OR_NOT.fullmatch(text)):
            return text
        raise ValueError("depends on the decimal mark; give it with --decimal , or --decimal .")

    def moment(self, text: str) -> str:
        if text[4:5] == "-" and not (self.date_format or "").startswith("%Y-"):
            return text
        if not self.date_format:  # pydantic would read a bare number as seconds since 1970
            raise ValueError("is not a date like 2030-01-31; give its form with --date-format, such as %d.%m.%Y")
        for time in ("", " %H:%M", " %H:%M:%S"):
            with suppress(ValueError, re.error):
                return datetime.strptime(text, self.date_format + time).isoformat()
        raise ValueError(f"is not a date in the form {self.date_format}")


def _names_a_day(date_format: str) -> bool:
    """A slip such as %M for the month would put every date in January. A month alone stands for its first day."""
    day = datetime(2030, 12, 1, tzinfo=UTC)
    try:
        return datetime.strptime(day.strftime(date_format), date_format).date() == day.date()
    except (ValueError, re.error):
        return False


class _Field:
    def __init__(self, name: str, field: FieldInfo) -> None:
        kinds, alias = _kinds(field.annotation), field.validation_alias
        aliases = alias.choices if isinstance(alias, AliasChoices) else [alias]
        self.names = [*(one for one in aliases if isinstance(one, str)), name]
        self.key = self.names[0]
        self.choices = {str(one): one for kind in kinds if get_origin(kind) is Literal for one in get_args(kind)}
        self.required, self.nullable, self.is_text = field.is_required(), type(None) in kinds, str in kinds
        self.is_number = not self.is_text and bool(kinds & {int, float, Decimal})
        self.is_date = not self.is_text and any(_is_date(kind) for kind in kinds)

    def read(self, cell: Any, notation: Notation) -> Any:
        if self.choices and str(cell) in self.choices:
            return self.choices[str(cell)]
        if type(cell) is not str:
            if self.is_date and not isinstance(cell, date):
                return notation.moment(str(cell))
            return str(cell) if self.is_text else cell
        if cell in _ERRORS:
            raise ValueError("is a spreadsheet's error, not a value")
        if _SHORTENED.fullmatch(cell) and _has_lost_digits(Decimal(cell.replace(",", "."))):
            raise ValueError("may have lost digits, as a long number does when a spreadsheet saves it as CSV")
        if self.is_number and not cell.isdigit():
            return notation.number(cell)
        return notation.moment(cell) if self.is_date else cell


class Fitting:
    """Matches one file's columns to a model's fields, whatever their letter case, spaces and underscores."""

    def __init__(self, model: type[BaseModel], notation: Notation) -> None:
        self._notation = notation
        fields = [_Field(name, field) for name, field in model.model_fields.items()]
        self._exact = {field.key: field for field in fields}
        self._loose = {_loosely(one): field for field in fields for one in field.names}
        self._columns: dict[str, _Field | None] = {}

    def fit(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """An empty cell leaves its field to its default, or to `None`, or missing."""
        fitted, problems = {}, []
        for column, cell in row.items():
            field = self._columns[column] if column in self._columns else self._match(column, row)
            if field is None:
                fitted[column] = cell
            elif cell != "":
                try:
                    fitted[field.key] = field.read(cell, self._notation)
                except ValueError as error:
                    problems.append(f"column '{column}': '{str(cell)[:50]}' {error}")
            elif field.required and field.nullable:
                fitted[field.key] = None
        if problems:
            raise UsageError("; ".join(problems))
        return fitted

    def columns(self, row: Mapping[str, Any]) -> dict[str, str]:
        """The column of each field that has one."""
        return {field.key: column for column in row if (field := self._match(column, row))}

    def _match(self, column: str, row: Mapping[str, Any]) -> _Field | None:
        field = self._exact.get(column)
        if not field and (field := self._loose.get(_loosely(column))):
            if field.key in row:
                field = None
            elif rival := next((one for one in row if one != column and self._loose.get(_loosely(one)) is field), None):
                raise UsageError(f"columns '{column}' and '{rival}' both stand for '{field.key}'; rename one")
        self._columns[column] = field
        return field


def typed(model: type[BaseModel], fitted: dict[str, Any]) -> dict[str, Any]:
    """Fitted cells, with the model's fields checked and typed. Raises `UsageError` for those that are wrong."""
    own = {name: cell for name, cell in fitted.items() if not name.startswith("_sys_")}
    try:
        return fitted | values.of_model(model.model_validate(own))
    except ValidationError as error:
        raise UsageError(describe_invalid(error, "column")) from None


def column_named(name: str, row: Mapping[str, Any]) -> str | None:
    return name if name in row else next((column for column in row if _loosely(column) == _loosely(name)), None)


def _has_lost_digits(number: Decimal) -> bool:
    return number.adjusted() >= max(11, len(number.as_tuple().digits))


def _loosely(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()


def _kinds(annotation: Any) -> set[Any]:
    inner = [one for one in get_args(annotation) if isinstance(one, type) or get_args(one)]
    return set[Any]().union(*map(_kinds, inner)) if inner else {annotation}


def _is_date(kind: Any) -> bool:
    """Also pydantic's own, such as `PastDate` and `AwareDatetime`, which are no subclasses."""
    return getattr(kind, "__name__", "").lower().endswith(("date", "datetime"))
