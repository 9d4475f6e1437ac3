"""SQLAlchemy's dialects, changed to use a use case's table names and to keep decimals and instants exact."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from sqlalchemy import types
from sqlalchemy.dialects import registry

from odf.core import Clock
from odf.transaction.entities.columns import instant, kind_of
from odf.transaction.entities.compilers import OnPostgres, OnSqlite
from odf.transaction.entities.functions import number


def dialect_for(name: str, prefix: str, clock: Clock) -> Any:
    base: Any = registry.load("sqlite" if name == "sqlite" else "postgresql.psycopg")
    own = (_DecimalText, _InstantText, _Microseconds, _UuidText) if name == "sqlite" else (_Decimal, _Instant)
    adapted = dict(zip((types.Numeric, types.DateTime, types.Interval, types.Uuid), own, strict=False))
    members = {
        "prefix": prefix,
        "clock": clock,
        "query_compiler": type("Compiler", (OnSqlite if name == "sqlite" else OnPostgres, base.statement_compiler), {}),
        "type_compiler_cls": type("TypeCompiler", (_TypeNames, base.type_compiler_cls), {}),
        "colspecs": base.colspecs | {types.Float: types.Float, types.Enum: types.Enum} | adapted,
        "supports_native_enum": False,
    }
    style = "qmark" if name == "sqlite" else "numeric_dollar"
    return type(base.__name__, (base,), members)(dbapi=base.import_dbapi(), paramstyle=style)


class _TypeNames:
    dialect: Any

    def process(self, declared: Any, **options: Any) -> Any:
        kind = kind_of(declared)
        return getattr(kind, self.dialect.name) if kind else super().process(declared, **options)  # type: ignore[misc]


class _Instant(types.DateTime):
    def bind_processor(self, dialect: Any) -> Callable[[Any], Any]:
        return lambda value: value and instant(value)

    def result_processor(self, dialect: Any, coltype: Any) -> Callable[[Any], Any]:
        return lambda value: value and value.astimezone(UTC)


class _InstantText(types.DateTime):
    """UTC in SQLite's own spelling, at one width, so that texts sort as their instants do."""

    def bind_processor(self, dialect: Any) -> Callable[[Any], Any]:
        return lambda value: value and instant(value).replace(tzinfo=None).isoformat(" ", "microseconds")

    def result_processor(self, dialect: Any, coltype: Any) -> Callable[[Any], Any]:
        return lambda text: text and datetime.fromisoformat(text).replace(tzinfo=UTC)


class _Microseconds(types.Interval):
    cache_ok = True

    def bind_processor(self, dialect: Any) -> Callable[[Any], Any]:
        return lambda value: None if value is None else value // timedelta(microseconds=1)

    def result_processor(self, dialect: Any, coltype: Any) -> Callable[[Any], Any]:
        return lambda value: None if value is None else timedelta(microseconds=value)


class _UuidText(types.Uuid[Any]):
    def bind_processor(self, dialect: Any) -> Callable[[Any], Any]:
        return lambda value: None if value is None else UUID(str(value)).hex


class _Decimal(types.Numeric[Decimal]):
    def bind_processor(self, dialect: Any) -> Callable[[Any], Any]:
        return self.result_processor(dialect, None)

    def result_processor(self, dialect: Any, coltype: Any) -> Callable[[Any], Any]:
        return lambda value: None if value is None else number(value)


class _DecimalText(_Decimal):
    def bind_processor(self, dialect: Any) -> Callable[[Any], Any]:
        return lambda value: None if value is None else f"{number(value):f}"
