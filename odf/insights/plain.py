"""Sums the commonest transactions in bulk: one record, whose steps all succeeded at once.

It gives what `odf.insights.transactions` would, several times as fast, by working on whole columns.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby
from operator import sub

from odf.insights.histogram import SHORTEST
from odf.insights.reading import columns, micros, require_few
from odf.insights.sums import QUARTER, Sums
from odf.store import Link

_DEADLINE = "CASE WHEN r.due IS NULL THEN 0 WHEN r.ended <= r.due THEN 1 ELSE 2 END"
_DEADLINES = {1: "records_met", 2: "records_missed"}
_RECORD = ["r.id", micros("r.started"), f"{micros('r.ended')} / {QUARTER * 1_000_000}", "r.process", _DEADLINE]
_ALONE = """
    {record} r JOIN {txn} x ON x.id = r.id
    WHERE r.id {in} AND x.status || '' = 'COMPLETED' AND x.ended = r.ended AND x.parent_id IS NULL
    AND (x.data IS NULL OR NOT EXISTS (SELECT 1 FROM {txn} child WHERE child.parent_id = r.id))
    AND NOT EXISTS (SELECT 1 FROM {record} other WHERE other.txn_id = r.id AND other.id + 0 <> r.id)"""
_STEP = """
    CASE WHEN kind = 'step.completed' AND seconds >= 0 THEN step
    WHEN kind IN ('step.passed', 'step.left', 'status.changed') AND seconds IS NULL THEN '' END"""
"""Empty for a line that only says that the record has moved, and NULL for one that makes it not plain."""
_LINE = ["record_id", _STEP, micros("time"), micros("seconds")]
_TELLING = "WHERE record_id {in} AND (step IS NOT NULL OR notable + 0 = 1)"
# SQLite's index is in that order anyway, and saying so would copy each row once more.
_LINES = {
    "sqlite": f"{{history}} INDEXED BY {{history_record_id}} {_TELLING}",
    "postgresql": f"{{history}} {_TELLING} ORDER BY record_id, id",
}


class _Alike:
    """Records of one process that went one way and ended in one quarter, all in time or all late.

    `times` and `work` are of their lines, record by record.
    """

    def __init__(self) -> None:
        self.started: list[int] = []
        self.times: list[int] = []
        self.work: list[int] = []


def add_plain(link: Link, txns: list[int], sums: Sums) -> list[int]:
    """Returns the others."""
    ids, *facts = columns(link, _RECORD, _ALONE, txns)
    require_few(link, "{history} WHERE record_id {in}", ids, every=16)
    owners, steps, times, work = columns(link, _LINE, _LINES[link.database.name], ids)
    lengths, groups = Counter(owners), defaultdict[tuple[int, str, int, tuple[str, ...]], _Alike](_Alike)
    if ids != (listed := list(lengths)):
        places = dict(zip(ids, range(len(ids)), strict=True))
        facts = [[column[places[id]] for id in listed] for column in facts]
    others, (starts, *kinds), record, line = set(txns).difference(listed), facts, 0, 0
    for (quarter, process, deadline, length), run in groupby(zip(*kinds, lengths.values(), strict=True)):
        for way, count in _ways(steps[line : line + len(list(run)) * length], length):
            end = line + count * length
            if None in way:
                others.update(listed[record : record + count])
            else:
                alike = groups[quarter, process, deadline, tuple(way)]
                alike.started += starts[record : record + count]
                alike.times += times[line:end]
                alike.work += work[line:end]
            record, line = record + count, end
    for (quarter, process, deadline, passed), alike in groups.items():
        _add_times(sums, quarter, process, passed, alike)
        sums.counts[quarter, ("served", process)] += len(alike.started)
        if deadline:
            sums.counts[quarter, (_DEADLINES[deadline], process)] += len(alike.started)
    return sorted(others)


def _ways(steps: list[str], length: int) -> Iterator[tuple[list[str], int]]:
    """Each record has `length` steps. Gives those of neighbours that went the same way, and how many they are."""
    if steps == steps[:length] * (count := len(steps) // length):
        yield steps[:length], count
    else:
        yield from ((steps[start : start + length], 1) for start in range(0, len(steps), length))


def _add_times(sums: Sums, quarter: int, process: str, steps: tuple[str, ...], alike: _Alike) -> None:
    moved, works, waits = alike.started, [], []
    for place, step in enumerate(steps):
        now = alike.times[place :: len(steps)]
        if step:
            works.append(work := alike.work[place :: len(steps)])
            sums.durations[quarter, ("step work", process, step)] += work
            sums.durations[quarter, ("step queueing", process, step)] += map(sub, map(sub, now, moved), work)
        elif now != moved:
            waits.append(list(map(sub, now, moved)))
        moved = now
    overall = list(map(sub, moved, alike.started))
    work, other = (list(map(sum, zip(*lists, strict=True))) or [0] * len(overall) for lists in (works, waits))
    busy = list(map(sub, overall, other)) if waits else overall
    if min(queueing := list(map(sub, busy, work))) < 0:  # the clock was set back, or stood still
        work = list(map(min, work, busy))
    parts = {"overall": overall, "work": work, "queueing": queueing}
    if waits and (other := [one for one in other if one >= SHORTEST]):
        parts["other"] = other
    for part, durations in parts.items():
        sums.transactions[quarter, (process,), "unattended", part] += durations
