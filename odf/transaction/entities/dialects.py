"""SQLAlchemy's dialects, changed to use a use case's table names and to keep decimals and instants exact."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import partial
from typing import Any

from sqlalchemy import types
from sqlalchemy.dialects import registry
from sqlalchemy.sql import operators

from odf.transaction.entities.columns import EXACT, instant, kind_of

_ARITHMETIC = {operators.add: "add", operators.sub: "subtract", operators.mul: "multiply"}


def dialect_for(name: str, prefix: str) -> Any:
    base: Any = registry.load("sqlite" if name == "sqlite" else "postgresql.psycopg")
    compilers = (_DecimalsAsText, _Prefixed) if name == "sqlite" else (_Prefixed,)
    own = (_DecimalText, _InstantText, _Microseconds) if name == "sqlite" else (_Decimal, _Instant)
    adapted = dict(zip((types.Numeric, types.DateTime, types.Interval), own, strict=False))
    members = {
        "prefix": prefix,
        "statement_compiler": type("Compiler", (*compilers, base.statement_compiler), {}),
        "type_compiler_cls": type("TypeCompiler", (_TypeNames, base.type_compiler_cls), {}),
        "colspecs": base.colspecs | {types.Float: types.Float, types.Enum: types.Enum} | adapted,
        "supports_native_enum": False,
    }
    style = "qmark" if name == "sqlite" else "format"
    return type(base.__name__, (base,), members)(dbapi=base.import_dbapi(), paramstyle=style)


class _TypeNames:
    dialect: Any

    def process(self, declared: Any, **options: Any) -> Any:
        kind = kind_of(declared)
        return getattr(kind, self.dialect.name) if kind else super().process(declared, **options)  # type: ignore[misc]


class _Prefixed:
    """Reads `email` from `ds_uc_<code>_email AS email`, and notes in `tables` which ones the statement reads."""

    dialect: Any
    preparer: Any

    def __init__(self, *arguments: Any, **options: Any) -> None:
        self.tables: set[str] = set()
        super().__init__(*arguments, **options)

    def visit_table(self, table: Any, **options: Any) -> str:
        text: str = super().visit_table(table, **options)  # type: ignore[misc]
        if not text:
            return text
        self.tables.add(table.name)
        stored, alias = f'"{self.dialect.prefix}{table.name}"', options.get("enclosing_alias")
        return stored if alias is not None and alias.element is table else f"{stored} AS {text.split(' AS ')[-1]}"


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


class _Decimal(types.Numeric[Decimal]):
    def bind_processor(self, dialect: Any) -> Callable[[Any], Any]:
        return self.result_processor(dialect, None)

    def result_processor(self, dialect: Any, coltype: Any) -> Callable[[Any], Any]:
        return lambda value: None if value is None else _number(value)


class _DecimalText(_Decimal):
    def bind_processor(self, dialect: Any) -> Callable[[Any], Any]:
        return lambda value: None if value is None else f"{_number(value):f}"


def _number(value: object) -> Decimal:
    return Decimal(str(value))


def _is_decimal(expression: Any) -> bool:
    kind = kind_of(expression.type)
    return kind is not None and kind.declared is types.Numeric


class _DecimalsAsText:
    """SQLite has only floats, so a query compares, adds up and multiplies decimals with the functions below."""

    process: Any

    def visit_column(self, column: Any, **options: Any) -> str:
        text: str = super().visit_column(column, **options)  # type: ignore[misc]
        return f"{text} COLLATE decimal" if _is_decimal(column) and options.get("include_table", True) else text

    def visit_bindparam(self, parameter: Any, **options: Any) -> str:
        text: str = super().visit_bindparam(parameter, **options)  # type: ignore[misc]
        exact = _is_decimal(parameter) and not parameter.expanding and not options.get("literal_binds")
        return _as_decimal(text) if exact else text

    def visit_binary(self, binary: Any, **options: Any) -> Any:
        if binary.operator not in _ARITHMETIC or not _is_decimal(binary) or options.get("literal_binds"):
            return super().visit_binary(binary, **options)  # type: ignore[misc]
        left, right = (self.process(side, **options) for side in (binary.left, binary.right))
        return _as_decimal(f"decimal_{_ARITHMETIC[binary.operator]}({left}, {right})")

    def visit_function(self, function: Any, **options: Any) -> str:
        text: str = super().visit_function(function, **options)  # type: ignore[misc]
        if not _is_decimal(function):
            return text
        return _as_decimal(f"decimal_{text}" if function.name.lower() == "sum" else text)


def _as_decimal(sql: str) -> str:
    return f"CAST({sql} AS TEXT) COLLATE decimal"


def teach_decimals(connection: Any) -> None:
    connection.create_collation("decimal", lambda left, right: int(Decimal(left).compare(Decimal(right))))
    connection.create_aggregate("decimal_sum", 1, _Sum)
    for name in _ARITHMETIC.values():
        connection.create_function(f"decimal_{name}", 2, partial(_calculate, getattr(EXACT, name)))


def _calculate(operation: Callable[[Decimal, Decimal], Decimal], left: object, right: object) -> str | None:
    return None if left is None or right is None else f"{operation(_number(left), _number(right)):f}"


class _Sum:
    total: str | None = None

    def step(self, value: object) -> None:
        if value is not None:
            self.total = _calculate(EXACT.add, self.total or 0, value)

    def finalize(self) -> str | None:
        return self.total
