"""A step's entity changes as plain statements, and how they join a commit."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from odf.core import OdfFrameworkException
from odf.engine import Changes, Listener, Mishaps, StaleWrite, Token, Txn, Write, kin, lifecycle
from odf.entities import ownership
from odf.store import Link
from odf.store.database import Row

MAX_RACES = 3
Insert = tuple[str, str]
"""A statement up to `VALUES`, and the marks of one row."""
Single = tuple[str, Row, str]
"""A statement that must change one row, its parameters, and the entity's name."""


@dataclass(slots=True)
class EntityWrite(Write):
    """What a session has flushed. Deletes go first and inserts last, so a unique value can pass from row to row."""

    migrations: int | None
    """How many the tables had been through when this program started."""
    deletes: list[Single] = field(default_factory=list)
    others: list[Single] = field(default_factory=list)
    inserts: dict[Insert, list[Row]] = field(default_factory=dict)
    in_order: bool = False
    """Set if a row may be written twice, by `post_update`. All statements are then in `others`, as they came."""
    looked_first: bool = False
    touches: set[object] = field(default_factory=set)  # type: ignore[assignment]

    def apply(self, changes: Changes, token: Token | None) -> None:
        changes.notes[EntityListener] = self.migrations
        try:
            for sql, parameters, name in (*self.deletes, *self.others):
                if not changes.link.send(sql, parameters).rowcount:
                    raise StaleWrite(f"{name} was changed or deleted by someone else after it was read")
        except changes.link.raw.IntegrityError as error:
            raise self._refusal(error, token) from error
        if not self.looked_first:
            batch = changes.notes.setdefault(EntityWrite, defaultdict(list))
            for statement, rows in self.inserts.items():
                batch[statement] += rows
            return
        _insert_batch(changes)
        try:
            for statement, rows in self.inserts.items():
                insert(changes.link, statement, rows)
        except changes.link.raw.IntegrityError as error:
            raise self._refusal(error, token) from error

    def _refusal(self, error: Exception, token: Token | None) -> Exception:
        """The step looked, found nothing and made the row, and so did another. Run again, it finds that one."""
        raced = token and self.looked_first and _is_duplicate(error)
        if token and raced and (token.data.get(Mishaps) or Mishaps()).conflicts < MAX_RACES:
            return StaleWrite(f"someone else created this entity first: {error}")
        return OdfFrameworkException(f"the database refused an entity: {error}")


def _is_duplicate(error: Any) -> bool:
    name = getattr(error, "sqlite_errorname", None) or error.sqlstate
    return name in ("SQLITE_CONSTRAINT_UNIQUE", "SQLITE_CONSTRAINT_PRIMARYKEY", "23505")


def insert(link: Link, statement: Insert, rows: list[Row]) -> None:
    """Many rows a statement, in few sizes, so that the driver can keep each prepared."""
    (head, marks), start = statement, 0
    while start < len(rows):
        size = min(64, 1 << (len(rows) - start).bit_length() - 1)
        link.send(
            link.database.render(head + ",".join([marks] * size)),
            tuple(chain.from_iterable(rows[start : start + size])),
        )
        start += size


def _insert_batch(changes: Changes) -> None:
    for statement, rows in changes.notes.pop(EntityWrite, {}).items():
        insert(changes.link, statement, rows)


class EntityListener(Listener):
    """Writes the new rows of a commit's steps together, and lets entities follow their transaction."""

    def settling(self, changes: Changes) -> None:
        _insert_batch(changes)
        known = changes.notes.pop(EntityListener, None)
        if known is not None and known != len(ownership.applied_migrations(changes.link)):
            raise OdfFrameworkException("the entity tables were migrated after this program started; restart it")

    def finished(self, changes: Changes, txn: Txn) -> None:
        if lifecycle.Forgotten in txn.data:
            _insert_batch(changes)
            family = [member for member in kin.members(changes, txn) if member.root is txn.root]
            ownership.delete_entities(changes.link, [changes.engine.ids.public(member.id) for member in family])

    def recovered(self, changes: Changes, aborted: Txn, successor: Txn) -> None:
        public = changes.engine.ids.public
        ownership.hand_over(changes.link, public(aborted.id), public(successor.id))
