"""Records that are due at some time. That stops nothing: they are counted, and one alert speaks for many."""

import math
from typing import TYPE_CHECKING, NamedTuple

from odf.engine.commit.rows import Cell, Record
from odf.store import Link

if TYPE_CHECKING:
    from odf.engine.commit.changes import Changes

ALARM = "due"
AT_RISK_FOR = 0.2
"""The share of its time, at the end, in which a record is at risk."""
QUIET = 3600
"""Seconds between two alerts of one process."""
_LIVE = "FROM {record} WHERE outcome IS NULL AND process = ?"
_NEXT = f"""
    SELECT (SELECT at_risk {_LIVE} AND at_risk > ? ORDER BY at_risk LIMIT 1),
           (SELECT due {_LIVE} AND due > ? ORDER BY due LIMIT 1)"""
_COUNTS = f"SELECT (SELECT count(*) {_LIVE} AND at_risk <= ? AND due + 0 > ?), (SELECT count(*) {_LIVE} AND due <= ?)"


class Moment(NamedTuple):
    """A time: seconds since the epoch or, if it `is_relative`, since some start."""

    seconds: float
    is_relative: bool

    def after(self, start: float) -> float:
        return self.seconds + start * self.is_relative


def set_due(changes: "Changes", record: Record, moment: Moment) -> None:
    record.due = due = moment.after(record.started)
    at_risk = max(due - (due - record.started) * AT_RISK_FOR, changes.now + 0.001)  # later than any alert so far
    changes.save(record)
    changes.update("record", record.id, at_risk=at_risk)
    name = f"{ALARM}:{record.process}"
    if at_risk < changes.peek(name).get("next", math.inf):
        _arm(changes, changes.cell(name), at_risk)


def count(link: Link, process: str, now: float) -> tuple[int, int]:
    """How many live records are at risk, and how many late."""
    [(at_risk, late)] = link.all(_COUNTS, process, now, now, process, now)
    return at_risk, late


def ring(changes: "Changes", cell: Cell) -> None:
    """Alert if a record has come to be at risk or late since the last alert."""
    process, now = cell.name.partition(":")[2], changes.now
    cell.value["told"] = min(cell.value.get("told", 0), now)
    if (first := _next(changes, process, cell.value["told"])) <= now and now >= _quiet_until(cell):
        at_risk, late = count(changes.link, process, now)
        message = f"Records of '{process}': {late:,} late and {at_risk:,} at risk"
        changes.alert("records_due", message, process=process, late=late, at_risk=at_risk)
        cell.value["told"], first = now, _next(changes, process, now)
    _arm(changes, cell, first)


def review(changes: "Changes") -> None:
    """A wrong clock may have put an alarm far ahead."""
    for graph in changes.engine.catalog.graphs.values():
        if graph.due:
            ring(changes, changes.cell(f"{ALARM}:{graph.name}"))


def _next(changes: "Changes", process: str, after: float) -> float:
    [times] = changes.query(_NEXT, process, after, process, after)
    return min((one for one in times if one is not None), default=math.inf)


def _quiet_until(cell: Cell) -> float:
    return float(cell.value.get("told", 0) + QUIET)


def _arm(changes: "Changes", cell: Cell, time: float) -> None:
    cell.value.pop("next", None)
    cell.due = None
    if time < math.inf:
        cell.value["next"], cell.due, changes.timed = time, max(time, _quiet_until(cell)), True
