"""One short commit's worth of purging. A family goes whole or stays whole, and the keys that were seen always stay."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from odf.engine import Changes, State, effects, kin, standing_tokens
from odf.entities.ownership import delete_entities
from odf.insights.summing import sum_in_commit
from odf.store import Link
from odf.store.database import Row

BATCH = 500
_PAGE = """
    SELECT id, started, standing, parent_id IS NULL AND live = 0 AND ended <= ?,
           EXISTS (SELECT 1 FROM {txn} c WHERE c.parent_id = x.id), data
    FROM {txn} x WHERE id > ? ORDER BY id LIMIT ?"""
_LATER = "SELECT 1 FROM {record} WHERE started <= ? AND id + 0 > ? LIMIT 1"
_FAMILY = """
    WITH RECURSIVE below (id, done, data) AS (
        SELECT id, live = 0 AND ended <= ?, data FROM {txn} WHERE id = ?
        UNION ALL SELECT x.id, x.live = 0 AND x.ended <= ?, x.data FROM {txn} x JOIN below ON x.parent_id = below.id
    ) SELECT id, done, data FROM below"""
_KEEP_REFERENCES = """
    UPDATE {history} SET reference = (
        SELECT x.reference FROM {record} r JOIN {txn} x ON x.id = r.txn_id WHERE r.id = {history}.record_id
    ) WHERE record_id {in}"""
_OLD_AUDIT = """
    SELECT id FROM {history} h WHERE actor IS NOT NULL AND time <= ?
    AND (record_id {in} OR NOT EXISTS (SELECT 1 FROM {record} r WHERE r.id = h.record_id)) LIMIT ?"""
_LEFTOVERS = (
    ("history", "record_id IS NULL AND actor IS NULL AND time <= ?"),
    ("history", "record_id {in} AND actor IS NULL AND time <= ?"),
    ("file", "record_id {in} AND time <= ?"),
    ("output", "record_id {in} AND time <= ?"),
    ("error", "root_id {in} AND resolved_at <= ?"),
    ("manual", "root_id {in} AND closed_at <= ?"),
    ("batch", "time <= ? AND NOT EXISTS (SELECT 1 FROM {txn} x WHERE x.batch_id = {batch}.id)"),
)


@dataclass(frozen=True)
class Chunk:
    """The families that one commit of a purge deletes.

    `after` is where the next one starts, or `None` if this is the last. `alerts` are not counted as work.
    """

    families: list[list[int]]
    after: int | None
    alerts: Sequence[int] = ()

    @property
    def transactions(self) -> list[int]:
        return [member for family in self.families for member in family]


def next_batch(link: Link, cutoff: float, after: int) -> Chunk:
    """Families in which every transaction reached a final status by `cutoff`, and has no record left."""
    page, families, size = link.all(_PAGE, cutoff, after, BATCH), list[list[int]](), 0
    alerts = [number for number, _, standing, done, *_ in page if standing and done]
    for number, _, standing, done, has_children, data in page:
        if size >= BATCH:
            return Chunk(families, number - 1, alerts)
        family = link.all(_FAMILY, cutoff, number, cutoff) if done and has_children else [(number, done, data)]
        size += len(family)
        if family and not standing and _is_over(link, cutoff, family):
            families.append([row[0] for row in family])
    # Ids rise with time unless the clock was wrong, so look further only if something later began by the cutoff.
    more = len(page) == BATCH and (any(row[1] <= cutoff for row in page) or link.value(_LATER, cutoff, page[-1][0]))
    return Chunk(families, page[-1][0] if more else None, alerts)


def _is_over(link: Link, cutoff: float, family: list[Row]) -> bool:
    """With those that recover or rerun its members, since they read its history, definitions and files."""
    waiting = list(family)
    while waiting:
        number, done, data = waiting.pop()
        if not done:
            return False
        if data and (taken := State(data).get(kin.Recovered)):
            successors = link.all(_FAMILY, cutoff, taken.successor, cutoff)
            revisits = State(successors[0][2]).get(effects.Revisits) if successors else None
            waiting += successors if revisits and number in revisits.earlier else ()  # else its input was given again
    return True


def purge_batch(changes: Changes, cutoff: float, after: int, entities: bool) -> Chunk:
    link = changes.link
    batch = next_batch(link, cutoff, after)
    if doomed := [*batch.transactions, *batch.alerts]:
        locked = link.family_versions(doomed)  # another purge may have been quicker
        families = [family for family in batch.families if family[0] in locked]
        batch = Chunk(families, batch.after, [number for number in batch.alerts if number in locked])
    if not sum_in_commit(link):  # nothing goes before it is in the figures
        return Chunk([], after)
    if doomed := [*batch.transactions, *batch.alerts]:
        _uncount(changes, doomed)
        if entities:
            delete_entities(link, [changes.engine.ids.public(number) for number in doomed])
        _delete(link, doomed)
    if batch.after is None and _delete_leftovers(changes, cutoff):
        return Chunk(batch.families, link.highest_number())
    return batch


def purge_audit(changes: Changes, cutoff: float) -> int:
    """Delete up to a batch of the audit trail's lines. A transaction that is still there keeps its own."""
    old = changes.link.column(_OLD_AUDIT, cutoff, standing_tokens(changes), BATCH)
    return changes.link.run("DELETE FROM {history} WHERE id {in}", old)


def _uncount(changes: Changes, doomed: list[int]) -> None:
    sql = "SELECT status, count(*) FROM {txn} WHERE id {in} AND standing = 0 GROUP BY 1"
    for status, count in changes.link.all(sql, doomed):
        changes.tally[0, "status", status] -= count
    sql = "SELECT outcome, process, count(*) FROM {record} WHERE txn_id {in} GROUP BY 1, 2"
    for outcome, process, count in changes.link.all(sql, doomed):
        changes.tally[0, outcome, process] -= count
    sql = "SELECT count(*), batch_id FROM {txn} WHERE id {in} AND parent_id IS NULL AND batch_id + 0 > 0 GROUP BY 2"
    for count, batch in changes.link.all(f"{sql} ORDER BY 2", doomed):
        changes.link.run("UPDATE {batch} SET size = size - ? WHERE id = ?", count, batch)


def _delete(link: Link, doomed: list[int]) -> None:
    records = link.column("SELECT id FROM {record} WHERE txn_id {in}", doomed)
    link.run("DELETE FROM {history} WHERE record_id {in} AND actor IS NULL", records)
    link.run(_KEEP_REFERENCES, records)
    for table in ("file", "output"):
        link.run(f"DELETE FROM {{{table}}} WHERE record_id {{in}}", records)
    for table in ("error", "manual"):
        link.run(f"DELETE FROM {{{table}}} WHERE root_id {{in}}", doomed)
    link.run("DELETE FROM {effect} WHERE top_id {in}", doomed)
    link.run("DELETE FROM {record} WHERE id {in}", records)
    link.run("DELETE FROM {txn} WHERE id {in}", doomed)


def _delete_leftovers(changes: Changes, cutoff: float) -> bool:
    """What belongs to no family: the past of monitors and schedules, and counts by the minute. True if more is left."""
    link, standing, most = changes.link, standing_tokens(changes), 0
    for table, condition in _LEFTOVERS:
        sql = f"DELETE FROM {{{table}}} WHERE id IN (SELECT id FROM {{{table}}} WHERE {condition} LIMIT {BATCH})"
        most = max(most, link.run(sql, *[standing] * ("{in}" in condition), cutoff))
    oldest = link.value("SELECT min(minute) FROM {tally} WHERE minute > 0") or math.inf
    until = min(oldest + BATCH, int(cutoff // 60))
    link.run("DELETE FROM {tally} WHERE minute > 0 AND minute < ?", until)
    return most == BATCH or until < cutoff // 60
