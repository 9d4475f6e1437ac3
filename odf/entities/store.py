"""The entity tables of one use case, and SQLAlchemy's way to them."""

import threading
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any
from weakref import WeakSet

import sqlalchemy
from sqlalchemy import NullPool, Table, bindparam, select
from sqlalchemy.orm import lazyload

from odf.core import UsageError
from odf.engine import Engine
from odf.entities import driver, migrations, schema
from odf.entities.dialects import dialect_for
from odf.entities.flushing import Shortcut
from odf.entities.functions import teach
from odf.entities.mapping import ENTITY, SESSION, Mapping, mapping_of
from odf.entities.model import TransactionalEntity
from odf.entities.repository import running_session
from odf.entities.session import EntitySession
from odf.store import Link

MAX_NAME = 63
_NUMBERS = 100
_READ_ONLY = {
    "sqlite": "PRAGMA query_only = ON",
    "postgresql": "SET default_transaction_read_only = on; RESET enable_seqscan",
}


class Store:
    def __init__(self, engine: Engine, prefix: str, is_open: bool) -> None:
        self.engine, self.database, self.prefix = engine, engine.database, prefix
        self.dialect = dialect_for(self.database.name, prefix, engine.clock)
        self.schema = schema.Schema(self.database.name, prefix)
        self.models: dict[type, Mapping] = {}
        self.tables: dict[str, Table] = {}
        self.migrations: int | None = None
        """How many the tables had been through when they were compared with the models."""
        self.idle: list[EntitySession] = []
        """Sessions between two steps. Making one costs as much as a read."""
        self.selection = cache(_selection)
        self.shortcut: Callable[[Any], Shortcut] = cache(lambda model: Shortcut(self, self.include(model)))
        self._sql = self._sql_engine(driver.Connection)
        self._is_open = is_open
        self._lock = threading.RLock()
        self._taught: WeakSet[Link] = WeakSet()
        self._numbers: Iterator[int] = iter(())

    def include(self, model: Any) -> Mapping:
        """Make an entity part of the use case, with all that it is related to."""
        if model not in self.models:
            with self._lock:
                models, tables = self.with_neighbours([model])
                if self._is_open:
                    self.engine.persist(partial(migrations.bring_up_to_date, self, tables.values()))
                self.tables, self.models = tables, models
        return self.models[model]

    def open(self) -> None:
        with self._lock:
            migrations.bring_up_to_date(self, self.tables.values())
            self._is_open = True

    def look(self) -> list[str]:
        return migrations.preview(self)

    def with_neighbours(self, waiting: list[Any]) -> tuple[dict[type, Mapping], dict[str, Table]]:
        models, tables = dict(self.models), dict(self.tables)
        while waiting:
            if (model := waiting.pop()) in models:
                continue
            if not (isinstance(model, type) and issubclass(model, TransactionalEntity) and hasattr(model, "__table__")):
                raise UsageError(f"an entity is a class that extends TransactionalEntity, not {model!r}")
            mapping = models[model] = mapping_of(model)
            links = [one.secondary for one in mapping.mapper.relationships if one.secondary is not None]
            for table in (*mapping.mapper.tables, *links):
                if (twin := tables.setdefault(table.name.lower(), table)) is not table:
                    names = " and ".join(str(one.info.get(ENTITY, one)) for one in (twin, table))
                    raise UsageError(f"{names} both use the table '{table.name}'; give one another __tablename__")
                if len((name := self.prefix + table.name).encode()) > MAX_NAME:
                    raise UsageError(f"the table name {name} is longer than {MAX_NAME}; shorten __tablename__")
                waiting += [key.column.table.info.get(ENTITY) for key in table.foreign_keys]
            waiting += mapping.neighbours()
        return models, tables

    def session(self) -> EntitySession:
        try:
            return self.idle.pop()
        except IndexError:
            return EntitySession(self)

    def outside(self, entity: Any) -> EntitySession:
        """The session in which a script has read an entity, or else a new one."""
        own: EntitySession | None = getattr(entity, SESSION, None)
        return own if own is not None and own.store is self and own.see is None else EntitySession(self)

    def running(self) -> EntitySession | None:
        return running_session(self.engine)

    def connect(self, session: object) -> sqlalchemy.Connection:
        return self._sql.connect().execution_options(**{SESSION: session})

    def fetch(self, sql: str, parameters: Any) -> tuple[Any, list[Any]]:
        """The link is given back before any row is looked at, so a step never holds one."""
        with self.database.read() as link:
            if self.database.name == "sqlite" and link not in self._taught:
                teach(link.raw)
                self._taught.add(link)
            cursor = link.send(sql, parameters)
            return cursor.description, cursor.fetchall()

    def number(self) -> int:
        """A key for an integer column. A step can't wait for its commit to learn it, so keys are reserved in blocks."""

        def reserve() -> Iterator[int]:
            with self.database.write() as link:
                return iter(link.numbers(_NUMBERS))

        while (number := next(self._numbers, None)) is None:
            self._numbers = self.engine.persist(reserve)
        return number

    def for_reports(self) -> sqlalchemy.Engine:
        def connect() -> Any:
            raw = self.database.connect().raw
            raw.execute(_READ_ONLY[self.database.name])
            if self.database.name == "sqlite":
                teach(raw)
            else:
                raw.cursor_factory = self.dialect.loaded_dbapi.RawCursor
            return raw

        return self._sql_engine(connect)

    def _sql_engine(self, connect: Any) -> sqlalchemy.Engine:
        return sqlalchemy.Engine(NullPool(connect), self.dialect, sqlalchemy.URL.create(self.database.name))


def _selection(model: Any, field: str | None, is_none: bool, after_writes: bool) -> Any:
    """Made once, since building a statement costs as much as running it. An eager load would miss a step's writes."""
    statement = select(model).options(lazyload("*")) if after_writes else select(model)
    if field is None:
        return statement
    column = getattr(model, field)
    return statement.where(column.is_(None) if is_none else column == bindparam("value", type_=column.type))
