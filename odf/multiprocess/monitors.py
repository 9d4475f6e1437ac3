"""Status monitors and the Error Monitor. Both start their records in the commit that calls for them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import orjson

from odf.core import Failure, Step, TaskError, TaskVariable, UsageError, values
from odf.core.transaction import FINAL
from odf.engine import (
    EXEMPT,
    HELD,
    Builder,
    Changes,
    Ending,
    Exit,
    Lifetime,
    Listener,
    OpenError,
    Piece,
    Token,
    Txn,
    errors,
    kin,
    lifecycle,
    lookups,
    restart,
    stopping,
    vouched,
)
from odf.manual.inbox import waiting_in, withdraw
from odf.multiprocess.error_handling import SKIPPING
from odf.transaction import TransactionStatus
from odf.transaction.marks import cover_status, uncover_status
from odf.transaction.restart import Watches
from odf.transaction.tasks import REQUEUE_LIMIT

MAX_ENTRIES = 100


@dataclass(slots=True)
class _Handling(Piece):
    """On a root: the main token of its Error Handling record."""

    stored_as = "handler"
    lifetime = Lifetime.FAILURE
    token: int
    for_part: bool = False
    """That has the variables of a child, a row or a called process."""


@dataclass(slots=True)
class _SentOn(Piece):
    """On a root, until a monitor has started it: the Error Handling record that has given it its status."""

    stored_as = "sent on"
    record: int
    for_part: bool


@dataclass(slots=True)
class _Entries(Piece):
    """On a transaction: how often monitors have started it."""

    stored_as = "entries"
    count: int = 0


class Monitors(Listener):
    def __init__(self) -> None:
        self._watchers: dict[str | None, str] = {}

    def add(self, builder: Builder, step: Step, later: Iterator[Any]) -> tuple[str, list[Exit]]:
        name, status = step.task.__name__, getattr(step.task, "watches", None)
        if builder.nodes:
            raise UsageError(f"the monitor {name} must be its process's first step")
        if hasattr(step.task, "sets") and (not isinstance(status, str) or status in ("ABORTED", step.task.sets)):
            raise UsageError(f"the monitor {name} needs `watches`: a status other than ABORTED and the one it sets")
        if self._watchers.setdefault(status, builder.process.name) != builder.process.name:
            raise UsageError(f"process '{self._watchers[status]}' already watches {status or 'errors'}")
        node = builder.task(step)
        node.parts[Watches] = Watches(status and str(status))
        return node.id, [(node.id, 0)]

    def takes_status(self, changes: Changes, txn: Txn, status: str, token: Token) -> bool:
        """A status from error handling ends all that the errors held. What it leads to is a start over."""
        if is_verdict := token.role == EXEMPT and _Handling in txn.data and txn.status not in FINAL:
            restart.repeat_passes(changes, txn, but=token.process)
            if status in self._watchers:
                txn.data.put(_SentOn(token.record_id, txn.data[_Handling].for_part))
            lifecycle.end(changes, txn, status, changes.token(token.record_id))
        return is_verdict

    def status_changed(self, changes: Changes, txn: Txn, token: Token | None) -> None:
        if process := self._watchers.get(txn.status):
            txn.live += 1  # keeps it open until the step's output is in, which the next record starts with
            changes.notes.setdefault(Monitors, []).append((txn, process, token))

    def settling(self, changes: Changes) -> None:
        for txn, process, source in changes.notes.pop(Monitors, ()):
            txn.live -= 1
            changes.save(txn)
            if txn.status != "ABORTED" and Ending not in txn.data:
                self._start(changes, txn, process, source)

    def _start(self, changes: Changes, txn: Txn, process: str, source: Token | None) -> None:
        sent = txn.data.pop(_SentOn)
        text = restart.requeued_with(changes, txn, sent.record, process, sent.for_part) if sent else None
        text = text or (source.viewed if source else lookups.records.latest_variables(changes, txn.id))
        variables = {name: value for name, value in orjson.loads(text).items() if not name.startswith("_sys_")}
        graph, priority = changes.engine.catalog.graphs[process], source.priority if source else 0
        seed, entries = restart.next_seed(changes, txn, process, source), txn.data.need(_Entries)
        given = vouched.carried(values.dump(variables), text)
        token = changes.start_record(txn, graph, given, priority=priority, seed=seed)
        entries.count += 1
        if entries.count > MAX_ENTRIES:
            entries.count = 0
            message = f"the transaction has gone from process to process {MAX_ENTRIES} times"
            changes.fail(token, Failure.of(TaskError(REQUEUE_LIMIT, message, retryable=False)), "module")

    def quiet(self, changes: Changes, roots: list[Txn]) -> None:
        roots = [root for root in roots if root.hold == SKIPPING and _Handling not in root.data]
        for root in roots:
            _skip_manual_tasks(changes, root)
        if roots and None in self._watchers:
            firsts = lookups.errors.first_open(changes, [root.id for root in roots])
            summaries = errors.summaries(changes, [error for _, error, _, _ in firsts])
            for root_id, error, number, failed_input in firsts:
                variables = values.merge(failed_input, {TaskVariable.ERROR.value: summaries[error]})
                self._handle(changes, changes.txn(root_id), changes.token(number), variables)

    def _handle(self, changes: Changes, root: Txn, failed: Token | None, variables: str) -> None:
        graph = changes.engine.catalog.graphs[self._watchers[None]]
        cover_status(changes, root, TransactionStatus.ERROR_IN_PROGRESS.value)
        seed = restart.next_seed(changes, root, graph.name, failed)
        for_part = bool(failed and (failed.record.txn is not root or kin.is_apart(changes, failed)))
        root.data.put(_Handling(changes.start_record(root, graph, variables, role=EXEMPT, seed=seed).id, for_part))

    def error_closed(self, changes: Changes, token: Token) -> None:
        root = token.record.txn.root
        if token.role != EXEMPT and Ending not in root.data and (handling := root.data.pop(_Handling)):
            if handler := changes.token(handling.token):
                stopping.stop(changes, handler)
            uncover_status(changes, root)


def _skip_manual_tasks(changes: Changes, root: Txn) -> None:
    """The family shares one manual task. These open again if its errors are cleared."""
    for token in waiting_in(changes, root):
        if OpenError not in token.data:
            withdraw(changes, token)
            changes.place(token, HELD)
