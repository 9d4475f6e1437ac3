"""The node that starts a scheduled process's runs. Its one token makes it one run per slot, over all workers."""

from dataclasses import dataclass

from odf.core import UsageError, values
from odf.core.clock import moment
from odf.engine import Builder, Changes, Engine, Listener, Node, Piece, Token, Txn, errors, lookups
from odf.schedule.timetable import SCHEDULED_FOR, Schedule, as_schedule
from odf.store import Link

TIMER = "(schedule)"
_REMEMBERED = 100
"""Unfinished runs. Older ones have failed, and are no longer seen if an operator retries them."""
_BURST = 100


def runs_cell(process: str) -> str:
    """Holds `last`, the slot of the newest run, and `runs`, the unfinished ones. The timer waits by this name too."""
    return f"schedule:{process}"


def going(link: Link, runs: list[int]) -> int | None:
    """A run that is under way. One that has failed waits for a person, and must not cost the next its turn."""
    return lookups.records.one_under_way(link, runs)


def read_runs(link: Link, process: str) -> tuple[float | None, int | None]:
    """The slot of the newest run, and a run that is under way."""
    value = lookups.cells.value(link, runs_cell(process))
    return value.get("last"), going(link, value.get("runs", []))


@dataclass(slots=True)
class _Next(Piece):
    """On a timer's token: the oldest slot that has had no run, and the schedule, to notice a change."""

    stored_as = "slot"
    slot: float
    schedule: str


@dataclass(slots=True)
class _Scheduled(Piece):
    """On a run's transaction."""

    stored_as = "schedule"
    process: str


class TimerNode(Node):
    kind = "schedule"

    def __init__(self, process: str, schedule: Schedule) -> None:
        super().__init__(TIMER)
        self.process, self.schedule = process, schedule

    def enter(self, changes: Changes, token: Token) -> None:
        data, now = self._next(token, changes.now), changes.now
        if data.slot <= now and errors.halt_of(changes, self.process):
            changes.ready(token)  # no worker claims it, and so enters it again, before the process is resumed
            return
        for _ in range(_BURST):
            if data.slot > now:
                break
            if blocker := self.blocker(changes):
                self._wait_for_run(changes, token, blocker)
                return
            data.slot = self._start_due(changes, data.slot)
        changes.wait(token, runs_cell(self.process), data.slot)

    resume = rouse = enter

    def blocker(self, changes: Changes) -> int | None:
        if self.schedule.overlap:
            return None
        changes.flush()
        return going(changes.link, changes.cell(runs_cell(self.process)).value.get("runs", []))

    def start_run(self, changes: Changes, slot: float) -> Token:
        cell, when = changes.cell(runs_cell(self.process)), moment(slot)
        txn = changes.start_transaction("IN_PROGRESS", when.isoformat(timespec="seconds"))
        txn.data.put(_Scheduled(self.process))
        cell.value = {"last": slot, "runs": [*cell.value.get("runs", []), txn.id][-_REMEMBERED:]}
        graph = changes.engine.catalog.graphs[self.process]
        return changes.start_record(txn, graph, values.encode({SCHEDULED_FOR: when}))

    def _next(self, token: Token, now: float) -> _Next:
        """A new schedule counts from now, as does one that a wrong clock put ahead. A run that is owed is made."""
        text, coming = str(self.schedule), self.schedule.after(now)
        data = token.data.get(_Next) or token.data.put(_Next(now if self.schedule.start_now else coming, text))
        if data.slot > (coming if data.schedule == text else now):
            data.slot = coming
        data.schedule = text
        return data

    def _start_due(self, changes: Changes, waiting: float) -> float:
        """Returns the next slot to wait for."""
        slot = self.schedule.slot_to_run(waiting, changes.now)
        if slot != waiting:
            message = f"slots from {moment(waiting).isoformat(timespec='seconds')} were missed"
            changes.log("schedule.missed", None, process=self.process, message=message)
        if slot is not None:
            self.start_run(changes, slot)
        return self.schedule.after(changes.now if slot is None else slot)

    def _wait_for_run(self, changes: Changes, token: Token, blocker: int) -> None:
        """Its end is signalled. Its failure is not, so look again at each slot."""
        started = lookups.records.started(changes.link, blocker) or 0
        if token.due is not None and started < token.due <= changes.now:
            run = changes.engine.ids.public(blocker)
            message = f"A scheduled run of '{self.process}' is put off, since the run {run} has not finished"
            changes.alert("schedule_overrun", message, token, once_per=self.process)
        changes.wait(token, runs_cell(self.process), self.schedule.after(changes.now))


class RunEnded(Listener):
    def finished(self, changes: Changes, txn: Txn) -> None:
        if _Scheduled in txn.data:
            name = runs_cell(txn.data[_Scheduled].process)
            timers = changes.waiting_for(name, 1)  # locked before the cell, as when a timer fires
            runs = changes.cell(name).value.get("runs", [])
            if txn.id in runs:
                runs.remove(txn.id)
            for timer in timers:
                changes.wake(timer)


def add_timer(builder: Builder) -> None:
    if builder.process.schedule is None:
        return
    first = getattr(next(iter(builder.nodes.values())), "step", None)
    if builder.standing or (first and hasattr(first.task, "watches")):
        raise UsageError("its monitor starts its records, so it can't have a schedule too")
    builder.standing.append(builder.add(TimerNode(builder.process.name, as_schedule(builder.process.schedule))))


def timers(engine: Engine) -> dict[str, TimerNode]:
    nodes = {name: graph.nodes.get(TIMER) for name, graph in engine.catalog.graphs.items()}
    return {name: node for name, node in nodes.items() if isinstance(node, TimerNode)}
