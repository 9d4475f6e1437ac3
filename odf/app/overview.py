"""The use case at a glance."""

from collections import Counter, defaultdict
from dataclasses import asdict
from typing import get_args

from odf.app.coverage import Covering
from odf.app.flow import Flow
from odf.app.models import ProcessStatus, QueueStatus, RecordState, Status, Wait, WorkerInfo
from odf.app.recovering import Recovering
from odf.app.selection import BY_RECORD, RECORD_COUNT, STATES, WAITS_FOR, WAITS_ITSELF
from odf.app.state import PluginState
from odf.app.stories import Stories
from odf.core import UseCase
from odf.core.clock import moment
from odf.engine import FAILED, READY, SLOT_BITS, STANDING, children, deadlines, errors, left_by_all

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


class Overview(Stories, Covering, Flow, PluginState, Recovering):
    def status(self) -> Status:
        open_errors, workers = self.count_errors(), self._workers()
        with self._engine.database.read() as link:
            timed = [deadlines.count(link, name, self._engine.clock.time()) for name in self._engine.catalog.names]
            unrunnable = left_by_all(self._engine, link, [worker.id for worker in workers])
        return Status(
            usecase=self._engine.container.get(UseCase).name,
            transactions=self.count_transactions(),
            open_errors=open_errors,
            errors_in_doubt=self.count_doubts() if open_errors else 0,
            unattended_errors=max(open_errors - self._count(_ATTENDED), 0),
            open_tasks=self.count_tasks(),
            overdue_tasks=self._count(_OVERDUE, self._engine.clock.time()),
            at_risk=sum(count for count, _ in timed),
            late=sum(count for _, count in timed),
            stranded=self._count("SELECT count(*) FROM {txn} WHERE stranded = 1"),
            unrunnable=unrunnable,
            processes=self._processes(),
            breakers=self._breakers(),
            workers=workers,
            queues=self._queues(workers),
        )

    def processes(self) -> list[str]:
        """The names of today's processes, then of those that only the database remembers."""
        return list(self._engine.catalog.names)

    def count_transactions(self) -> dict[str, int]:
        """How many transactions have each status."""
        rows = self._all("SELECT name, sum(amount) FROM {tally} WHERE minute = 0 AND kind = 'status' GROUP BY name")
        return {status: int(amount) for status, amount in rows if amount}

    def count_errors(self) -> int:
        """How many errors are open."""
        return self._count("SELECT count(*) FROM {error} WHERE resolution IS NULL")

    def count_doubts(self, *processes: str) -> int:
        """How many open errors ask whether a step happened, in these processes or in any."""
        sql = "SELECT process, count(*) FROM {error} WHERE resolution IS NULL AND in_doubt = 1 GROUP BY process"
        return sum(amount for process, amount in self._all(sql) if process in processes or not processes)

    def waits(self, process: str | None = None) -> list[Wait]:
        """What waits, where and why."""
        rows = self._all(_WAITS, [self._process(process)] if process else self.processes())
        return [
            Wait(process=name, step=step, waits_for=reason, count=int(count), due=None if due is None else moment(due))
            for name, step, reason, count, due in sorted(rows, key=lambda row: row[:3])
        ]

    def process_status(self, process: str) -> ProcessStatus:
        """One process's part of `status`."""
        return self._processes(str(self._process(process)))[process]

    def halted(self) -> dict[str, errors.Halt]:
        """The processes that are paused or stopped, each with its `state` and `reason`."""
        return self._halts()

    def _count(self, sql: str, *parameters: object) -> int:
        return int(self._all(sql, *parameters)[0][0])

    def _queues(self, workers: list[WorkerInfo]) -> dict[str, QueueStatus]:
        ready = Counter[str]()
        for _, queue, amount in self._all(_READY):
            ready[queue] += amount
        return {
            queue: QueueStatus(ready=amount, workers=sum(queue in worker.queues for worker in workers))
            for queue, amount in sorted(ready.items())
        }

    def _halts(self) -> dict[str, errors.Halt]:
        with self._engine.database.read() as link:
            return errors.read_halts(link, self._engine.catalog.names)

    def _processes(self, *asked: str) -> dict[str, ProcessStatus]:
        catalog, halts = self._engine.catalog, self._halts()
        counts = defaultdict[str, dict[RecordState, int]](lambda: dict.fromkeys(get_args(RecordState), 0))
        rows = [row for sql in (_FAILED, _LIVE, _LIVE_WITH_CHILDREN) for row in self._all(sql)]
        live = [(name, STATES[state], amount) for name, state, amount in rows]
        for name, state, amount in self._all(_FINISHED) + live:
            counts[name][state] += int(amount)
        limits = {name: graph.concurrency for name, graph in catalog.graphs.items()}
        return {
            name: ProcessStatus.model_validate({
                "name": name, "state": "running", "reason": None, "records": counts[name],
                "concurrency": limits.get(name) or self._engine.concurrency,
                **(asdict(halts[name]) if name in halts else {}),
            })
            for name in dict.fromkeys([*catalog.graphs, *counts, *asked])
        }  # fmt: skip

    def _workers(self) -> list[WorkerInfo]:
        rows = self._all("SELECT id, host, pid, queues, started FROM {worker} ORDER BY id")
        dead = self._engine.database.presence().dead([row[0] for row in rows]) if rows else []
        owners = self._all("SELECT DISTINCT owner FROM {token} WHERE owner > 0")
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
