"""Scheduled processes: when they run, and running one now."""

from datetime import datetime

from odf.app.facet import Facet, operator
from odf.core import UsageError
from odf.core.clock import moment
from odf.core.view import View
from odf.engine import Changes, unknown
from odf.schedule.timer import TimerNode, read_runs, timers


class ScheduleInfo(View):
    """`last_run` is the slot of the newest run. `running` is the id of a run that is under way.

    Without `overlap`, no other starts meanwhile.
    """

    process: str
    schedule: str
    next_run: datetime
    last_run: datetime | None
    running: str | None
    overlap: bool


class Scheduling(Facet):
    def schedules(self) -> list[ScheduleInfo]:
        return [self._schedule(timer) for timer in timers(self._engine).values()]

    def trigger(self, process: str, *, by: str | None = None) -> str:
        """Start a run of a scheduled process now, besides its slots, and return its record's id."""
        known, public = timers(self._engine), self._engine.ids.public
        if process not in known:
            raise unknown("scheduled process", process, list(known))

        def start(changes: Changes) -> int:
            if blocker := known[process].blocker(changes):
                raise UsageError(f"runs of '{process}' may not overlap, and {public(blocker)} has not finished")
            token = known[process].start_run(changes, changes.now)
            changes.log("operator.trigger", token)
            return token.record_id

        return public(self._engine.commit(start, operator(by)))

    def _schedule(self, timer: TimerNode) -> ScheduleInfo:
        with self._engine.database.read() as link:
            last, run = read_runs(link, timer.process)
        return ScheduleInfo(
            process=timer.process,
            schedule=str(timer.schedule),
            next_run=moment(timer.schedule.after(self._engine.clock.time())),
            last_run=None if last is None else moment(last),
            running=None if run is None else self._engine.ids.public(run),
            overlap=timer.schedule.overlap,
        )
