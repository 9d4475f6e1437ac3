"""The entity tables of one use case."""

import threading
from typing import Any
from weakref import WeakSet

from sqlalchemy import func, select

from odf.core import UsageError
from odf.engine import Engine
from odf.store import Link
from odf.transaction.entities import schema
from odf.transaction.entities.dialects import dialect_for
from odf.transaction.entities.functions import teach
from odf.transaction.entities.model import TransactionalEntity
from odf.transaction.entities.queries import Queries
from odf.transaction.entities.shape import Shape, shape_of
from odf.transaction.entities.table import Table
from odf.transaction.entities.unit import Unit

MAX_NAME = 63


class Store:
    def __init__(self, engine: Engine, prefix: str, is_open: bool) -> None:
        self.clock, self._engine = engine.clock, engine
        self._dialect = dialect_for(engine.database.name, prefix, engine.clock)
        self._queries = Queries(self._dialect, self.include)
        self.tables: dict[Shape, Table] = {}
        self._is_open = is_open
        self._lock = threading.RLock()
        self._taught: WeakSet[Link] = WeakSet()

    def table(self, shape: Shape) -> Table:
        return self.tables.get(shape) or self.tables[self.include(shape.model)]

    def include(self, model: Any) -> Shape:
        """Make an entity part of the use case, with all that it is related to."""
        if (shape := _shape_of_entity(model)) not in self.tables:
            with self._lock:
                tables = self._with_neighbours(shape)
                if self._is_open:
                    self._engine.persist(lambda: self._reconcile(tables))
                self.tables = tables
        return shape

    def open(self) -> None:
        with self._lock:
            self._reconcile(self.tables)
            self._is_open = True

    def make_tables(self, link: Link, shapes: list[Shape]) -> list[Table]:
        """For a copy, whose open transaction `include` would wait for."""
        tables = [Table(shape, self._engine.database, self._dialect) for shape in shapes]
        schema.extend(link, self._dialect, tables)
        return tables

    def query(self, unit: Unit, statement: Any) -> list[Any]:
        """Entities if the statement selects just one entity, else rows."""
        query, sql, parameters = self._queries.prepare(statement)
        unit.before_query(query.tables)
        with self._engine.database.read() as link:
            if self._dialect.name == "sqlite" and link not in self._taught:
                teach(link.raw)
                self._taught.add(link)
            rows = query.from_driver(link.send(sql, parameters).fetchall())
        return list(dict.fromkeys(unit.entity_for(query.shape, row) for row in rows)) if query.shape else rows

    @staticmethod
    def selection(model: Any, criteria: tuple[Any, ...], order_by: Any, limit: int | None) -> Any:
        order = () if order_by is None else order_by if isinstance(order_by, list | tuple) else (order_by,)
        return select(model).where(*criteria).order_by(*order, model.uuid).limit(limit)

    @staticmethod
    def counting(model: Any, criteria: tuple[Any, ...]) -> Any:
        return select(func.count()).select_from(model).where(*criteria)

    def _with_neighbours(self, first: Shape) -> dict[Shape, Table]:
        tables, waiting = dict(self.tables), [first]
        while waiting:
            if (shape := waiting.pop()) in tables:
                continue
            if twin := next((other for other in tables if other.name.lower() == shape.name.lower()), None):
                names = " and ".join(f"{one.model.__module__}.{one.model.__name__}" for one in (twin, shape))
                raise UsageError(f"{names} both use the table '{shape.name}'; give one another __tablename__")
            table = tables[shape] = Table(shape, self._engine.database, self._dialect)
            if len(table.name.encode()) > MAX_NAME:
                raise UsageError(f"the table name {table.name} is longer than {MAX_NAME}; shorten __tablename__")
            waiting += map(_shape_of_entity, shape.neighbours())
        return tables

    def _reconcile(self, tables: dict[Shape, Table]) -> None:
        schema.reconcile(self._engine.database, self._dialect, list(tables.values()))


def _shape_of_entity(model: Any) -> Shape:
    if not (isinstance(model, type) and issubclass(model, TransactionalEntity) and hasattr(model, "__table__")):
        raise UsageError(f"an entity is a class that extends TransactionalEntity, not {model!r}")
    return shape_of(model)
