"""What happens to each entity as a step's session is flushed, and a shortcut for when there is nothing to work out."""

from collections.abc import Iterable
from copy import deepcopy
from typing import TYPE_CHECKING, Any

from sqlalchemy import ColumnElement, event
from sqlalchemy.orm import MANYTOONE, PassiveFlag
from sqlalchemy.orm.attributes import flag_modified, get_history, instance_state, set_attribute

from odf.core import OdfFrameworkException
from odf.entities.mapping import SESSION, Mapping, mapping_of
from odf.entities.writes import EntityWrite

if TYPE_CHECKING:
    from odf.entities.session import EntitySession
    from odf.entities.store import Store

_READ_AS = "odf_read_as"
"""In an entity's `info`: copies of the values that can be changed from inside, such as JSON."""


def watch(mapping: Mapping) -> None:
    def saving(mapper: Any, connection: Any, entity: Any) -> None:
        if (session := vars(entity).get(SESSION)) is not None and session.write:
            _prepare(session, session.write, entity)

    for name in ("before_insert", "before_update", "before_delete"):
        event.listen(mapping.model, name, saving)
    if mapping.mutable:
        event.listen(mapping.model, "load", lambda entity, context: note_inner_values(entity))
        event.listen(mapping.model, "refresh", lambda entity, context, fields: note_inner_values(entity, fields))


def _prepare(session: "EntitySession", write: EntityWrite, entity: Any) -> Iterable[str]:
    """Check the changed fields and name them, and note the keys under which a later step could look for the row."""
    mapping, state, values = mapping_of(type(entity)), instance_state(entity), vars(entity)
    is_new, changed = not state.has_identity, dict.fromkeys(mapping.fields, ())
    if not is_new:
        touched = mapping.fields.keys() - state.unmodified_intersection(mapping.fields)
        histories = {key: get_history(entity, key, PassiveFlag.PASSIVE_NO_INITIALIZE) for key in sorted(touched)}
        changed = {key: history.deleted for key, history in histories.items() if history.has_changes()}  # type: ignore[misc]
    if entity in session.unversioned and (changed or entity in session.gone):
        raise OdfFrameworkException(f"{entity!r} was read without its row_version; name that in the loader option too")
    if changed and entity not in session.gone:
        if not is_new:
            set_attribute(entity, "row_version", (changed.pop("row_version", None) or [entity.row_version])[0] + 1)
        for key in changed:
            mapping.fields[key].check(values, session.store.dialect, is_new)
    for key in mapping.lookups:
        for value in (getattr(entity, key), *changed.get(key, ())):
            write.touches.add((mapping.name, key, value))
    write.in_order |= mapping.updates_twice
    return changed


def note_inner_values(entity: Any, only: Iterable[str] | None = None) -> None:
    for field in mapping_of(type(entity)).mutable:
        if field.key in vars(entity) and (only is None or field.key in only):
            instance_state(entity).info.setdefault(_READ_AS, {})[field.key] = deepcopy(vars(entity)[field.key])


def flag_inner_changes(entity: Any) -> None:
    for field in mapping_of(type(entity)).mutable:
        before, now = instance_state(entity).info.get(_READ_AS, {}), vars(entity)
        if field.key in before and field.key in now and field.differs(before[field.key], now[field.key]):
            flag_modified(entity, field.key)


class Shortcut:
    """A flush costs several times as much as all else in a quick step, and most steps only fill or change columns.

    Each such entity is one statement, in any order. Whatever takes more than that is left to SQLAlchemy.
    """

    def __init__(self, store: "Store", mapping: Mapping) -> None:
        self._mapping, self._table = mapping, f'"{store.prefix}{mapping.name}"'
        columns: dict[str, Any] = {key: field.column for key, field in mapping.fields.items()}
        self._names = {key: f'"{column.name}"' for key, column in columns.items()}
        types = {key: column.type.dialect_impl(store.dialect) for key, column in columns.items()}
        self._converters = {key: declared.bind_processor(store.dialect) for key, declared in types.items()}
        self._filled_later = [key for key, column in columns.items() if column.default or column.server_default]
        self._insert = f"INSERT INTO {self._table} ({', '.join(self._names.values())}) VALUES "
        self._marks = f"({','.join('?' * len(columns))})"
        self._guard = " AND ".join(f"{self._names[key]} = ?" for key in (*mapping.key, "row_version"))
        self._suits = (
            len(mapping.tables) == 1
            and all(one in mapping.joins or one.viewonly for one in mapping.mapper.relationships)
            and not any(one.cascade.delete_orphan and one.direction is MANYTOONE for one in mapping.joins)
            and not any(column.onupdate for column in columns.values())
            and all(declared.bind_expression(columns[key]) is None for key, declared in types.items())
        )

    def suits(self, entity: Any) -> bool:
        heard, values = self._mapping.mapper.dispatch, vars(entity)
        return (
            self._suits
            and len(heard.before_insert) + len(heard.before_update) == 2  # odf's own
            and not (heard.after_insert or heard.after_update)
            and all(values.get(key) is not None for key in self._filled_later)
            and not any(isinstance(value, ColumnElement) for value in values.values())
        )

    def add(self, session: "EntitySession", write: EntityWrite, entity: Any) -> None:
        mapping, values = self._mapping, vars(entity)
        if not (changed := _prepare(session, write, entity)):
            return
        write.touches.add(mapping.name)
        if instance_state(entity).has_identity:
            news = "".join(f"{self._names[key]} = ?, " for key in changed)
            sql = f"UPDATE {self._table} SET {news}row_version = row_version + 1 WHERE {self._guard}"
            row = (*self._row(values, [*changed, *mapping.key]), entity.row_version - 1)
            write.others.append((session.store.database.render(sql), row, repr(entity)))
        else:
            write.looked_first |= mapping.name in session.read
            write.inserts.setdefault((self._insert, self._marks), []).append(self._row(values, changed))

    def _row(self, values: dict[str, Any], keys: Iterable[str]) -> tuple[Any, ...]:
        converters = self._converters
        return tuple([convert(values.get(key)) if (convert := converters[key]) else values.get(key) for key in keys])
