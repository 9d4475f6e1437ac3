"""Keeps a foreign key and the relationships over it in agreement during a step.

SQLAlchemy does so by flushing often, and a step flushes once, at its end. Until then a list could still hold an entity
that has moved, and a cascade would delete it. So a changed relationship sets its key at once, and a changed key puts
right the relationships that are loaded. Outside an `EntitySession` nothing here acts.
"""

from collections.abc import Container
from functools import partial
from typing import TYPE_CHECKING, Any

from sqlalchemy import event
from sqlalchemy.orm import MANYTOONE, InstrumentedAttribute
from sqlalchemy.orm.attributes import get_history, instance_state, set_attribute, set_committed_value
from sqlalchemy.orm.collections import collection_adapter

from odf.entities.mapping import SESSION, Join, Mapping, mapping_of

if TYPE_CHECKING:
    from odf.entities.session import EntitySession


def accept_strangers(mapper: Any) -> None:
    """Let an entity be related to one that another session has read. This must listen before SQLAlchemy does."""

    def own(entity: Any, other: Any, *ignored: Any) -> Any:
        if (theirs := getattr(other, SESSION, None)) is None:
            return other
        mine = vars(entity).get(SESSION)
        return (theirs.in_use() if mine is None else mine).own(other)

    for key, attribute in list(vars(mapper.class_).items()):
        if isinstance(attribute, InstrumentedAttribute) and key not in mapper.columns:
            for name in ("set", "append"):
                event.listen(attribute, name, own, retval=True)


def watch(mapping: Mapping) -> None:
    """This listens after SQLAlchemy, so a validator has had its say."""
    for relationship in mapping.mapper.relationships:
        if relationship.uselist and relationship.parent is mapping.mapper:
            relationship.order_by = (*(relationship.order_by or ()), *relationship.mapper.primary_key)
        join = mapping.joins.get(relationship)
        relationship.load_on_pending |= bool(join) and relationship.direction is MANYTOONE
        is_one_to_one = relationship.direction is not MANYTOONE and not relationship.uselist
        for name in () if relationship.viewonly else ("append", "remove") if relationship.uselist else ("set",):
            listener = partial(_changed, relationship, join, name)
            event.listen(getattr(mapping.model, relationship.key), name, listener, active_history=is_one_to_one)


def _changed(relationship: Any, join: Join | None, action: str, entity: Any, other: Any, *rest: Any) -> None:
    """Called just before SQLAlchemy changes this attribute, and after it has changed the other side."""
    session, cause = vars(entity).get(SESSION), rest[-1]
    if (session := getattr(other, SESSION, None) if session is None else session) is None:
        return
    if cause is not None and cause.key != relationship.key:
        return
    acting = [(entity, relationship)]
    session.take_in([one for one in (entity, other) if one is not None and one not in session.gone], acting)
    if join is None:
        tables = [*relationship.parent.tables, *relationship.mapper.tables]
        written = tables if relationship.secondary is None else [relationship.secondary]
        session.written.update(one.name for one in written)
    elif relationship.direction is MANYTOONE:
        _point(session, entity, join, other, acting)
    else:
        former = other if action == "remove" else rest[0] if action == "set" else None
        if isinstance(former, join.child) and getattr(former, join.foreign_key) == getattr(entity, join.key):
            stays = _members(entity, relationship).count(former) > 1  # in a swap it has two places for a moment
            _point(session, former, join, entity if stays else None, acting)
        if action != "remove" and other is not None:
            _point(session, other, join, entity, acting)


def _point(session: "EntitySession", child: Any, join: Join, parent: Any, acting: Any) -> None:
    before, value = getattr(child, join.foreign_key), None if parent is None else getattr(parent, join.key)
    stored = dict(zip(mapping_of(type(child)).key, instance_state(child).identity or (), strict=False))
    if value is not None and value != stored.get(join.foreign_key, value):
        raise AttributeError(f"the key of {child!r} can't be changed, so it can't move; create a new one")
    set_attribute(child, join.foreign_key, value)
    follow(session, child, join.foreign_key, before, acting)


def follow(session: "EntitySession", child: Any, field: str, before: Any, acting: Any = ()) -> None:
    """A field was set. `acting` has each entity and relationship that SQLAlchemy is changing by itself."""
    mapping = mapping_of(type(child))
    if field not in mapping.lookups:
        return
    if (value := getattr(child, field)) != before:
        session.repointed(child, field)
    for relationship, join in mapping.held_by.items():
        if join.foreign_key != field:
            continue
        new = session.held(join.parent, join.key, value)
        if relationship.direction is MANYTOONE:
            if (child, relationship) not in acting and (new is None or vars(child).get(relationship.key) is not new):
                _unload(child, relationship)
            continue
        for key in {before, *get_history(child, field).deleted} - {value}:  # SQLAlchemy goes by the stored one
            if (old := session.held(join.parent, join.key, key)) is not None and (old, relationship) not in acting:
                _release(session, old, relationship, child)
        if new is not None and value != before and (new, relationship) not in acting:
            _hold(session, new, relationship, child, may_have=not relationship.viewonly)
        if not relationship.viewonly:  # the session finds orphans by their keys, so SQLAlchemy must find none
            state = instance_state(child)
            relationship.class_attribute.impl.sethasparent(state, state, True)


def arrived(session: "EntitySession", entity: Any, outer: Any, together: Container[Any]) -> None:
    """A new entity may have been given a foreign key, or either side of a relationship."""
    mapping = mapping_of(type(entity))
    for relationship, join in mapping.held_by.items():
        if relationship.direction is not MANYTOONE and vars(entity).get(relationship.back_populates or "") is None:
            parent = session.held(join.parent, join.key, getattr(entity, join.foreign_key))
            if parent is not None and parent not in together and (parent, relationship) not in outer:
                _hold(session, parent, relationship, entity, may_have=False)
    for relationship, join in mapping.joins.items():
        given, acting = _members(entity, relationship), [(entity, relationship), *outer]
        if relationship.direction is MANYTOONE:
            for parent in () if relationship.viewonly else given:
                _point(session, entity, join, parent, acting)
            continue
        for child in () if relationship.viewonly else given:
            _point(session, child, join, entity, acting)
        key = getattr(entity, join.key)
        children = list(dict.fromkeys([*given, *session.buffered(join.child, join.foreign_key, key)] if key else given))
        if (children != given or relationship.key not in vars(entity)) and (entity, relationship) not in outer:
            _fill(entity, relationship, children)


def leave(session: "EntitySession", child: Any) -> None:
    """Take a deleted entity out of the lists that are loaded."""
    for relationship, join in mapping_of(type(child)).held_by.items():
        parent = session.held(join.parent, join.key, getattr(child, join.foreign_key))
        if parent is not None and relationship.direction is not MANYTOONE:
            _release(session, parent, relationship, child)
    for relationship in mapping_of(type(child)).mapper.relationships:
        if relationship.secondary is not None and relationship.uselist and relationship.key in vars(child):
            for other in get_history(child, relationship.key).added:  # its list, if not loaded, would gain the child
                collection_adapter(vars(child)[relationship.key]).remove_with_event(other)
    for relationship in mapping_of(type(child)).linked_by:
        for holder in () if relationship.viewonly else session.buffered(relationship.parent.class_, None, None):
            if relationship.uselist and child in _members(holder, relationship):
                collection_adapter(vars(holder)[relationship.key]).remove_with_event(child)
    if instance_state(child).pending:
        for relationship in mapping_of(type(child)).mapper.relationships:
            _fill(child, relationship, [])  # or those would leave the session with it
        session.expunge(child)


def settle(session: "EntitySession", entity: Any) -> None:
    """Before the flush. The keys say all, and a relationship's history would only order rows or undo a later move."""
    for relationship in mapping_of(type(entity)).joins:
        if entity in session.gone:
            session.expire(entity, [relationship.key])
            _fill(entity, relationship, [])
        elif relationship.direction is MANYTOONE:
            if not relationship.cascade.delete_orphan:
                _unload(entity, relationship)
        elif instance_state(entity).pending:
            _fill(entity, relationship, _members(entity, relationship))
        else:
            session.expire(entity, [relationship.key])


def _hold(session: "EntitySession", parent: Any, relationship: Any, child: Any, may_have: bool) -> None:
    """A search of the list for each child would take long with many. One that SQLAlchemy has just added is the last."""
    if relationship.key not in vars(parent):
        _release(session, parent, relationship, child)
    elif not relationship.uselist:
        _fill(parent, relationship, [child])
    else:
        members = vars(parent)[relationship.key]
        is_last = isinstance(members, list) and members[-1:] == [child]
        if not is_last and not (may_have and child in _members(parent, relationship)):
            collection_adapter(members).append_without_event(child)


def _release(session: "EntitySession", parent: Any, relationship: Any, child: Any) -> None:
    """The parent gets a new list, since a loop may be going through the old one."""
    members = _members(parent, relationship)
    if instance_state(parent).persistent and (child in members or relationship.key not in vars(parent)):
        session.expire(parent, [relationship.key])
    elif child in members:
        _fill(parent, relationship, [one for one in members if one is not child])


def _unload(child: Any, relationship: Any) -> None:
    if relationship.key in vars(child):
        set_committed_value(child, relationship.key, None)
        del vars(child)[relationship.key]


def _fill(parent: Any, relationship: Any, children: list[Any]) -> None:
    set_committed_value(parent, relationship.key, children if relationship.uselist else next(iter(children), None))


def _members(entity: Any, relationship: Any) -> list[Any]:
    """Those that are loaded."""
    if (value := vars(entity).get(relationship.key)) is None:
        return []
    return list(collection_adapter(value)) if relationship.uselist else [value]
