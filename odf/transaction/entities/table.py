"""One entity's table in one use case's database: its statements, and its values to and from the driver."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from odf.core.errors import UnstorableValue
from odf.store import Database
from odf.store.database import Row
from odf.transaction.entities.writes import Insert

if TYPE_CHECKING:
    from odf.transaction.entities.shape import Shape


class Table:
    def __init__(self, shape: "Shape", database: Database, dialect: Any) -> None:
        self.shape, self.name = shape, dialect.prefix + shape.name
        self._database = database
        self._mark = "?" if dialect.paramstyle == "qmark" else "%s"
        self._columns = [f'"{field.column.name}"' for field in shape.fields]
        self._writers = [field.writer(dialect) for field in shape.fields]
        self._all = range(len(shape.fields))
        self._optional = [place for place, field in enumerate(shape.fields) if field.filled_by_database]
        self._guard = f"WHERE uuid = {self._mark} AND row_version = {self._mark}"
        self.from_driver = reader(dialect, [field.column.type for field in shape.fields])
        self.select = f'SELECT {", ".join(self._columns)} FROM "{self.name}"'
        self.insert_all = self._insert(self._all)

    def having(self, key: str | None, value: Any) -> list[Row]:
        where, parameters = "", []
        if key is not None:
            place = self.shape.keys.index(key)
            where = f" WHERE {self._columns[place]} " + ("IS NULL" if value is None else f"= {self._mark}")
            try:
                parameters = [] if value is None else [self._writers[place](value)]
            except ValueError:  # no row holds what can't be stored
                return []
        with self._database.read() as link:
            rows = link.raw.execute(self.select + where, parameters).fetchall()
        return self.from_driver(rows)

    def to_driver(self, row: Row, places: Iterable[int] | None = None) -> Row:
        values = []
        for place in self._all if places is None else places:
            try:
                values.append(self._writers[place](row[place]))
            except (ValueError, TypeError, OverflowError) as error:
                raise UnstorableValue(f"{self.shape.fields[place].label} can't be stored: {error}") from None
        return tuple(values)

    def insertion(self, row: Row) -> tuple[Insert, Row]:
        if not self._optional:
            return self.insert_all, self.to_driver(row)
        places = [place for place in self._all if row[place] is not None or place not in self._optional]
        return self._insert(places), self.to_driver(row, places)

    def update(self, before: Row, after: Row) -> tuple[str, Row]:
        places = self.shape.changes(before, after)
        changes = ", ".join(f"{self._columns[place]} = {self._mark}" for place in places)
        parameters = (*self.to_driver(after, places), before[0], before[2])
        return f'UPDATE "{self.name}" SET {changes} {self._guard}', parameters

    def deletion(self, before: Row) -> tuple[str, Row]:
        return f'DELETE FROM "{self.name}" {self._guard}', (before[0], before[2])

    def _insert(self, places: Sequence[int]) -> Insert:
        columns = ", ".join(self._columns[place] for place in places)
        return f'INSERT INTO "{self.name}" ({columns}) VALUES ', f"({','.join([self._mark] * len(places))})"


def reader(dialect: Any, types: Iterable[Any]) -> Callable[[Iterable[Row]], list[Row]]:
    """Turns the driver's rows into rows of Python values."""
    converters = [declared.dialect_impl(dialect).result_processor(dialect, None) for declared in types]
    return lambda rows: [
        tuple([convert(value) if convert else value for convert, value in zip(converters, row, strict=False)])
        for row in rows
    ]
