"""Reads what is stored about finished transactions. Times are in microseconds."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

from odf.insights.reading import micros, require_few, rows
from odf.store import Link

T = TypeVar("T")
NEEDS_A_PERSON = {
    "task.opened",
    *(f"operator.{one}" for one in ("retry", "skip", "settle", "abort", "recover", "rerun")),
}
"""The kinds of history lines that show it."""


class Txn(NamedTuple):
    id: int
    root: int
    status: str
    started: int
    ended: int


class Record(NamedTuple):
    txn: int
    id: int
    process: str
    outcome: str | None
    started: int
    ended: int | None
    due: int | None


class Line(NamedTuple):
    record: int
    kind: str
    step: str | None
    time: int
    work: int | None


class Task(NamedTuple):
    record: int
    process: str
    step: str
    state: str
    error: int | None
    opened: int
    closed: int | None
    due: int | None


class Error(NamedTuple):
    root: int
    id: int
    record: int
    process: str
    step: str
    by: str | None
    opened: int
    closed: int | None


class Below(NamedTuple):
    """A record of a transaction that was split from `top`, or from one below that. `origin` is the split record."""

    top: int
    id: int
    root: int
    status: str
    origin: int | None
    process: str
    outcome: str | None
    ended: int | None


_WHEN = [micros("started"), micros("ended")]
_DUE = micros("CASE WHEN due > 1e12 THEN 1e12 ELSE due END")
_BELOW = """(
    WITH RECURSIVE below (top, id) AS (
        SELECT parent_id, id FROM {txn} WHERE parent_id {in}
        UNION ALL SELECT below.top, x.id FROM {txn} x JOIN below ON x.parent_id = below.id
    ) SELECT * FROM below
) below JOIN {txn} x ON x.id = below.id JOIN {record} r ON r.txn_id = below.id"""
_LINE = ["record_id", "kind", "step", micros("time"), micros("seconds")]


@dataclass
class Past:
    """`records` and `below` are by transaction, `errors` by root, and the others by record.

    Of the records below, `lines` has only those that tell of people and errors.
    """

    txns: list[Txn]
    records: dict[int, list[Record]] = field(default_factory=dict)
    below: dict[int, list[Below]] = field(default_factory=dict)
    lines: dict[int, list[Line]] = field(default_factory=dict)
    tasks: dict[int, list[Task]] = field(default_factory=dict)
    errors: dict[int, list[Error]] = field(default_factory=dict)


def read_past(link: Link, ids: list[int]) -> Past:
    require_few(link, "{record} r JOIN {history} h ON h.record_id = r.id WHERE r.txn_id {in}", ids)
    require_few(link, _BELOW, ids)
    txns = list(map(Txn._make, rows(link, ["id", "root_id", "status", *_WHEN], "{txn} WHERE id {in}", ids)))
    wanted = ["txn_id", "id", "process", "outcome", *_WHEN, _DUE]
    records = _grouped(Record._make, rows(link, wanted, "{record} WHERE txn_id {in}", ids))
    wanted = ["top", "r.id", "x.root_id", "x.status", "x.origin", "r.process", "r.outcome", micros("r.ended")]
    below = _grouped(Below._make, rows(link, wanted, _BELOW, ids))
    own, others = _each(records, "id"), _each(below, "id")
    lines = _grouped(Line._make, rows(link, _LINE, "{history} WHERE record_id {in} ORDER BY record_id, id", [*own]))
    telling = "{history} WHERE record_id {in} AND kind {in}"
    lines |= _grouped(Line._make, rows(link, _LINE, telling, [*others - own], [*NEEDS_A_PERSON, "error.opened"]))
    wanted = ["record_id", "process", "step", "state", "error_id", micros("created"), micros("closed_at"), _DUE]
    tasks = _grouped(Task._make, rows(link, wanted, "{manual} WHERE record_id {in}", [*own | others]))
    wanted = ["root_id", "id", "record_id", "process", "step", "resolved_by", micros("time"), micros("resolved_at")]
    roots = {txn.root for txn in txns} | _each(below, "root")
    errors = _grouped(Error._make, rows(link, wanted, "{error} WHERE root_id {in}", [*roots]))
    return Past(txns, records, below, lines, tasks, errors)


def _grouped(make: Callable[[Any], T], found: Iterable[tuple[Any, ...]]) -> dict[int, list[T]]:
    """By their first column."""
    groups = defaultdict[int, list[T]](list)
    for row in found:
        groups[row[0]].append(make(row))
    return groups


def _each(groups: dict[int, list[Any]], name: str) -> set[int]:
    return {number for group in groups.values() for number in map(attrgetter(name), group)}
