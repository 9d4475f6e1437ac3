"""The entities that one step has read and changed."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from copy import deepcopy
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from odf.core import OdfFrameworkException
from odf.store.database import Row

if TYPE_CHECKING:
    from odf.transaction.entities.shape import Shape
    from odf.transaction.entities.store import Store

UNIT, STORED = "_odf_unit", "_odf_stored"
"""Kept on an entity: its unit, and the row that it was read from."""


class Unit:
    """One object for each row. Without a `store`, it only keeps related entities together until one is created."""

    def __init__(
        self, store: "Store | None", transaction: str | None = None, see: Callable[[Any], None] | None = None
    ) -> None:
        self.store, self._transaction, self._see = store, transaction, see or (lambda keys: None)
        self.outside = see is None
        self.entities: dict[tuple[Shape, str], Any] = {}
        self.deleted: dict[tuple[Shape, str], Any] = {}
        self.read: set[str] = set()
        self.written: set[str] = set()
        """The names of the tables that were read, and of those that have changes in the buffer."""
        self._index: defaultdict[tuple[Shape, str, Any], dict[Any, None]] = defaultdict(dict)
        self._fetched: set[tuple[Shape, str | None, Any]] = set()
        self._orphans: dict[Any, str] = {}

    # Reading

    def get(self, shape: "Shape", uuid: str, fetch: bool = True) -> Any:
        if fetch and (shape, uuid) not in self.entities and (shape, uuid) not in self.deleted:
            self._fetch(shape, "uuid", uuid)
        entity = self.entities.get((shape, uuid))
        return None if entity in self._orphans else entity

    def having(self, shape: "Shape", key: str | None, value: Any, fetch: bool = True) -> list[Any]:
        """The entities whose field `key` has `value`, or without a `key` all of them, in the order of their keys."""
        if fetch:
            self._fetch(shape, key, value)
        if key is None:
            found = [entity for (kind, _), entity in self.entities.items() if kind is shape]
        else:
            found = [entity for entity in self._index.get((shape, key, value), ()) if vars(entity).get(key) == value]
        present = (one for one in found if self.entities.get((shape, one.uuid)) is one and one not in self._orphans)
        return sorted(present, key=attrgetter("uuid"))

    def before_query(self, tables: set[str]) -> None:
        if written := sorted(tables & self.written):
            raise OdfFrameworkException(
                f"this step has written to '{written[0]}', and a query would not see that until the step is committed:"
                " query first, or use get, find_all or a relationship"
            )
        self._see(tables)
        self.read |= tables

    def entity_for(self, shape: "Shape", row: Row) -> Any:
        """The object for a stored row. If there is one already, it stays as the step first saw it."""
        entity = self.entities.get((shape, row[0]))
        if entity is None and (shape, row[0]) not in self.deleted:
            entity = shape.mapper.class_manager.new_instance()
            vars(entity).update(zip(shape.keys, row, strict=True))
            remember(entity, row)
            self._track(shape, entity)
        return entity

    def _fetch(self, shape: "Shape", key: str | None, value: Any) -> None:
        if self.store and (shape, key, value) not in self._fetched:
            self._see([shape.name if key is None else (shape.name, key, value)])
            for row in self.store.table(shape).having(key, value):
                self.entity_for(shape, row)
            self._fetched.add((shape, key, value))
            self.read.add(shape.name)

    # Writing

    def add(self, entity: Any) -> None:
        """Take in a new entity, and the new ones that it is related to."""
        waiting, transaction = [entity], self._transaction or vars(entity).get("transaction_uuid")
        while waiting:
            shape, own = _shape(one := waiting.pop()), vars(one)
            former = own.get(UNIT)
            if former is self or STORED in own:
                continue
            if (shape, own["uuid"]) in self.entities:
                raise OdfFrameworkException(f"there is already a {shape.model.__name__} with the key '{own['uuid']}'")
            if self.store:
                own.setdefault("transaction_uuid", transaction)
                for field in shape.defaults:
                    if own.get(field.key) is None and field.default:
                        own[field.key] = field.default(self.store.clock)
            self._track(shape, one)
            self.written.add(shape.name)
            if former:
                waiting += [other for relation in shape.relations for other in relation.related(one, former, False)]
                former.entities.pop((shape, own["uuid"]), None)

    def adopt(self, entity: Any) -> Any:
        """This unit's object for an entity that may have been read elsewhere, with the changes made to it there."""
        shape, own = _shape(entity), vars(entity)
        if own.get(UNIT) is self:
            return entity
        if STORED not in own:
            raise OdfFrameworkException(f"{entity!r} is not stored yet; create it instead")
        mine = self.entity_for(shape, own[STORED])
        if mine is not None:
            if mine.row_version != entity.row_version:
                raise OdfFrameworkException(f"{entity!r} has changed since it was read; get it again")
            for field, before in zip(shape.fields, own[STORED], strict=True):
                if field.differs(before, own.get(field.key)):
                    setattr(mine, field.key, own.get(field.key))
        return mine

    def changed(self, entity: Any, key: str, before: Any) -> None:
        shape = _shape(entity)
        if key in shape.keys:
            self.written.add(shape.name)
        if key in shape.lookups and (value := vars(entity)[key]) != before:
            self._index[shape, key, value][entity] = None
            if value is None and key in shape.owned_by:
                self._orphans[entity] = key
            elif self._orphans.get(entity) == key:
                del self._orphans[entity]

    def delete(self, entities: Iterable[Any]) -> None:
        waiting = list(entities)
        while waiting:
            entity = waiting.pop()
            shape = _shape(entity)
            if (shape, entity.uuid) not in self.entities:
                continue
            entity = self.entities.pop((shape, entity.uuid))
            self.written.add(shape.name)
            if STORED in vars(entity):
                self.deleted[shape, entity.uuid] = entity
            for relation in shape.on_delete:
                if relation.deletes:
                    waiting += relation.related(entity, self)
                else:
                    relation.disown(entity, self)

    def delete_orphans(self) -> None:
        while self._orphans:
            self.delete([self._orphans.popitem()[0]])

    def _track(self, shape: "Shape", entity: Any) -> None:
        own = vars(entity)
        own[UNIT] = self
        self.entities[shape, own["uuid"]] = entity
        for key in shape.lookups:
            self._index[shape, key, own.get(key)][entity] = None


def remember(entity: Any, row: Row) -> None:
    vars(entity)[STORED] = deepcopy(row) if _shape(entity).mutable else row


def unit_of(entity: Any) -> Unit:
    if UNIT not in vars(entity):
        Unit(None).add(entity)
    unit: Unit = vars(entity)[UNIT]
    return unit


def connect(one: Any, other: Any) -> None:
    """Two entities are about to be related. One that is not yet created joins the other's unit."""
    small, large = sorted((one, other), key=lambda entity: (bool((unit := unit_of(entity)).store), len(unit.entities)))
    if not unit_of(small).store:
        unit_of(large).add(small)


def _shape(entity: Any) -> "Shape":
    shape: Shape = entity.__odf_shape__
    return shape
