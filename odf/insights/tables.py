"""A report as tables of plain values, for a spreadsheet. Durations are in seconds, and shares from 0 to 1."""

from collections.abc import Callable
from typing import Any

from odf.insights.models import Counts, Report, Times

Table = tuple[list[str], list[list[Any]]]
_COUNTS = ["transactions", "unattended", "attended", "aborted", "unattended_share", "errors"]
_STEP_PARTS = ("work", "queueing", "people")


def _counts(counts: Counts) -> list[Any]:
    return [getattr(counts, name) for name in _COUNTS]


def _times(times: Times) -> list[Any]:
    return [times.count, times.median, times.p95, times.total]


def _titles(part: str = "") -> list[str]:
    return [f"{part}_{name}".lstrip("_") for name in ("count", "median_seconds", "p95_seconds", "total_seconds")]


def _summary(report: Report) -> Table:
    span = report.model_dump(include={"first", "last", "zone", "process", "hours_saved"})
    row = span | dict(zip(_COUNTS, _counts(report.totals), strict=True)) | report.deadlines.model_dump()
    return list(row), [list(row.values())]


def _days(report: Report) -> Table:
    return ["day", *_COUNTS], [[one.day, *_counts(one)] for one in report.days]


def _elapsed(report: Report) -> Table:
    return ["part", *_titles()], [[part, *_times(times)] for part, times in report.elapsed]


def _processes(report: Report) -> Table:
    rows = [[one.process, *_counts(one), *_times(one.overall)[1:], one.hours_saved] for one in report.processes]
    return ["process", *_COUNTS, *_titles()[1:], "hours_saved"], rows


def _steps(report: Report) -> Table:
    header = ["process", "step", "name", "failed_attempts", *(title for part in _STEP_PARTS for title in _titles(part))]
    return header, [
        [
            one.process,
            one.step,
            one.name,
            one.failed_attempts,
            *_times(one.work),
            *_times(one.queueing),
            *_times(one.people),
        ]
        for one in report.steps
    ]


def _causes(report: Report) -> Table:
    header = ["process", "step", "name", "type", "code", "count", "before"]
    return header, [[getattr(one, name) for name in header] for one in report.causes]


def _trends(report: Report) -> Table:
    return ["day", "process", "step", "type", "code", "count"], [
        [day.day, one.process, one.step, one.type, one.code, count]
        for one in report.causes
        for day, count in zip(report.days, one.days, strict=True)
        if count
    ]


TABLES: dict[str, Callable[[Report], Table]] = {
    "summary": _summary,
    "days": _days,
    "elapsed": _elapsed,
    "processes": _processes,
    "steps": _steps,
    "causes": _causes,
    "trends": _trends,
}
