"""A step's entity changes as plain statements, and how they join a commit."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from odf.core import OdfFrameworkException
from odf.engine import Changes, Listener, Mishaps, StaleWrite, Token, Txn, Write, kin, lifecycle
from odf.store import Link
from odf.store.database import Row
from odf.transaction.entities import ownership

MAX_RACES = 3
Insert = tuple[str, str]
"""A statement up to `VALUES`, and the marks of one row."""


@dataclass(slots=True)
class EntityWrite(Write):
    """`guarded` statements must each find their row at the version that was read; each comes with the entity's name."""

    guarded: list[tuple[str, Row, str]] = field(default_factory=list)
    inserts: dict[Insert, list[Row]] = field(default_factory=dict)
    looked_first: bool = False
    touches: frozenset[object] = frozenset()

    def apply(self, changes: Changes, token: Token | None) -> None:
        for sql, parameters, name in self.guarded:
            if not changes.link.raw.execute(sql, parameters).rowcount:
                raise StaleWrite(f"{name} was changed or deleted by someone else after it was read")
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
            # The step looked, found nothing and made the row, and so did another. Run again, it finds that one.
            if token and _is_duplicate(error) and (token.data.get(Mishaps) or Mishaps()).conflicts < MAX_RACES:
                raise StaleWrite(f"someone else created this entity first: {error}") from error
            raise OdfFrameworkException(f"the database refused a new entity: {error}") from error


def _is_duplicate(error: Any) -> bool:
    name = getattr(error, "sqlite_errorname", None) or error.sqlstate
    return name in ("SQLITE_CONSTRAINT_UNIQUE", "SQLITE_CONSTRAINT_PRIMARYKEY", "23505")


def insert(link: Link, statement: Insert, rows: list[Row]) -> None:
    """Many rows a statement, in few sizes, so that the driver can keep each prepared."""
    (head, marks), start = statement, 0
    while start < len(rows):
        size = min(64, 1 << (len(rows) - start).bit_length() - 1)
        link.raw.execute(head + ",".join([marks] * size), tuple(chain.from_iterable(rows[start : start + size])))
        start += size


def _insert_batch(changes: Changes) -> None:
    for statement, rows in changes.notes.pop(EntityWrite, {}).items():
        insert(changes.link, statement, rows)


class EntityListener(Listener):
    """Writes the new rows of a commit's steps together, and lets entities follow their transaction."""

    def settling(self, changes: Changes) -> None:
        _insert_batch(changes)

    def finished(self, changes: Changes, txn: Txn) -> None:
        if lifecycle.Forgotten in txn.data:
            _insert_batch(changes)
            family = [member for member in kin.members(changes, txn) if member.root is txn.root]
            ownership.delete_entities(changes.link, [changes.engine.ids.public(member.id) for member in family])

    def recovered(self, changes: Changes, aborted: Txn, successor: Txn) -> None:
        public = changes.engine.ids.public
        ownership.hand_over(changes.link, public(aborted.id), public(successor.id))
