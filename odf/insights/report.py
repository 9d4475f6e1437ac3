"""Makes a report from the stored figures."""

from collections.abc import Iterable
from datetime import date

from odf.engine import UNDO, Engine, deadlines, unknown
from odf.insights import sums
from odf.insights.histogram import Histogram, times
from odf.insights.models import Cause, Counts, Day, Deadlines, Elapsed, ProcessFigures, Report, StepFigures, Times
from odf.insights.reading import snapshot
from odf.insights.span import Span
from odf.insights.summing import catch_up
from odf.insights.sums import ALL, Key

CAUSES = 10
_COUNTS = ("unattended", "attended", "aborted", "errors")


def report(
    engine: Engine, first: date | str | None, last: date | str | None, days: int | None, tz: object, process: str | None
) -> Report:
    """It first sums what is queued, so it holds all that was committed before the call."""
    if process and process not in engine.catalog.names:
        raise unknown("process", process, engine.catalog.names)
    now = engine.clock.time()
    span, scope = Span.of(now, first, last, days, tz), process or ALL
    bounds = span.bounds()
    catch_up(engine)
    with snapshot(engine.database) as link:
        figures = _Figures(engine, sums.summary_of(link, bounds[1], bounds[-1], scope), scope)
        causes = figures.commonest_causes()
        counts = sums.series(link, [(name, scope) for name in _COUNTS], bounds)
        trends = sums.series(link, causes, bounds)
        late = sum(deadlines.count(link, name, now)[1] for name in ([process] if process else engine.catalog.names))
    before, *daily = (dict(zip(_COUNTS, amounts, strict=True)) for amounts in zip(*counts, strict=True))
    processes = [figures.process(name) for name in figures.processes]
    saved = [hours for name in figures.in_scope(engine.catalog.graphs) if (hours := figures.hours(name)) is not None]
    return Report(
        first=span.first,
        last=span.last,
        zone=str(span.zone or "local time"),
        process=process or None,
        totals=Counts(**figures.counts(scope)),
        before=Counts(**before),
        hours_saved=sum(saved) if saved else None,
        deadlines=figures.deadlines(late),
        elapsed=Elapsed(**{part: figures.times(part, scope) for part in Elapsed.model_fields}),
        days=[Day(day=day, **amounts) for day, amounts in zip(span.days, daily, strict=True)],
        processes=processes,
        steps=[step for name in figures.processes for step in figures.steps(name)],
        causes=[figures.cause(key, trend) for key, trend in zip(causes, trends, strict=True)],
    )


class _Figures:
    def __init__(self, engine: Engine, summary: dict[Key, Histogram], scope: str) -> None:
        self._graphs, self._summary, self._scope = engine.catalog.graphs, summary, scope
        found = {key[1] for key in summary} - {ALL}
        self.processes = self.in_scope(
            [*(name for name in self._graphs if name in found), *sorted(found - {*self._graphs})]
        )

    def in_scope(self, processes: Iterable[str]) -> list[str]:
        return [name for name in processes if self._scope in (ALL, name)]

    def count(self, *key: str) -> int:
        return self._summary.get(key, {}).get(0, 0)

    def times(self, *key: str) -> Times:
        return times(self._summary.get(key, {}))

    def counts(self, process: str) -> dict[str, int]:
        return {name: self.count(name, process) for name in _COUNTS}

    def hours(self, process: str) -> float | None:
        """By today's `saves`, so that one that is declared or corrected later holds for the past too."""
        saves = self._graphs[process].saves if process in self._graphs else None
        return None if saves is None else self.count("served", process) * saves / 3600

    def process(self, name: str) -> ProcessFigures:
        overall = self.times("overall", name)
        return ProcessFigures(process=name, overall=overall, hours_saved=self.hours(name), **self.counts(name))

    def deadlines(self, late: int) -> Deadlines:
        kinds = Deadlines.model_fields.keys() - {"late_now"}
        return Deadlines(
            late_now=late, **{kind: sum(self.count(kind, one) for one in self.processes) for kind in kinds}
        )

    def steps(self, process: str) -> list[StepFigures]:
        """In the order of today's process, and then those that it no longer has."""
        found = {key[2] for key in self._summary if key[1] == process and key[0].startswith("step ")}
        today = [step for step in self._graphs[process].nodes if step in found] if process in self._graphs else []
        return [self._step(process, step) for step in (*today, *sorted(found - {*today}))]

    def commonest_causes(self) -> list[Key]:
        keys = [key for key in self._summary if key[0] == "cause" and key[1] in self.processes]
        return sorted(keys, key=lambda key: (-self.count(*key), key))[:CAUSES]

    def cause(self, key: Key, trend: list[int]) -> Cause:
        _, process, step, type, code = key
        place = {"process": process, "step": step, "name": self._name(process, step)}
        return Cause(type=type, code=code, count=self.count(*key), before=trend[0], days=trend[1:], **place)

    def _step(self, process: str, step: str) -> StepFigures:
        parts = {part: self.times(f"step {part}", process, step) for part in ("work", "queueing", "people")}
        name, failed = self._name(process, step), self.count("step failed", process, step)
        return StepFigures(process=process, step=step, name=name, failed_attempts=failed, **parts)

    def _name(self, process: str, step: str) -> str:
        """A modeller's ids read like `Activity_0x8kq2c`."""
        graph = self._graphs.get(process)
        is_drawn = graph and graph.format != "python" and step in graph.nodes
        return "Undoing" if step == UNDO else graph.nodes[step].name if graph and is_drawn else step
