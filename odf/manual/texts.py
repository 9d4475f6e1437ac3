"""Reading a value as a person typed it, and saying what is wrong with it. Forms and corrections both use this."""

import math
import re
from datetime import date, datetime, time, tzinfo
from decimal import Decimal
from typing import Any
from uuid import UUID

from pydantic import BaseModel, TypeAdapter, ValidationError

from odf.core.clock import read_datetime

_NUMBER = "give a number such as 1250.50, with a point for decimals and no separators for thousands"
HINTS: dict[type, str] = {
    int: "give a whole number, without separators",
    float: _NUMBER,
    Decimal: _NUMBER,
    bool: "give true or false",
    date: "give a day that exists, as year-month-day, such as 2030-01-31",
    datetime: "give a day that exists and a time, such as 2030-01-31 08:00",
    time: "give a time of day such as 08:00",
    UUID: "give a UUID",
}
_SHAPES: dict[type, str] = {
    int: r"[+-]?\d{1,4000}",
    float: r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?",
    date: r"\d{4}-\d\d-\d\d",
    datetime: r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d.*",
    time: r"\d\d:\d\d.*",
}
_UNREAD: dict[str, type] = {
    "int_parsing": int, "int_from_float": int, "float_parsing": float, "decimal_parsing": Decimal,
    "bool_parsing": bool, "date_parsing": date, "date_from_datetime_parsing": date, "time_parsing": time,
    "datetime_parsing": datetime, "datetime_from_date_parsing": datetime,
}  # fmt: skip


def read(kind: type, text: str, zone: tzinfo | None = None) -> Any:
    """The text as one of the types in `HINTS`, or a `ValueError` that says what to type.

    A datetime that names no zone is in `zone`.
    """
    text = text.strip()
    try:
        if not re.fullmatch(_SHAPES.get(float if kind is Decimal else kind, ".+"), text):
            raise ValueError
        if kind is datetime:
            moment = read_datetime(text)
            return moment.replace(tzinfo=moment.tzinfo or zone)
        value: Any = TypeAdapter(kind).validate_python(text) if kind in (bool, date, time) else kind(text)
        if kind is float and not math.isfinite(value):
            raise ValueError
    except (ValueError, KeyError, OverflowError):
        raise ValueError(HINTS[kind]) from None
    return value


def problems_of(error: ValidationError, model: type[BaseModel] | None = None) -> dict[str, str]:
    """A message for each place, such as `lines.0.price`. With its `model`, a place starts with a name, not an alias."""
    names = {field.alias: name for name, field in model.model_fields.items()} if model else {}
    problems: dict[str, str] = {}
    for problem in error.errors():
        place = [str(step) for step in problem["loc"]]
        place[:1] = [names.get(first, first) for first in place[:1]]
        kind = _UNREAD.get(problem["type"])
        problems.setdefault(".".join(place), HINTS[kind] if kind else problem["msg"].removeprefix("Value error, "))
    return problems


def problem_inside(path: list[str], why: str) -> str:
    """Such as "item 2, price: ...". People count a list's items from 1."""
    inside = ", ".join(f"item {int(step) + 1}" if step.isdecimal() else step for step in path)
    return f"{inside}: {why}" if inside else why
