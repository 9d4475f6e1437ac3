"""Works out what a unit has to write, by comparing each entity with the row that it was read from."""

from typing import TYPE_CHECKING, Any

from odf.store.database import Row
from odf.transaction.entities.unit import STORED, Unit, remember
from odf.transaction.entities.writes import EntityWrite

if TYPE_CHECKING:
    from odf.transaction.entities.shape import Shape
    from odf.transaction.entities.store import Store


class Changeset:
    def __init__(self, unit: Unit, store: "Store") -> None:
        self.write = EntityWrite()
        self._unit, self._store = unit, store
        self._touched: set[object] = set()
        self._rows: list[tuple[Any, Row]] = []
        unit.delete_orphans()
        for (shape, _), entity in unit.deleted.items():
            self._delete(shape, entity)
        for (shape, _), entity in unit.entities.items():
            row = tuple(map(vars(entity).get, shape.keys))
            before = vars(entity).get(STORED)
            if before is None:
                self._insert(shape, entity, row)
            elif row != before or (shape.mutable and shape.changes(before, row)):
                self._update(shape, entity, before, row)
        self.write.touches = frozenset(self._touched)

    def committed(self) -> None:
        """Bring the objects up to date, for a unit that lives on."""
        for entity, row in self._rows:
            vars(entity).update(zip(entity.__odf_shape__.keys, row, strict=True))
            remember(entity, row)
        self._unit.deleted.clear()
        self._unit.written.clear()

    def _insert(self, shape: "Shape", entity: Any, row: Row) -> None:
        replaced = self._unit.deleted.get((shape, row[0]))  # whoever has read that one must not find its version again
        row = (*row[:2], vars(replaced)[STORED][2] + 1 if replaced is not None else 1, *row[3:])
        statement, values = self._store.table(shape).insertion(row)
        self.write.inserts.setdefault(statement, []).append(values)
        self.write.looked_first |= shape.name in self._unit.read
        self._rows.append((entity, row))
        self._touch(shape, row)

    def _update(self, shape: "Shape", entity: Any, before: Row, row: Row) -> None:
        values = [
            field.on_update(self._store.clock) if field.on_update and old == new else new
            for field, old, new in zip(shape.fields, before, row, strict=True)
        ]
        row = (*values[:2], before[2] + 1, *values[3:])
        self.write.guarded.append((*self._store.table(shape).update(before, row), repr(entity)))
        self._rows.append((entity, row))
        self._touch(shape, before)
        self._touch(shape, row)

    def _delete(self, shape: "Shape", entity: Any) -> None:
        before = vars(entity)[STORED]
        self.write.guarded.append((*self._store.table(shape).deletion(before), repr(entity)))
        self._touch(shape, before)

    def _touch(self, shape: "Shape", row: Row) -> None:
        """In the terms that `Unit` asks to see: a table's name, or that with a field and its value."""
        self._touched.update((shape.name, (shape.name, "uuid", row[0])))
        for key in shape.lookups:
            self._touched.add((shape.name, key, row[shape.keys.index(key)]))
