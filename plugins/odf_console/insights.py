"""A report's query, which its page, the API and the exports share, and the shapes of its charts."""

import math
from dataclasses import dataclass
from datetime import date
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, model_validator

from odf.insights import Cause, Report, wording
from odf.insights.span import MAX_DAYS
from odf_console.visit import Visit

_MOST_BARS, _MOST_POINTS, _LABELS = 92, 31, 4


class ReportQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    first: date | None = None
    last: Annotated[date | None, Field(description="It is included. By default, today.")] = None
    days: Annotated[int | None, Field(ge=1, le=MAX_DAYS, description="By default, 30.")] = None
    tz: Annotated[str | None, Field(description="Such as Asia/Kolkata. By default the browser's, or UTC.")] = None
    process: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, query: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in query.items() if value != ""}

    def report(self, visit: Visit) -> Report:
        zone = self.tz or str(visit.zone)
        return visit.odf.report(self.first, self.last, days=self.days, tz=zone, process=self.process)


@dataclass(frozen=True)
class Slice:
    """A part of a stacked bar, in hundredths of the chart."""

    kind: str
    start: float
    size: float


class Charts:
    def __init__(self, report: Report) -> None:
        self._report = report
        self.grain, self.periods = wording.periods(report, _MOST_BARS)
        self._points = wording.periods(report, _MOST_POINTS)[1]

    def top(self, *kinds: str) -> int:
        """A round, even number that the highest bar fits under."""
        highest = max(2, *(sum(getattr(one.counts, kind) for kind in kinds) for one in self.periods))
        unit: int = 10 ** int(math.log10(highest))
        steps = (2, 4, 6, 8, 10) if unit == 1 else (1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10)
        return next(round(step * unit) for step in steps if step * unit >= highest)

    def labels(self) -> list[tuple[float, str]]:
        """A few of the periods' starts, each with the middle of its bar."""
        count, by_month = len(self.periods), len(self._report.days) > 300
        places = sorted({int(count * (one + 0.5) / _LABELS) for one in range(_LABELS)})
        days = [(100 * (place + 0.5) / count, self.periods[place].first) for place in places]
        return [(x, f"{day:%b %Y}" if by_month else f"{day.day} {day:%b}") for x, day in days]

    def time_shares(self) -> list[Slice]:
        totals = {part: times.total for part, times in self._report.elapsed if part != "overall"}
        return stacked(totals, sum(totals.values()))

    def trend(self, cause: Cause) -> list[tuple[str, int, float]]:
        """For each period its name, its count, and its bar's height in hundredths."""
        counts = [sum(cause.days[one.places]) for one in self._points]
        top = max(1, *counts)
        return [(one.name, count, 100 * count / top) for one, count in zip(self._points, counts, strict=True)]

    def bar(self, period: wording.Period, kinds: list[str], top: int) -> list[Slice]:
        return stacked({kind: getattr(period.counts, kind) for kind in kinds}, top)


def stacked(amounts: dict[str, float], whole: float) -> list[Slice]:
    slices, start = [], 0.0
    for kind, amount in amounts.items():
        if amount:
            slices.append(Slice(kind, round(start, 2), round(size := 100 * amount / whole, 2)))
            start += size
    return slices
