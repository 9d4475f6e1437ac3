"""SQLAlchemy's dialects, changed to use a use case's table names and to keep decimals and instants exact."""

import json
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from sqlalchemy import types
from sqlalchemy.dialects import registry

from odf.core import Clock
from odf.entities.columns import instant, kind_of
from odf.entities.compilers import OnPostgres, OnSqlite, UncastIntegers
from odf.entities.driver import Diverting
from odf.entities.functions import number


def plain_dialect(name: str, *additions: type, paramstyle: str | None = None, **members: Any) -> Any:
    """odf's types, under the names that tables have in the database."""
    base: Any = registry.load("sqlite" if name == "sqlite" else "postgresql.psycopg")
    own = (_DecimalText, _InstantText, _Microseconds, _UuidText) if name == "sqlite" else (_Decimal, _Instant)
    adapted = dict(zip((types.Numeric, types.DateTime, types.Interval, types.Uuid), own, strict=False))
    adapted[types.JSON] = type("Json", (_Json, base.colspecs[types.JSON]), {})
    members |= {
        "type_compiler_cls": type("TypeCompiler", (_TypeNames, base.type_compiler_cls), {}),
        "statement_compiler": type("Compiler", (UncastIntegers, base.statement_compiler), {}),
        "colspecs": base.colspecs | {types.Float: types.Float, types.Enum: types.Enum} | adapted,
        "supports_native_enum": False,
        "supports_statement_cache": True,
    }
    style = "qmark" if name == "sqlite" else paramstyle or "numeric_dollar"
    return type(base.__name__, (*additions, base), members)(dbapi=base.import_dbapi(), paramstyle=style)


def dialect_for(name: str, prefix: str, clock: Clock) -> Any:
    """For the models, whose tables have short names."""
    dialect = plain_dialect(name, Diverting, prefix=prefix, clock=clock)
    compiler = OnSqlite if name == "sqlite" else OnPostgres
    dialect.statement_compiler = type("Compiler", (compiler, dialect.statement_compiler), {})
    dialect.insert_returning = dialect.update_returning = dialect.use_insertmanyvalues = False  # nothing comes back
    return dialect


class _Json:
    def bind_processor(self, dialect: Any) -> Callable[[Any], Any]:
        return lambda value: None if value is None else json.dumps(value, allow_nan=False)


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
