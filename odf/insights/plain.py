"""Sums the commonest transactions in bulk: one record, whose steps all succeeded at once.

It gives what `odf.insights.transactions` would, in a fifth of the time, by working on whole columns.
"""

from collections import Counter, defaultdict
from itertools import accumulate
from operator import sub

from odf.insights.reading import columns, micros
from odf.insights.sums import Sums, quarter_of
from odf.store import Link

_ALONE = """
    {record} r JOIN {txn} x ON x.id = r.id
    WHERE r.id {in} AND r.due IS NULL AND x.data IS NULL AND x.status || '' = 'COMPLETED' AND x.ended = r.ended
    AND NOT EXISTS (SELECT 1 FROM {record} other WHERE other.txn_id = r.id AND other.id + 0 <> r.id)"""
_LINES = "{history} WHERE record_id {in} AND (step IS NOT NULL OR notable + 0 = 1) ORDER BY record_id, id"
_STEP = "CASE WHEN kind = 'step.completed' AND seconds IS NOT NULL THEN step END"


class _Alike:
    """Records of one process that passed the same steps, and ended in one quarter. Lines go record by record."""

    def __init__(self) -> None:
        self.started: list[int] = []
        self.times: list[int] = []
        self.work: list[int] = []


def add_plain(link: Link, txns: list[int], sums: Sums) -> list[int]:
    """Returns the others."""
    ids, processes, starts = columns(link, ["r.id", "r.process", micros("r.started")], _ALONE, txns)
    owners, steps, times, work = columns(link, ["record_id", _STEP, micros("time"), micros("seconds")], _LINES, ids)
    lengths, groups = Counter(owners), defaultdict[tuple[int, str, tuple[str, ...]], _Alike](_Alike)
    ends, done = dict(zip(lengths, accumulate(lengths.values()), strict=True)), set()
    for number, process, started in zip(ids, processes, starts, strict=True):
        end = ends.get(number, 0)
        start = end - lengths[number]
        if end and None not in (way := tuple(steps[start:end])):
            alike = groups[quarter_of(times[end - 1]), process, way]
            alike.started.append(started)
            alike.times += times[start:end]
            alike.work += work[start:end]
            done.add(number)
    for (quarter, process, way), alike in groups.items():
        _add(sums, quarter, process, way, alike)
    return [number for number in txns if number not in done]


def _add(sums: Sums, quarter: int, process: str, steps: tuple[str, ...], alike: _Alike) -> None:
    ready, works = alike.started, []
    for place, step in enumerate(steps):
        done, work = alike.times[place :: len(steps)], alike.work[place :: len(steps)]
        sums.durations[quarter, ("step work", process, step)] += work
        sums.durations[quarter, ("step queueing", process, step)] += map(sub, map(sub, done, ready), work)
        ready = done
        works.append(work)
    overall = list(map(sub, ready, alike.started))
    work = list(map(min, map(sum, zip(*works, strict=True)), overall))
    for part, durations in ("overall", overall), ("work", work), ("queueing", map(sub, overall, work)):
        sums.transactions[quarter, (process,), "unattended", part] += durations
    sums.counts[quarter, ("served", process)] += len(overall)
