"""The kinds of value that a column holds. Each is checked here, so that both databases take and refuse the same."""

import json
from collections.abc import Callable, Hashable
from copy import deepcopy
from datetime import UTC, date, datetime, time, timedelta
from decimal import MAX_PREC, Context, Decimal
from enum import Enum
from typing import Any, NamedTuple, get_args
from uuid import UUID

from sqlalchemy import Column, ColumnClause, types
from sqlalchemy.sql import functions

from odf.core import Clock
from odf.core.clock import moment
from odf.core.errors import UnstorableValue

EXACT = Context(prec=MAX_PREC)
_NOW = (functions.now, functions.current_timestamp)


def _text(value: str, declared: Any) -> str:
    if "\0" in value:
        raise ValueError("holds a NUL character")
    if not value.isascii():
        value.encode()  # raises for half of a surrogate pair
    if declared.length and len(value) > declared.length:
        raise ValueError(f"has {len(value)} characters, and its column takes {declared.length}")
    return str.__str__(value)


def _whole(value: int, declared: Any) -> int:
    if not -(2**63) <= value < 2**63:
        raise ValueError("is past 64 bits; use a Decimal column")
    return int(value)


def _float(value: float, declared: Any) -> float:
    if value != value:
        raise ValueError("is NaN; use None")
    return float(value) + 0.0  # SQLite has no negative zero


def _decimal(value: Decimal | int, declared: Any) -> Decimal:
    number = Decimal(value) or abs(Decimal(value))  # PostgreSQL has no negative zero
    if not number.is_finite() or not -1000 < number.adjusted() < 1000:
        raise ValueError(f"is {number}, which is out of range")
    if declared.precision is None and declared.scale is None:
        return number
    scale = declared.scale or 0
    padded = number.quantize(Decimal(1).scaleb(-scale), context=EXACT)
    if padded != number or (declared.precision and number and number.adjusted() >= declared.precision - scale):
        raise ValueError(f"is {number}, which Numeric({declared.precision}, {scale}) can't hold exactly")
    return padded


def instant(value: datetime, declared: Any = None) -> datetime:
    if value.utcoffset() is None:
        raise ValueError(f"is {value}, which has no time zone; give it one, as datetime.now(UTC) does")
    return value.astimezone(UTC)


def _day(value: date, declared: Any) -> date:
    if isinstance(value, datetime):
        raise ValueError("is a datetime, and its column holds a date")
    return value


def _time_of_day(value: time, declared: Any) -> time:
    if value.tzinfo is not None:
        raise ValueError("has a time zone, which a time column drops; use a datetime column")
    return value


def _span(value: timedelta, declared: Any) -> timedelta:
    if abs(value.days) > 100_000_000:
        raise ValueError(f"is {value}, which is out of range")
    return value


def _uuid(value: UUID | str, declared: Any) -> UUID | str:
    return UUID(str(value)) if declared.as_uuid else str(UUID(str(value)))


def _choice(value: Any, declared: Any) -> Any:
    if value not in declared.enums and not isinstance(value, declared.enum_class or ()):
        raise ValueError(f"is {value!r}, not one of {', '.join(declared.enums)}")
    return value


def _json(value: Any, declared: Any) -> Any:
    json.dumps(value, allow_nan=False)
    return value


class Kind(NamedTuple):
    declared: type
    sqlite: str
    postgresql: str
    accepts: Any = object
    check: Callable[[Any, Any], Any] = lambda value, declared: value


# Subclasses come before their bases. On SQLite a name with TEXT in it keeps digits from becoming floats.
_KINDS = [
    Kind(types.Enum, "TEXT", "TEXT", str | Enum, _choice),
    Kind(types.String, "TEXT", "TEXT", str, _text),
    Kind(types.Boolean, "BOOLEAN", "BOOLEAN", bool),
    Kind(types.Integer, "BIGINT", "BIGINT", int, _whole),
    Kind(types.Float, "DOUBLE PRECISION", "DOUBLE PRECISION", float | int, _float),
    Kind(types.Numeric, "DECIMAL_TEXT", "NUMERIC", Decimal | int, _decimal),
    Kind(types.DateTime, "TIMESTAMP", "TIMESTAMP WITH TIME ZONE", datetime, instant),
    Kind(types.Date, "DATE", "DATE", date, _day),
    Kind(types.Time, "TIME", "TIME WITHOUT TIME ZONE", time, _time_of_day),
    Kind(types.Interval, "BIGINT", "INTERVAL", timedelta, _span),
    Kind(types.LargeBinary, "BLOB", "BYTEA", bytes),
    Kind(types.Uuid, "UUID_TEXT", "UUID", UUID | str, _uuid),
    Kind(types.JSON, "JSON_TEXT", "JSON", object, _json),
]


def kind_of(declared: Any) -> Kind | None:
    kind = next((kind for kind in _KINDS if isinstance(declared, kind.declared)), None)
    wraps = isinstance(declared, types.TypeDecorator) and not isinstance(declared, types.PickleType)
    return kind or (kind_of(declared.impl_instance) if wraps else None)


class Field:
    """One column, and the attribute `key` that holds it."""

    def __init__(self, owner: str, key: str, column: Column[Any]) -> None:
        self.key, self.column, self.label = key, column, f"{owner}.{key}"
        kind = kind_of(column.type)
        assert kind
        self.kind, self._is_wrapped = kind, not isinstance(column.type, kind.declared)
        self.mutable = kind.declared is types.JSON or self._is_wrapped
        self.default: Any = _maker(column.default) or _maker(column.server_default)
        """If set, a function of the clock."""
        self.has_own_default = getattr(column.default, "is_callable", False)

    def differs(self, before: Any, after: Any) -> bool:
        """Python takes `1` and `True` as equal, and JSON does not."""
        return bool(before != after) or (self.kind.declared is types.JSON and repr(before) != repr(after))

    def check(self, values: dict[str, Any], dialect: Any, is_new: bool) -> None:
        """Refuse an entity's value if it would not come back as it went in, and else put it in its stored form."""
        column, value = self.column, values.get(self.key)
        try:
            if value is None:
                if not (column.nullable or (is_new and (column.server_default or column.default))):
                    raise ValueError("needs a value")
            elif isinstance(value, ColumnClause) and value.is_literal:
                pass  # a `server_default`
            elif not self._is_wrapped:
                values[self.key] = self._checked(value)
            elif convert := column.type.dialect_impl(dialect).bind_processor(dialect):
                convert(value)
        except (ValueError, TypeError, OverflowError) as error:
            raise UnstorableValue(f"{self.label} can't be stored: {error}") from None

    def as_key(self, value: Any) -> Any:
        """A key as a row would hold it. Raises `ValueError` if none can."""
        if self._is_wrapped:
            return value
        if value is not None and self.kind.declared is types.String:
            value = str(value)
        elif self.kind.declared is types.Integer and isinstance(value, str):
            value = int(value)
        return self._checked(value)

    def _checked(self, value: Any) -> Any:
        if not isinstance(value, accepts := self.kind.accepts):
            raise ValueError(f"is of type {type(value).__name__}, not {(*get_args(accepts), accepts)[0].__name__}")
        return self.kind.check(value, self.column.type)


def _maker(default: Any) -> Callable[[Clock], Any] | None:
    """For a default that can be known before the commit."""
    if getattr(default, "is_scalar", False):
        shared = isinstance(default.arg, Hashable)  # each entity gets a dict or list of its own
        return lambda clock: default.arg if shared else deepcopy(default.arg)
    if getattr(default, "is_callable", False):
        return lambda clock: default.arg(None)
    return (lambda clock: moment(clock.time())) if isinstance(getattr(default, "arg", None), _NOW) else None
