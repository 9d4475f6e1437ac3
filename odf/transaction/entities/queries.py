"""A user's `select()`, compiled once for all that differ from it only in their values."""

from collections.abc import Callable
from typing import Any

from sqlalchemy import Select
from sqlalchemy.util import LRUCache

from odf.core import OdfFrameworkException
from odf.transaction.entities.compilers import type_of
from odf.transaction.entities.shape import Shape
from odf.transaction.entities.table import reader


class Query:
    """`shape` is set if it selects whole entities. `tables` are those that it reads."""

    def __init__(self, statement: Any, key: Any, dialect: Any, include: Callable[[Any], Shape]) -> None:
        self.shape: Shape | None = None
        selected = statement.column_descriptions
        if any(isinstance(one["type"], type) for one in selected):
            if len(selected) > 1:
                raise OdfFrameworkException("a query selects one entity, or any columns, but not both")
            self.shape = include(selected[0]["type"])
            columns = [getattr(selected[0]["expr"], name) for name in self.shape.keys]
            statement = statement.with_only_columns(*columns, maintain_column_froms=True)
            if not statement._has_row_limiting_clause and not statement._distinct_on:
                statement._distinct = False  # each entity is given once anyway, and PostgreSQL can't compare JSON
        self._compiled = dialect.query_compiler(dialect, statement, cache_key=key)
        self._converters = {
            name: parameter.type.dialect_impl(dialect).bind_processor(dialect)
            for parameter, name in self._compiled.bind_names.items()
            if not parameter.expanding
        }
        self.tables: set[str] = self._compiled.tables
        self.from_driver = reader(dialect, map(type_of, statement.selected_columns))

    def bind(self, key: Any) -> tuple[str, list[Any]]:
        """The SQL, and the driver's parameters for the statement that `key` was made from."""
        given = key and self._compiled.construct_params(key.params, key.bindparams, escape_names=False)
        expanded = self._compiled.construct_expanded_state(given, escape_names=False)
        converters = self._converters | dict(expanded.processors)
        values = [(converters.get(name), expanded.parameters[name]) for name in expanded.positiontup]
        return expanded.statement, [convert(value) if convert else value for convert, value in values]


class Queries:
    def __init__(self, dialect: Any, include: Callable[[Any], Shape]) -> None:
        self._dialect, self._include = dialect, include
        self._known: LRUCache[object, Query] = LRUCache(500)

    def prepare(self, statement: Any) -> tuple[Query, str, list[Any]]:
        if not isinstance(statement, Select):
            raise OdfFrameworkException("a query is a select(); entities are written with create, update and delete")
        key = statement._generate_cache_key()  # as in SQLAlchemy's own caching recipe; None if it can't be cached
        query = self._known.get(key.key) if key else None
        if query is None:
            query = Query(statement, key, self._dialect, self._include)
            if key:
                self._known[key.key] = query
        return query, *query.bind(key)
