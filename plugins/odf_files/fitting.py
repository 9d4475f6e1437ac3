"""Prepares a row's cells for a pydantic model, so that no figure is read in a way that its writer did not mean."""

import re
from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from itertools import count, takewhile
from typing import Any, Literal, TypeVar, get_args, get_origin

from pydantic import AliasChoices, BaseModel, ValidationError
from pydantic.fields import FieldInfo

from odf.core import UsageError, values
from odf.core.typed import describe_invalid
from odf_files.cells import is_error, letter, repeated
from odf_files.notation import Notation

M = TypeVar("M", bound=BaseModel)
_SHORTENED = re.compile(r"[-+]?\d([.,]\d+)?[eE]\+\d\d")


class _Field:
    def __init__(self, name: str, field: FieldInfo) -> None:
        kinds, alias = _kinds(field.annotation), field.validation_alias
        aliases = alias.choices if isinstance(alias, AliasChoices) else [alias]
        self.names = [*(one for one in aliases if isinstance(one, str)), name]
        self.key = self.names[0]
        self.choices = {str(one): one for kind in kinds if get_origin(kind) is Literal for one in get_args(kind)}
        self.required, self.nullable, self.is_text = field.is_required(), type(None) in kinds, str in kinds
        self.is_number = not self.is_text and bool(kinds & {int, float, Decimal})
        self.is_whole = not kinds & {float, Decimal}
        self.is_date = not self.is_text and any(_is_date(kind) for kind in kinds)

    def read(self, cell: Any, notation: Notation) -> Any:
        if self.choices and str(cell) in self.choices:
            return self.choices[str(cell)]
        if type(cell) is not str:
            if self.is_date and not isinstance(cell, date):
                return notation.moment(str(cell), self.key)
            return str(cell) if self.is_text else cell
        if cell[0] in "#E" and is_error(cell):
            raise ValueError("is a spreadsheet's error, not a value")
        if _SHORTENED.fullmatch(cell) and _has_lost_digits(Decimal(cell.replace(",", "."))):
            raise ValueError("may have lost digits, as a long number does when a spreadsheet saves it as CSV")
        if self.is_number and not cell.isdigit():
            return notation.number(cell, self.key, self.is_whole)
        return notation.moment(cell, self.key) if self.is_date else cell


class Fitting:
    """Matches one file's columns to a model's fields, whatever their letter case, spaces and underscores."""

    def __init__(self, model: type[BaseModel], notation: Notation) -> None:
        self._notation = notation
        fields = [_Field(name, field) for name, field in model.model_fields.items()]
        self._exact = {field.key: field for field in fields}
        self._loose = {_loosely(one): field for field in fields for one in field.names}
        if notation.by_place and not any(re.fullmatch("[A-Z]{1,2}", key) for key in self._exact):
            self._exact |= {letter(place): field for place, field in enumerate(fields)}
            self._loose = {}
        self._columns: dict[str, _Field | None] = {}
        self._repeats: list[tuple[str, str]] = []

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
        for column, again in self._repeats:
            if row.get(again, "") not in ("", row.get(column)):
                advice = f"rename one, or give the model a field for '{again}'"
                problems.append(f"two columns are named '{column}', and they differ; {advice}")
        if problems:
            raise UsageError("; ".join(problems))
        return fitted

    def columns(self, row: Mapping[str, Any]) -> dict[str, str]:
        """The column of each field that has one."""
        return {field.key: column for column in row if (field := self._match(column, row))}

    def figure_columns(self, row: Mapping[str, Any]) -> dict[str, tuple[str, bool]]:
        """The column of each field for numbers or dates, and whether it is for dates."""
        fields = {key: (column, self._exact[key]) for key, column in self.columns(row).items()}
        return {key: (column, one.is_date) for key, (column, one) in fields.items() if one.is_date or one.is_number}

    def _match(self, column: str, row: Mapping[str, Any]) -> _Field | None:
        field = self._exact.get(column)
        if not field and (field := self._loose.get(_loosely(column))):
            if field.key in row:
                field = None
            elif rival := next((one for one in row if one != column and self._loose.get(_loosely(one)) is field), None):
                raise UsageError(f"columns '{column}' and '{rival}' both stand for '{field.key}'; rename one")
        if field and column not in self._columns:
            again = takewhile(row.__contains__, (repeated(column, turn) for turn in count(2)))
            self._repeats += [(column, one) for one in again if _loosely(one) not in self._loose]
        self._columns[column] = field
        return field


def typed(model: type[BaseModel], fitted: dict[str, Any]) -> dict[str, Any]:
    """Fitted cells, with the model's fields checked and typed. Raises `UsageError` for those that are wrong."""
    return fitted | values.of_model(validated(model, fitted))


def validated(model: type[M], fitted: dict[str, Any]) -> M:
    try:
        return model.model_validate({name: cell for name, cell in fitted.items() if not name.startswith("_sys_")})
    except ValidationError as error:
        raise UsageError(describe_invalid(error, "column")) from None


def column_named(name: str, row: Mapping[str, Any]) -> str | None:
    return name if name in row else next((column for column in row if _loosely(column) == _loosely(name)), None)


def _has_lost_digits(number: Decimal) -> bool:
    return number.adjusted() >= max(11, len(number.as_tuple().digits))


def _loosely(name: str) -> str:
    return re.sub(r"[\s_()-]", "", name).casefold()


def _kinds(annotation: Any) -> set[Any]:
    inner = [one for one in get_args(annotation) if isinstance(one, type) or get_args(one)]
    return set[Any]().union(*map(_kinds, inner)) if inner else {annotation}


def _is_date(kind: Any) -> bool:
    """Also pydantic's own, such as `PastDate` and `AwareDatetime`, which are no subclasses."""
    return getattr(kind, "__name__", "").lower().endswith(("date", "datetime"))
