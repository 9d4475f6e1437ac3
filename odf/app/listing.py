"""Lists of errors, events and files."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, Unpack

from odf.app.facet import listed
from odf.app.inbox import Inbox
from odf.app.lookup import NotFound, find, number_of
from odf.app.models import AttachedFile, ErrorGroup, Place
from odf.app.selection import Filters
from odf.app.where import Where
from odf.core import ErrorEntity, Event
from odf.core.clock import moment
from odf.engine import HISTORY, read_errors

_USERS_TEXT = ("reference", "message", "trace", "details", "input")
_GROUPS = """
    WITH places AS (
        SELECT cause, process, step, count(*) AS amount, max(id) AS id, min(time) AS first, max(time) AS last
        FROM {{error}} e WHERE {} GROUP BY cause, process, step
    ), causes AS (
        SELECT cause, max(id) AS newest, sum(amount) AS total, min(first) AS first, max(last) AS last FROM places
        GROUP BY cause HAVING {}
    ) SELECT newest, total, causes.first, causes.last, process, step, amount FROM places JOIN causes USING (cause)
    ORDER BY total DESC, newest DESC, amount DESC, process, step"""
_OF_RECORDS = """e.record_id {in}
    AND e.root_id IN (SELECT root_id FROM {record} r JOIN {txn} own ON own.id = r.txn_id WHERE r.id {in})"""

# One look into the index for each name, where DISTINCT would read every line.
_ACTORS = """
    WITH RECURSIVE names (name) AS (
        SELECT min(actor) FROM {history} WHERE actor IS NOT NULL
        UNION ALL SELECT (SELECT min(actor) FROM {history} WHERE actor > name) FROM names WHERE name IS NOT NULL
    ) SELECT name FROM names WHERE name IS NOT NULL"""
_REFERRED = """
    SELECT r.id FROM {txn} x JOIN {record} r ON r.txn_id = x.id WHERE x.reference = ?
    UNION SELECT record_id FROM {history} WHERE reference = ?"""
_REFERENCE = """coalesce(
    reference, (SELECT x.reference FROM {record} r JOIN {txn} x ON x.id = r.txn_id WHERE r.id = {history}.record_id))"""


class Listing(Inbox):
    def errors(
        self, process: str | None = None, *, records: Sequence[str] | None = None, in_doubt: bool = False,
        include_closed: bool = False, limit: int | None = None, after: str | None = None, newest_first: bool = False,
        **filters: Unpack[Filters],
    ) -> list[ErrorEntity]:  # fmt: skip
        """The open errors, oldest first. `records` are full ids. `in_doubt` keeps those that ask a question."""
        where = Where() if include_closed else Where("resolution IS NULL")
        self._of_errors(where, {**filters, "process": process}).add("in_doubt = ?", int(in_doubt) or None)
        numbers = None if records is None else [number_of(self._engine, record) for record in listed(records)]
        where.add(_OF_RECORDS, numbers, numbers)
        return self._errors(*where.page({"e.id": number_of(self._engine, after)}, newest_first, limit))

    def error(self, id: object) -> ErrorEntity:
        return self._errors("e.id = ?", find(self._engine, id, "error").number)[0]

    def error_groups(
        self, limit: int | None = None, offset: int = 0, process: str | None = None, *, in_doubt: bool = False,
        **filters: Unpack[Filters],
    ) -> list[ErrorGroup]:  # fmt: skip
        """The open errors by cause, the largest group first. A cause may span the processes that share a task."""
        where = self._of_errors(Where(), {**filters, "process": process}).add("in_doubt = ?", int(in_doubt) or None)
        return self._groups(where, limit, offset)

    def error_group(self, group: str) -> ErrorGroup:
        for found in self._groups(Where().add("cause = ?", self._group(group))):
            return found
        raise NotFound(f"the errors of the group '{group}' were just closed")

    def events(
        self, *, audit: bool = False, kind: str | None = None, process: str | None = None, by: str | None = None,
        record: str | None = None, since: datetime | None = None, until: datetime | None = None, limit: int = 100,
        before: int | None = None,
    ) -> list[Event]:  # fmt: skip
        """The newest lines of history that are not routine. With `audit`, what operators did.

        `kind` is a kind or its start, such as `alert.`. `by` is a name in any letter case. `record` is a reference or
        an id, also of a record that was purged. `before` is the last id of the page before.
        """
        shown = "actor IS NOT NULL" if audit else "notable = 1"
        where = Where(shown).add("id < ?", before)
        if by is not None:
            names = [name for name in self.actors() if name.casefold() == by.casefold()]
            where.add(*(("actor {in}", names) if len(names) != 1 else ("actor = ?", names[0])))
        where.add("record_id {in}", None if record is None else self._numbers_in_history(record))
        where.add("time + 0 >= ?", since).add("time + 0 < ?", until)
        if since or until:  # its index narrows the ids, in whose order the lines are read
            sql, *bounds = Where(shown).add("time >= ?", since).add("time < ?", until).clause()
            [ids] = self._all(
                f"SELECT coalesce(min(id + 0), 1), coalesce(max(id + 0), 0) FROM {{history}} WHERE {sql}", *bounds
            )
            where.add("id BETWEEN ? AND ?", *ids)
        where.add("process = ?", self._process(process)).add("substr(kind, 1, ?) = ?", len(kind or ""), kind)
        if kind and kind.startswith("alert."):
            where.add("substr(kind, 1, 6) = 'alert.'")  # as its index says it
        return self._events(*where.ordered("id DESC", limit))

    def actors(self) -> list[str]:
        """The names in the audit trail."""
        return [name for (name,) in self._all(_ACTORS)]

    def _numbers_in_history(self, record: str) -> list[int]:
        with self._engine.database.read() as link:
            numbers = link.column(_REFERRED, record, record)
            return numbers or (self._engine.ids.candidates(record, link.highest_number()) if len(record) >= 8 else [])

    def file(self, id: object) -> tuple[AttachedFile, bytes]:
        number = find(self._engine, id, "file").number
        [(content,)] = self._all("SELECT content FROM {file} WHERE id = ?", number)
        return self._files("id = ?", number)[0], bytes(content)

    def _errors(self, where: str, *parameters: Any) -> list[ErrorEntity]:
        return [
            error.model_copy(update={name: self._masked(getattr(error, name)) for name in _USERS_TEXT})
            for error in read_errors(self._engine, where, *parameters)
        ]

    def _groups(self, where: Where, limit: int | None = None, offset: int = 0) -> list[ErrorGroup]:
        chosen, *parameters = where.add("resolution IS NULL").clause()
        page, *bounds = Where().ordered("total DESC, newest DESC", limit, offset)
        places, totals = defaultdict[int, list[Place]](list), dict[int, tuple[int, int, float, float]]()
        for number, *total, process, step, count in self._all(_GROUPS.format(chosen, page), *parameters, *bounds):
            totals[number] = (number, int(total[0]), total[1], total[2])
            places[number].append(Place(process=process, step=step, count=count))
        groups = list(totals.values())
        newest = {error.id: error for error in self._errors("e.id {in}", [group[0] for group in groups])}
        shared = {"group", "process", "step", "task", "type", "code", "place", "message", "in_doubt"}
        return [
            ErrorGroup(
                count=count, first_seen=moment(first), last_seen=moment(last), example=example, places=places[number],
                **newest[example].model_dump(include=shared),
            )
            for number, count, first, last in groups
            if (example := self._engine.ids.public(number)) in newest
        ]  # fmt: skip

    def _events(self, where: str, *parameters: Any) -> list[Event]:
        rows = self._all(f"SELECT {', '.join(HISTORY)}, {_REFERENCE}, id FROM {{history}} WHERE {where}", *parameters)
        events = ((self._engine.event(row, row[-1]), row[-2]) for row in rows)
        return [
            replace(event, detail=self._masked(event.detail), reference=self._masked(reference))
            for event, reference in events
        ]
