"""A report in words, for the terminal, the console and mails."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import groupby

from odf.insights.models import Counts, Day, Report, Times

PARTS = {
    "overall": "Start to end",
    "work": "Work",
    "queueing": "Queueing",
    "people": "Waiting for people",
    "other": "Other waits",
}
PRECISION = "Counts are exact. Times are within 1% before rounding."
NOTHING = "\N{EN DASH}"
_UNITS = (("d", 86400, 2), ("h", 3600, 1), ("min", 60, 1), ("s", 1, 1), ("ms", 0.001, 1))
"""Each with its seconds, and from how many of it on it is used."""


def duration(seconds: float | None) -> str:
    if not seconds:
        return NOTHING if seconds is None else "<1 ms"
    unit, size = next((unit, size) for unit, size, least in _UNITS if seconds >= least * size or unit == "ms")
    amount = seconds / size
    return f"{number(round(amount) if amount >= 10 else amount)} {unit}"


def number(amount: float | None) -> str:
    return NOTHING if amount is None else f"{amount:,.0f}" if amount >= 99.95 else f"{amount:.1f}".removesuffix(".0")


def percent(share: float | None) -> str:
    """It reads 0% and 100% only for none and all."""
    if share is None:
        return NOTHING
    return "<0.1%" if 0 < share < 0.001 else ">99.9%" if 0.999 < share < 1 else f"{number(100 * share)}%"


def trend(count: int, before: int) -> str:
    if not before or count == before:
        return "no change" if count == before else "up from 0"
    change = abs(count - before) / before
    size = f"{change:,.0%}" if 0.1 <= change < 0.99 or change >= 1 else percent(change)
    return f"{'up' if count > before else 'down'} {size}"


def counted(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def day(day: date) -> str:
    return f"{day.day} {day:%b %Y}"


def span(report: Report) -> str:
    return day(report.first) if report.first == report.last else f"{day(report.first)} to {day(report.last)}"


@dataclass(frozen=True)
class Period:
    """Some of a report's days, added up. `places` says which."""

    first: date
    last: date
    places: slice
    name: str
    counts: Counts


def periods(report: Report, most: int) -> tuple[str, list[Period]]:
    """By day, week, month or year: the first of which there are `most` or fewer. Returns that word too."""
    starts: dict[str, Callable[[date], date]] = {
        "day": lambda one: one,
        "week": lambda one: one - timedelta(one.weekday()),
        "month": lambda one: one.replace(day=1),
        "year": lambda one: one.replace(month=1, day=1),
    }
    grain = next(
        (name for name, start in starts.items() if len({start(one.day) for one in report.days}) <= most), "year"
    )
    return grain, [
        _period(report, grain, list(days)) for _, days in groupby(report.days, lambda one: starts[grain](one.day))
    ]


def _period(report: Report, grain: str, days: list[Day]) -> Period:
    first, last, place = days[0].day, days[-1].day, (days[0].day - report.first).days
    counts = Counts(**{name: sum(getattr(one, name) for one in days) for name in Counts.model_fields})
    name = f"{first:%a} {day(first)}" if grain == "day" else f"{day(first)} to {day(last)}" if days[1:] else day(first)
    return Period(first, last, slice(place, place + len(days)), name, counts)


@dataclass(frozen=True)
class Section:
    """A table whose first `texts` columns hold words, and the others figures."""

    title: str
    header: list[str]
    rows: list[list[str]]
    texts: int = 1

    def aligned(self) -> list[list[str]]:
        """The header and the rows, each on one line, with each column's cells as wide as each other."""
        lines = [[" ".join(cell.split()) for cell in line] for line in (self.header, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        pads = [str.ljust] * self.texts + [str.rjust] * (len(widths) - self.texts)
        return [[pad(cell, width) for pad, cell, width in zip(pads, line, widths, strict=True)] for line in lines]


def headlines(report: Report) -> Iterator[tuple[str, str]]:
    totals, before, due, overall = report.totals, report.before, report.deadlines, report.elapsed.overall
    earlier = f"the {counted(len(report.days), 'day')} before" if report.days[1:] else "the day before"
    ended = f"{totals.transactions - totals.aborted:,} completed, {totals.aborted:,} aborted"
    yield "Transactions", f"{totals.transactions:,} ({ended}); {before.transactions:,} in {earlier}"
    if totals.transactions:
        yield "With no person", percent(totals.unattended_share)
        yield "Start to end", f"median {duration(overall.median)}, 95th percentile {duration(overall.p95)}"
    yield "Errors", f"{totals.errors:,}; {before.errors:,} in {earlier}"
    if due.met_share is not None or due.late_now:
        missed = f"{counted(due.records_missed, 'record')} and {counted(due.tasks_missed, 'manual task')} late"
        yield "Deadlines met", f"{percent(due.met_share)} ({missed}); {counted(due.late_now, 'open record')} late now"
    if report.hours_saved is not None:
        yield "Hours saved", number(report.hours_saved)


def sections(report: Report) -> list[Section]:
    """Those that have rows."""
    grain, found = periods(report, 31)
    header = ["Ended", "No person", "With people", "Aborted", "Errors"]
    by_time = [[one.name, *_counts(one.counts)] for one in found if one.counts.transactions or one.counts.errors]
    parts = [[PARTS[part], f"{times.count:,}", *_both(times)] for part, times in report.elapsed if times.count]
    processes = [[one.process, *_counts(one), *_both(one.overall), number(one.hours_saved)] for one in report.processes]
    steps = [
        [
            one.process,
            one.name,
            f"{one.work.count:,}",
            f"{one.failed_attempts:,}",
            *map(pair, (one.work, one.queueing, one.people)),
        ]
        for one in report.steps
    ]
    causes = [
        [one.code, one.process, one.name, f"{one.count:,}", trend(one.count, one.before)] for one in report.causes
    ]
    tables = [
        Section(f"By {grain}", [grain.capitalize(), *header], by_time),
        Section("Where the time went", ["Part", "Transactions", "Median", "95th"], parts),
        Section("Processes", ["Process", *header, "Median", "95th", "Hours saved"], processes),
        Section(
            "Steps (median / 95th percentile)",
            ["Process", "Step", "Attempts", "Failed", "Work", "Queueing", "People"],
            steps,
            2,
        ),
        Section("Commonest causes of failure", ["Code", "Process", "Step", "Errors", "Trend"], causes, 3),
    ]
    return [one for one in tables if one.rows]


def _counts(counts: Counts) -> list[str]:
    return [
        f"{one:,}" for one in (counts.transactions, counts.unattended, counts.attended, counts.aborted, counts.errors)
    ]


def _both(times: Times) -> list[str]:
    return [duration(times.median), duration(times.p95)]


def pair(times: Times) -> str:
    return " / ".join(_both(times)) if times.count else NOTHING
