"""The SQLAlchemy session of one step. It flushes once, at the end, into an `EntityWrite` and not the database."""

from collections.abc import Callable, Iterable
from typing import Any

from sqlalchemy import event, literal_column
from sqlalchemy.orm.attributes import flag_modified, instance_state

from odf.core import OdfFrameworkException
from odf.entities import flushing, foreign_keys
from odf.entities.mapping import SESSION, key_of, mapping_of
from odf.entities.reading import ReadingSession
from odf.entities.writes import EntityWrite


class EntitySession(ReadingSession):
    """In a script, `save` commits what it flushes at once."""

    def begin_step(self, owner: str | None, see: Callable[[Any], None] | None) -> None:
        super().begin_step(owner, see)
        self.write: EntityWrite | None = None
        """Set during the flush."""
        self.replaced: set[str] = set()
        """The keys of the entities that were deleted and then created anew."""
        self._arriving: list[Any] = []
        self._rekeyed = self._has_failed = False

    def end_step(self) -> None:
        for entity in self._entities:
            vars(entity).pop(SESSION, None)
        self.expunge_all()
        self.begin_step(None, None)

    def in_use(self) -> "EntitySession":
        """The running step's session, or else this one."""
        running = self.store.running()
        return self if running is None else running

    def take_in(self, entities: Iterable[Any], acting: Any = ()) -> None:
        """Add new entities, with the new ones that they are related to."""
        for entity in entities:
            if entity not in self:
                self.add(entity)
        arrived, self._arriving = dict.fromkeys(self._arriving), []
        for entity in arrived:
            foreign_keys.arrived(self, entity, acting, arrived)

    def create(self, entity: Any) -> None:
        if instance_state(entity).has_identity:
            raise OdfFrameworkException(f"{entity!r} is stored already; update it instead")
        owner, self.owner = self.owner, self.owner or vars(entity).get("transaction_uuid")
        try:
            self.take_in([entity])
        finally:
            self.owner = owner

    def own(self, entity: Any) -> Any:
        """This session's object for an entity that may have been read elsewhere."""
        if vars(entity).get(SESSION) is self or not instance_state(entity).has_identity:
            return entity
        if (mine := self.by_key(type(entity), key_of(entity))) is None:
            raise OdfFrameworkException(f"{entity!r} was changed or deleted by someone else after it was read")
        return mine

    def adopt(self, entity: Any) -> Any:
        """The same, with the changes that were made to it there."""
        if vars(entity).get(SESSION) is not self and not instance_state(entity).has_identity:
            raise OdfFrameworkException(f"{entity!r} is not stored yet; create it instead")
        if (mine := self.own(entity)) is not entity:
            if mine.row_version != entity.row_version:
                raise OdfFrameworkException(f"{entity!r} has changed since it was read; get it again")
            flushing.flag_inner_changes(entity)
            for field in mapping_of(type(entity)).fields:
                if instance_state(entity).attrs[field].history.added:
                    setattr(mine, field, getattr(entity, field))
        return mine

    def remove(self, entities: Iterable[Any]) -> None:
        """Delete, following `cascade` and `ondelete`."""
        waiting = list(entities)
        while waiting:
            if (first := waiting.pop()) in self.gone or first not in self._entities:
                continue
            state = instance_state(first)
            doomed = [first, *(one for one, *_ in state.mapper.cascade_iterator("delete", state))]
            if state.persistent:
                self.delete(first)
            self.gone.update(doomed)
            for entity in doomed:
                mapping = mapping_of(type(entity))
                self.written |= mapping.tables | mapping.link_tables
                for join, goes_too in mapping.dependants:
                    key = getattr(entity, join.key)
                    for child in () if key is None else self.having(join.child, join.foreign_key, key):
                        waiting.append(child) if goes_too else setattr(child, join.foreign_key, None)
                foreign_keys.leave(self, entity)
                if instance_state(entity).persistent:
                    self.delete(entity)

    def changing(self, entity: Any, field: str, value: Any) -> Any:
        """An attribute is about to be set. If rows are fetched by it, give its value so far."""
        mapping = mapping_of(type(entity))
        if field in mapping.key and instance_state(entity).has_identity and value != getattr(entity, field):
            raise AttributeError(f"the key of {entity!r} can't be changed")
        if field in mapping.fields:
            self.written |= mapping.tables
            self._rekeyed |= field in mapping.lookups and not mapping.fields[field].column.foreign_keys
        return getattr(entity, field) if field in mapping.lookups else None

    def repointed(self, entity: Any, field: str) -> None:
        """A field that rows are fetched by has a new value."""
        mapping, value = mapping_of(type(entity)), getattr(entity, field)
        self.written |= mapping.tables
        self._index[mapping.name, field, value][entity] = None
        if field in mapping.owned_by and value is None:
            self._orphans[entity] = None
        elif field in mapping.owned_by:
            self._orphans.pop(entity, None)

    def changes(self) -> EntityWrite:
        """Flush, and give the statements as plain data."""
        self._delete_orphans()
        for entity in self._entities:
            flushing.flag_inner_changes(entity)
        deleted = {instance_state(one).identity_key: one for one in self.deleted} if self.gone else {}
        for entity in self.new if deleted else ():
            if (old := deleted.get(mapping_of(type(entity)).mapper.identity_key_from_instance(entity))) is not None:
                self._replace(old, entity)
        write = EntityWrite(self.store.migrations)
        changed = [(one, self.store.shortcut(type(one))) for one in (*self.new, *self.dirty)]
        if self._may_skip_flush() and all(shortcut.suits(entity) for entity, shortcut in changed):
            for entity, shortcut in changed:
                shortcut.add(self, write, entity)
            return write
        for entity in () if self._rekeyed else [*(one for one, _ in changed), *self.deleted]:
            foreign_keys.settle(self, entity)
        self.write = write
        try:
            self.flush()
        except BaseException:
            self._undo()
            raise
        finally:
            self.write = None
        return write

    def _delete_orphans(self) -> None:
        if self._arriving:
            self.take_in([])
        while self._orphans:
            self.remove([self._orphans.popitem()[0]])

    def flush(self, objects: Any = None) -> None:
        if self.write is None and (self.new or self.dirty or self.deleted):
            raise OdfFrameworkException("entities are flushed with the step, and not before")
        super().flush()

    def _may_skip_flush(self) -> bool:
        heard = self.dispatch
        is_heard = heard.before_flush or heard.after_flush or heard.after_flush_postexec or heard.pending_to_persistent
        return self.see is not None and not (self.gone or self.deleted or self._rekeyed or is_heard)

    def save(self) -> None:
        """Outside a step."""
        if self._has_failed:
            raise OdfFrameworkException("an earlier write of this entity failed, or it has changed since; get it again")
        self._delete_orphans()
        for entity in self.dirty:  # found now, a wrong value can be put right without losing the other changes
            for key, field in mapping_of(type(entity)).fields.items():
                if key in vars(entity) and instance_state(entity).attrs[key].history.added:
                    field.check(vars(entity), self.store.dialect, is_new=False)
        write = self.changes()
        try:
            self.store.engine.commit(lambda changes: write.apply(changes, None))
        except BaseException:
            self._undo()  # or the entities would claim versions that were never stored
            raise
        self.commit()
        self.written.clear()
        self._fetched.clear()
        for entity in self._entities:
            flushing.note_inner_values(entity)

    def _undo(self) -> None:
        self.rollback()
        self._has_failed = True
        self.gone.clear()
        self._fetched.clear()
        for entity in [one for one in self._entities if one not in self]:
            self.forget(entity)

    # What SQLAlchemy tells of

    def admit(self, entity: Any) -> None:
        """A new entity has its defaults and its key at once, so that the step can use them."""
        mapping, values = self.store.include(type(entity)), vars(entity)
        if entity in self._entities and entity not in self.gone:  # SQLAlchemy drops one that is between two lists
            return
        values.setdefault("transaction_uuid", self.owner)
        for field in mapping.defaults:
            if values.get(field.key) is None:
                values[field.key] = field.default(self.store.engine.clock)
        if mapping.numbered and values.get(mapping.key[0]) is None:
            values[mapping.key[0]] = self.store.number()
        values["row_version"], key = 1, key_of(entity)
        for other in () if None in key else self._index.get((mapping.name, mapping.key[0], key[0]), ()):
            if other is not entity and other in self._entities and key_of(other) == key and other not in self.gone:
                raise OdfFrameworkException(f"there is already an entity {other!r}")
        self.gone.discard(entity)
        self._orphans.pop(entity, None)
        self.written |= mapping.tables
        self._arriving.append(entity)
        self.track(entity)

    def _replace(self, old: Any, new: Any) -> None:
        """SQLAlchemy makes one update of the delete and the insert, and that must leave nothing of the old row."""
        if type(old) is not type(new) and len(mapping_of(type(old)).tables | mapping_of(type(new)).tables) > 1:
            raise OdfFrameworkException(f"{new!r} can't take the key of {old!r} in the step that deletes that")
        values, fields = vars(new), mapping_of(type(new)).fields
        values["row_version"] = old.row_version + 1  # whoever has read the old one must not find its version again
        self.replaced.add(" ".join(map(str, key_of(new))))
        for key, field in fields.items():
            default = self.store.schema.default_sql(field.column)
            values.setdefault(key, None if default is None else literal_column(default))
            flag_modified(new, key)


event.listen(EntitySession, "do_orm_execute", lambda state: state.session.load_late(state))
event.listen(EntitySession, "loaded_as_persistent", EntitySession.track)
event.listen(EntitySession, "detached_to_persistent", EntitySession.track)
event.listen(EntitySession, "transient_to_pending", EntitySession.admit)
for _name in ("persistent_to_transient", "deleted_to_detached"):
    event.listen(EntitySession, _name, EntitySession.forget)
