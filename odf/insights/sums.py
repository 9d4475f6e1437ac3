"""The figures as they are stored.

Every time zone's midnight falls on a quarter of an hour, so that is the unit. `figure` has the counts that are shown
by the day. `summary` has everything, in rows of 1, 16, 256 and 4,096 quarters, so that any span is made of few rows.
"""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import orjson

from odf.insights.histogram import Histogram, histogram
from odf.store import Link

QUARTER = 900
ALL = ""
"""In place of a process."""
Key = tuple[str, ...]
"""What is measured, the process, and for some measures a step and more."""
Summary = defaultdict[Key, Histogram]
"""A plain count is kept in bin 0."""

_WIDTHS = (4096, 256, 16, 1)
_DAILY = {"unattended", "attended", "aborted", "errors", "cause"}
_STORED = "SELECT start, content FROM {summary} WHERE width = ? AND start {in}"
_ADD_UP = "ON CONFLICT (name, process, quarter) DO UPDATE SET amount = old.amount + excluded.amount"
_REPLACE = "ON CONFLICT (width, start) DO UPDATE SET content = excluded.content"
_BY_PERIOD = """
    SELECT (SELECT coalesce(sum(amount), 0) FROM {figure}
            WHERE name = ? AND process = ? AND quarter >= period.column1 AND quarter < period.column2)
    FROM (VALUES PERIODS) period ORDER BY period.column1"""


def quarter_of(microseconds: int) -> int:
    return microseconds // (QUARTER * 1_000_000)


class Sums:
    """What is to be added to the figures, by quarter and key."""

    def __init__(self) -> None:
        self.counts = defaultdict[tuple[int, Key], int](int)
        self.durations = defaultdict[tuple[int, Key], list[int]](list)
        self.transactions = defaultdict[tuple[int, tuple[str, ...], str, str], list[int]](list)
        """Their durations, by quarter, the processes that they passed, outcome and part of their time."""

    def by_quarter(self) -> dict[int, Summary]:
        found = defaultdict[int, Summary](_empty)
        for (quarter, key), amount in self.counts.items():
            found[quarter][key] = {0: amount}
        for (quarter, key), durations in self.durations.items():
            found[quarter][key] = histogram(durations)
        for (quarter, processes, outcome, part), durations in self.transactions.items():
            bins, passed = histogram(durations), (ALL, *processes)
            _merge(found[quarter], (((part, process), bins, bins.values()) for process in passed))
            if part == "overall":
                _merge(found[quarter], (((outcome, process), [0], [len(durations)]) for process in passed))
        return found


def add(link: Link, quarters: dict[int, Summary]) -> None:
    """The caller keeps other writers of figures out."""
    daily = [
        (_name(key), key[1], quarter, bins[0])
        for quarter, summary in quarters.items()
        for key, bins in summary.items()
        if key[0] in _DAILY
    ]
    if daily:
        link.insert("figure", ("name", "process", "quarter", "amount"), daily, _ADD_UP)
    for width in reversed(_WIDTHS) if quarters else ():
        wider = defaultdict[int, Summary](_empty)
        for quarter, summary in quarters.items():
            _merge(wider[quarter - quarter % width], ((key, bins, bins.values()) for key, bins in summary.items()))
        stored = dict[int, bytes](link.all(_STORED, width, list(wider)))
        rows = [(width, start, _added(stored.get(start), summary)) for start, summary in wider.items()]
        link.insert("summary", ("width", "start", "content"), rows, _REPLACE)
        quarters = wider


def summary_of(link: Link, start: int, end: int, process: str) -> dict[Key, Histogram]:
    """The figures of one process or `ALL`, from the quarter `start` to before `end`."""
    starts, total = defaultdict[int, list[int]](list), defaultdict[Key, list[int]](list)
    while start < end:
        width = next(width for width in _WIDTHS if start % width == 0 and start + width <= end)
        starts[width].append(start)
        start += width
    for width, wanted in starts.items():
        for _, content in link.all(_STORED, width, wanted):
            for key, numbers, counts in _unpack(content):
                if process in (ALL, key[1]):
                    _add_to_list(total[key], numbers, counts)
    return {key: {number: count for number, count in enumerate(bins) if count} for key, bins in total.items()}


def _add_to_list(bins: list[int], numbers: list[int], counts: list[int]) -> None:
    """This is most of a report's time, and a dict would double it."""
    bins += [0] * (max(numbers, default=0) + 1 - len(bins))
    for number, count in zip(numbers, counts, strict=True):
        bins[number] += count


def series(link: Link, keys: Sequence[Key], bounds: list[int]) -> list[list[int]]:
    """For each key, its count between each quarter in `bounds` and the next."""
    sql = link.database.render(_BY_PERIOD).replace("PERIODS", ",".join(map(str, pairwise(bounds))))
    return [[amount for (amount,) in link.send(sql, (_name(key), key[1])).fetchall()] for key in keys]


def _name(key: Key) -> str:
    return orjson.dumps([key[0], *key[2:]]).decode() if key[2:] else key[0]


def _empty() -> Summary:
    return defaultdict(dict)


def _merge(total: Summary, parts: Iterable[tuple[Key, Iterable[int], Iterable[int]]]) -> None:
    for key, numbers, counts in parts:
        if bins := total[key]:
            for number, count in zip(numbers, counts, strict=True):
                bins[number] = bins.get(number, 0) + count
        else:
            bins.update(zip(numbers, counts, strict=True))


def _unpack(content: bytes) -> Iterator[tuple[Key, list[int], list[int]]]:
    return ((tuple(key), numbers, counts) for key, numbers, counts in orjson.loads(zlib.decompress(content)))


def _added(content: bytes | None, summary: Summary) -> bytes:
    total = _empty()
    _merge(total, _unpack(content) if content else ())
    _merge(total, ((key, bins, bins.values()) for key, bins in summary.items()))
    return zlib.compress(orjson.dumps([(key, [*bins], [*bins.values()]) for key, bins in total.items()]), 1)
