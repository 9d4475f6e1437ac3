"""The history: events, and the audit trail of what operators did."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from odf.app.queries.selection import known_process
from odf.app.queries.sql import Where, mask, select
from odf.core import Event
from odf.engine import HISTORY, Engine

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


def list_events(
    engine: Engine, audit: bool, kind: str | None, process: str | None, by: str | None, record: str | None,
    since: datetime | None, until: datetime | None, limit: int, before: int | None,
) -> list[Event]:  # fmt: skip
    shown = "actor IS NOT NULL" if audit else "notable = 1"
    where = Where(shown).add("id < ?", before)
    if by is not None:
        names = [name for name in actors(engine) if name.casefold() == by.casefold()]
        where.add(*(("actor {in}", names) if len(names) != 1 else ("actor = ?", names[0])))
    where.add("record_id {in}", None if record is None else _numbers_in_history(engine, record))
    where.add("time + 0 >= ?", since).add("time + 0 < ?", until)
    if since or until:  # its index narrows the ids, in whose order the lines are read
        sql, *bounds = Where(shown).add("time >= ?", since).add("time < ?", until).clause()
        [ids] = select(
            engine, f"SELECT coalesce(min(id + 0), 1), coalesce(max(id + 0), 0) FROM {{history}} WHERE {sql}", *bounds
        )
        where.add("id BETWEEN ? AND ?", *ids)
    where.add("process = ?", known_process(engine, process)).add("substr(kind, 1, ?) = ?", len(kind or ""), kind)
    if kind and kind.startswith("alert."):
        where.add("substr(kind, 1, 6) = 'alert.'")  # as its index says it
    return events_where(engine, *where.ordered("id DESC", limit))


def actors(engine: Engine) -> list[str]:
    return [name for (name,) in select(engine, _ACTORS)]


def _numbers_in_history(engine: Engine, record: str) -> list[int]:
    with engine.database.read() as link:
        numbers = link.column(_REFERRED, record, record)
        return numbers or (engine.ids.candidates(record, link.highest_number()) if len(record) >= 8 else [])


def events_where(engine: Engine, where: str, *parameters: Any) -> list[Event]:
    rows = select(engine, f"SELECT {', '.join(HISTORY)}, {_REFERENCE}, id FROM {{history}} WHERE {where}", *parameters)
    events = ((engine.event(row, row[-1]), row[-2]) for row in rows)
    return [
        replace(event, detail=mask(engine, event.detail), reference=mask(engine, reference))
        for event, reference in events
    ]
