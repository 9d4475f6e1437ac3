"""The use case at a glance."""

from collections import Counter, defaultdict
from dataclasses import asdict
from typing import get_args

from odf.app.models import Breaker, ProcessStatus, QueueStatus, RecordState, Status, Wait, WorkerInfo
from odf.app.queries.inbox import count_tasks
from odf.app.queries.selection import BY_RECORD, RECORD_COUNT, STATES, WAITS_FOR, WAITS_ITSELF, known_process
from odf.app.queries.sql import select, select_count
from odf.core import UseCase
from odf.core.clock import moment
from odf.engine import (
    FAILED,
    READY,
    SLOT_BITS,
    STANDING,
    Engine,
    children,
    deadlines,
    errors,
    left_by_all,
)
from odf.recovery import breaker

_FINISHED = "SELECT name, kind, amount FROM {tally} WHERE minute = 0 AND kind IN ('completed', 'aborted')"
# A record is counted once, in the lowest state among its tokens.
_FAILED = f"""
    SELECT process, {FAILED}, count(*) FROM {{token}} WHERE state = {FAILED} AND id = record_id GROUP BY process"""
_LIVE = f"""
    SELECT process, state, count(*) FROM {{token}}
    WHERE state <> {FAILED} AND id = record_id AND role <> {STANDING}
    AND (pending = 0 OR wait_key = '{children.WAIT_KEY}') GROUP BY process, state"""
_LIVE_WITH_CHILDREN = f"""
    SELECT process, state, count(*) FROM (
        SELECT m.process, (SELECT min(state) FROM {{token}} t WHERE t.record_id = m.id) AS state FROM {{token}} m
        WHERE m.id IN (SELECT parent_id FROM {{token}} WHERE parent_id IS NOT NULL) AND m.id = m.record_id
        AND m.state <> {FAILED}
    ) scopes GROUP BY process, state"""
_ATTENDED = """
    SELECT count(*) FROM {error} WHERE resolution IS NULL
    AND root_id IN (SELECT root_id FROM {manual} WHERE state = 'open' AND error_id IS NOT NULL)"""
_OVERDUE = "SELECT count(*) FROM {manual} WHERE state = 'open' AND due <= ?"
_READY = f"SELECT process, queue, count(*) FROM {{token}} WHERE state = {READY} GROUP BY process, queue"
_WAITS = f"""
    SELECT process, node, reason, {RECORD_COUNT}, min(due) FROM (
        SELECT process, node, {WAITS_FOR} AS reason, {BY_RECORD} AS whose, count(*) AS tokens, min(due) AS due
        FROM {{token}} WHERE {WAITS_ITSELF} AND process {{in}} GROUP BY 1, 2, 3, 4
    ) places GROUP BY 1, 2, 3"""


def get_status(engine: Engine) -> Status:
    open_errors, workers = count_errors(engine), live_workers(engine)
    with engine.database.read() as link:
        timed = [deadlines.count(link, name, engine.clock.time()) for name in engine.catalog.names]
        unrunnable = left_by_all(engine, link, [worker.id for worker in workers])
    return Status(
        usecase=engine.container.get(UseCase).name,
        transactions=count_transactions(engine),
        open_errors=open_errors,
        errors_in_doubt=count_doubts(engine, ()) if open_errors else 0,
        unattended_errors=max(open_errors - select_count(engine, _ATTENDED), 0),
        open_tasks=count_tasks(engine),
        overdue_tasks=select_count(engine, _OVERDUE, engine.clock.time()),
        at_risk=sum(count for count, _ in timed),
        late=sum(count for _, count in timed),
        stranded=select_count(engine, "SELECT count(*) FROM {txn} WHERE stranded = 1"),
        unrunnable=unrunnable,
        processes=_processes(engine),
        breakers=_breakers(engine),
        workers=workers,
        queues=_queues(engine, workers),
    )


def process_names(engine: Engine) -> list[str]:
    return list(engine.catalog.names)


def count_transactions(engine: Engine) -> dict[str, int]:
    rows = select(engine, "SELECT name, sum(amount) FROM {tally} WHERE minute = 0 AND kind = 'status' GROUP BY name")
    return {status: int(amount) for status, amount in rows if amount}


def count_errors(engine: Engine) -> int:
    return select_count(engine, "SELECT count(*) FROM {error} WHERE resolution IS NULL")


def count_doubts(engine: Engine, processes: tuple[str, ...]) -> int:
    sql = "SELECT process, count(*) FROM {error} WHERE resolution IS NULL AND in_doubt = 1 GROUP BY process"
    return sum(amount for process, amount in select(engine, sql) if process in processes or not processes)


def list_waits(engine: Engine, process: str | None) -> list[Wait]:
    rows = select(engine, _WAITS, [known_process(engine, process)] if process else process_names(engine))
    return [
        Wait(process=name, step=step, waits_for=reason, count=int(count), due=None if due is None else moment(due))
        for name, step, reason, count, due in sorted(rows, key=lambda row: row[:3])
    ]


def process_status(engine: Engine, process: str) -> ProcessStatus:
    return _processes(engine, str(known_process(engine, process)))[process]


def halted(engine: Engine) -> dict[str, errors.Halt]:
    with engine.database.read() as link:
        return errors.read_halts(link, engine.catalog.names)


def _queues(engine: Engine, workers: list[WorkerInfo]) -> dict[str, QueueStatus]:
    ready = Counter[str]()
    for _, queue, amount in select(engine, _READY):
        ready[queue] += amount
    return {
        queue: QueueStatus(ready=amount, workers=sum(queue in worker.queues for worker in workers))
        for queue, amount in sorted(ready.items())
    }


def _processes(engine: Engine, *asked: str) -> dict[str, ProcessStatus]:
    catalog, halts = engine.catalog, halted(engine)
    counts = defaultdict[str, dict[RecordState, int]](lambda: dict.fromkeys(get_args(RecordState), 0))
    rows = [row for sql in (_FAILED, _LIVE, _LIVE_WITH_CHILDREN) for row in select(engine, sql)]
    live = [(name, STATES[state], amount) for name, state, amount in rows]
    for name, state, amount in select(engine, _FINISHED) + live:
        counts[name][state] += int(amount)
    limits = {name: graph.concurrency for name, graph in catalog.graphs.items()}
    return {
        name: ProcessStatus.model_validate({
            "name": name, "state": "running", "reason": None, "records": counts[name],
            "concurrency": limits.get(name) or engine.concurrency,
            **(asdict(halts[name]) if name in halts else {}),
        })
        for name in dict.fromkeys([*catalog.graphs, *counts, *asked])
    }  # fmt: skip


def live_workers(engine: Engine) -> list[WorkerInfo]:
    rows = select(engine, "SELECT id, host, pid, queues, started FROM {worker} ORDER BY id")
    dead = engine.database.presence().dead([row[0] for row in rows]) if rows else []
    owners = select(engine, "SELECT DISTINCT owner FROM {token} WHERE owner > 0")
    running = Counter(row[0] >> SLOT_BITS for row in owners)
    return [
        WorkerInfo(
            id=number,
            host=host,
            pid=pid,
            queues=queues.split(","),
            started=moment(started),
            running=running[number],
        )
        for number, host, pid, queues, started in rows
        if number not in dead
    ]


def _breakers(engine: Engine) -> dict[str, Breaker]:
    return {name: _breaker(engine, name) for name in engine.container.get(breaker.Breakers)}


def _breaker(engine: Engine, name: str) -> Breaker:
    with engine.database.read() as link:
        found = breaker.read(link, name, engine.clock.time())
    return Breaker(
        name=name, state=found.state, failures=found.failures, waiting=found.waiting,
        next_probe=moment(found.next_probe) if found.next_probe else None,
    )  # fmt: skip
