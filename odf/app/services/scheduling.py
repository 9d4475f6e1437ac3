"""Scheduled processes: when they run, and running one now."""

from datetime import datetime

from odf.app.services.actors import operator
from odf.core import UsageError
from odf.core.clock import moment
from odf.core.view import View
from odf.engine import Changes, Engine, unknown
from odf.schedule.timer import TimerNode, read_runs, timers


class ScheduleInfo(View):
    """A scheduled process, and when it runs.

    `last_run` is the time that the newest run was scheduled for. `running` is the id of a run that is under way; unless
    `overlap` is true, no other starts meanwhile.
    """

    process: str
    schedule: str
    next_run: datetime
    last_run: datetime | None
    running: str | None
    overlap: bool


def schedules(engine: Engine) -> list[ScheduleInfo]:
    return [_schedule(engine, timer) for timer in timers(engine).values()]


def trigger(engine: Engine, process: str, by: str | None) -> str:
    known, public = timers(engine), engine.ids.public
    if process not in known:
        raise unknown("scheduled process", process, list(known))

    def start(changes: Changes) -> int:
        if blocker := known[process].blocker(changes):
            raise UsageError(f"runs of '{process}' may not overlap, and {public(blocker)} has not finished")
        token = known[process].start_run(changes, changes.now)
        changes.log("operator.trigger", token)
        return token.record_id

    return public(engine.commit(start, operator(by)))


def _schedule(engine: Engine, timer: TimerNode) -> ScheduleInfo:
    with engine.database.read() as link:
        last, run = read_runs(link, timer.process)
    return ScheduleInfo(
        process=timer.process,
        schedule=str(timer.schedule),
        next_run=moment(timer.schedule.after(engine.clock.time())),
        last_run=None if last is None else moment(last),
        running=None if run is None else engine.ids.public(run),
        overlap=timer.schedule.overlap,
    )
