"""Throughput over a span of time, cut into bars."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from odf.app import Interval
from odf_console.visit import Visit

Span = Literal["hour", "day", "week"]
_BARS: dict[Span, tuple[int, int]] = {"hour": (60, 1), "day": (48, 30), "week": (56, 180)}
"""How many bars, and the minutes in each."""


@dataclass(frozen=True)
class Chart:
    span: Span
    minutes: int
    intervals: list[Interval]

    def total(self, kind: str) -> int:
        return sum(getattr(one, kind) for one in self.intervals)

    def top(self, kind: str) -> int:
        """A round number that the highest bar fits under."""
        highest = max(2, *(getattr(one, kind) for one in self.intervals))
        unit = 10 ** int(math.log10(highest))
        return int(next(step * unit for step in (1, 2, 4, 6, 8, 10) if step * unit >= highest))


def chart(visit: Visit, span: Span | None, process: str | None = None) -> Chart:
    """Without a `span`, the last day; or the last hour, if nothing happened before that."""
    drawn = _chart(visit, span or "day", process)
    if span or any(one.completed or one.failed for one in drawn.intervals[:-2]):
        return drawn
    return _chart(visit, "hour", process)


def _chart(visit: Visit, span: Span, process: str | None) -> Chart:
    (bars, minutes), now = _BARS[span], visit.now
    into_bar = timedelta(minutes=(now.hour * 60 + now.minute) % minutes + (bars - 1) * minutes)
    since = datetime.fromtimestamp(now.timestamp() - into_bar.total_seconds(), now.tzinfo)
    return Chart(span, minutes, visit.odf.throughput(since, minutes=minutes, process=process))
