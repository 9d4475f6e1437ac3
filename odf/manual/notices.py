"""Notices: manual tasks that people are still to be told of. Whoever sends the word keeps and takes them."""

from odf.engine import Changes
from odf.store import Link
from odf.store.database import Row

_OPEN = """
    SELECT m.id, m.name, reference, m.due, teams, holder, barred
    FROM {manual} m JOIN {record} r ON r.id = m.record_id JOIN {txn} x ON x.id = r.txn_id
    WHERE m.id {in} AND m.state || '' = 'open' ORDER BY m.priority DESC, coalesce(m.due, 1e18), m.id"""


def keep(changes: Changes, task: int, occasion: str) -> None:
    changes.add("notice", id=changes.number(), task_id=task, occasion=occasion)


def take(changes: Changes, limit: int) -> list[tuple[int, str]]:
    """Remove the oldest notices, and return the task and the occasion of each."""
    found = changes.query(f"SELECT id, task_id, occasion FROM {{notice}} ORDER BY id LIMIT {limit}")
    if found:
        changes.query("DELETE FROM {notice} WHERE id {in}", [row[0] for row in found])
    return [row[1:] for row in found]


def drop_all(changes: Changes) -> None:
    changes.query("DELETE FROM {notice}")


def still_open(link: Link, tasks: list[int]) -> list[Row]:
    """Of these tasks, the most urgent first: the id, name, reference, due time, teams, holder and barred people."""
    return link.all(_OPEN, tasks)
