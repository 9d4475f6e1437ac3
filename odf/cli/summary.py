"""Where a use case stands, in words: the counts, what waits and why, and what a person should do next."""

import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING

from odf.cli.text import brief, count, state, styled, table, when

if TYPE_CHECKING:
    from odf.app import Record, Status, Wait

_REASONS = {
    "person": "a person",
    "retry": "a retry",
    "timer": "a timer",
    "children": "its children",
    "family": "an error in its family",
    "breaker": "a circuit breaker",
    "message": "a message",
    "signal": "a signal",
    "order": "an earlier record with the same key",
    "slot": "a free slot",
    "rate": "the rate limit",
    "poll": "its next poll",
    "schedule": "its schedule",
    "join": "other branches",
    "turn": "the instance before it",
    "instances": "its other instances",
    "condition": "a condition",
    "reconcile": "a second look at whether it happened",
    "stopping": "work that is being stopped",
    "doubt": "a doubt to be settled",
}


def reason(waits_for: str) -> str:
    return _REASONS.get(waits_for, waits_for)


def due_of(record: "Record") -> object:
    colour = "red" if record.timing == "late" else "yellow"
    return styled(f"{when(record.due)} {record.timing}", colour) if record.due and record.timing else record.due


def summary(status: "Status", waits: list["Wait"], workers: bool = True) -> Iterator[str]:
    sections = [
        _processes(status),
        _transactions(status),
        _waits(waits),
        _breakers(status),
        _workers(status) if workers else (),
        _advice(status),
    ]
    for place, lines in enumerate(filter(None, map(list, sections))):
        yield from ["", *lines] if place else lines


def _processes(status: "Status") -> Iterator[str]:
    states = ["ready", "running", "waiting", "failed", "completed", "aborted"]
    rows = [
        (name, *map(one.records.get, states), "" if one.state == "running" else state(one.state))  # type: ignore[arg-type]
        for name, one in status.processes.items()
    ]
    return table(["PROCESS", *map(str.upper, states), "STATE"], rows)


def _transactions(status: "Status") -> Iterator[str]:
    if status.transactions:
        largest_first = sorted(status.transactions.items(), key=lambda item: (-item[1], item[0]))
        yield "Transactions: " + ", ".join(f"{number:,} {brief(name)}" for name, number in largest_first)


def _waits(waits: list["Wait"]) -> Iterator[str]:
    rows = [(one.count, f"{one.process}/{one.step}", reason(one.waits_for), _next(one)) for one in waits]
    return table(["WAITING", "AT", "FOR", "NEXT"], rows)


def _next(wait: "Wait") -> object:
    return f"fails {when(wait.due)}" if wait.due and wait.waits_for == "breaker" else wait.due


def _breakers(status: "Status") -> Iterator[str]:
    rows = [
        (
            one.name,
            styled(one.state, None if one.state == "CLOSED" else "red"),
            one.failures,
            one.waiting,
            one.next_probe,
        )
        for one in status.breakers.values()
    ]
    return table(["BREAKER", "STATE", "FAILURES", "WAITING", "NEXT PROBE"], rows)


def _workers(status: "Status") -> Iterator[str]:
    rows = [(f"{one.host}:{one.pid}", ", ".join(one.queues), one.running, when(one.started)) for one in status.workers]
    return table(["WORKER", "QUEUES", "RUNNING", "SINCE"], rows)


def _advice(status: "Status") -> Iterator[str]:
    for name, process in status.processes.items():
        if process.state != "running":
            yield styled(f"{name} is {process.state}: {brief(process.reason, 400)}", "red")
            yield f"To go on: odf resume {shlex.quote(name)}"
    for name, queue in status.queues.items():
        if queue.ready and not queue.workers:
            command = "odf run, or odf serve" if name == "default" else f"odf serve --queue {shlex.quote(name)}"
            yield styled(
                f"Nobody serves the queue '{name}', with {count(queue.ready, 'step')} ready: {command}", "yellow"
            )
    for name, steps in status.unrunnable.items():
        advice = f"start a worker with the newer code, or run odf migrate {shlex.quote(name)}"
        yield styled(f"No worker has the code for {count(steps, 'ready step')} of {name}: {advice}", "red")
    if status.open_errors:
        yield styled(f"{count(status.open_errors, 'open error')}: odf errors", "red")
    if status.errors_in_doubt:
        asked = f"{count(status.errors_in_doubt, 'error')} in doubt, asking whether a step happened"
        yield styled(f"{asked}: odf errors --in-doubt, then odf settle", "red")
    if status.open_tasks:
        overdue = f" ({status.overdue_tasks:,} overdue)" if status.overdue_tasks else ""
        yield styled(f"{count(status.open_tasks, 'manual task')}{overdue}: odf tasks", "yellow")
    if status.late:
        yield styled(f"{count(status.late, 'record')} late: odf records --late", "red")
    if status.at_risk:
        yield styled(f"{count(status.at_risk, 'record')} at risk of being late: odf records --at-risk", "yellow")
    if status.stranded:
        stranded = count(status.stranded, "stranded transaction")
        yield styled(f"{stranded}, in a status that no monitor watches: odf records --stranded", "yellow")
