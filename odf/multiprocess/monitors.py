"""Status monitors and the Error Monitor. Both start their records in the commit that calls for them."""

from collections.abc import Iterator
from typing import Any

import orjson

from odf.core import Failure, Step, TaskError, TaskVariable, UsageError, values
from odf.engine import Builder, Changes, Listener, Token, Txn, errors, families
from odf.engine.compiler import Exit
from odf.engine.rows import EXEMPT, HELD
from odf.manual.inbox import withdraw
from odf.multiprocess.error_handling import SKIPPING
from odf.transaction import TransactionStatus
from odf.transaction.marks import cover_status, uncover_status
from odf.transaction.restart import Watches
from odf.transaction.tasks import REQUEUE_LIMIT

MAX_ENTRIES = 100
_FIRST_ERROR = f"SELECT id, input FROM {{error}} WHERE root_id = ? AND {errors.STILL_OPEN} ORDER BY id LIMIT 1"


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

    def status_changed(self, changes: Changes, txn: Txn, token: Token | None) -> None:
        if token and token.role == EXEMPT and "handler" in txn.data:
            _close_family(changes, txn, token)
        if process := self._watchers.get(txn.status):
            txn.live += 1  # keeps it open until the step's output is in, which the next record starts with
            changes.notes.setdefault(Monitors, []).append((txn, process, token))

    def settling(self, changes: Changes) -> None:
        for txn, process, source in changes.notes.pop(Monitors, ()):
            txn.live -= 1
            changes.save(txn)
            if txn.status != "ABORTED" and not txn.data.get("ending"):
                self._start(changes, txn, process, source)

    def _start(self, changes: Changes, txn: Txn, process: str, source: Token | None) -> None:
        variables = orjson.loads(source.record.variables) if source else {}
        variables = {name: value for name, value in variables.items() if not name.startswith("_sys_")}
        graph, priority = changes.engine.catalog.graphs[process], source.priority if source else 0
        token = changes.start_record(txn, graph, values.dump(variables), priority=priority)
        txn.data["entries"] = txn.data.get("entries", 0) + 1
        if txn.data["entries"] > MAX_ENTRIES:
            del txn.data["entries"]
            message = f"the transaction has gone from process to process {MAX_ENTRIES} times"
            changes.fail(token, Failure.of(TaskError(REQUEUE_LIMIT, message, retryable=False)), "module")

    def quiet(self, changes: Changes, root: Txn) -> None:
        if root.hold != SKIPPING or "handler" in root.data:
            return
        if root.data.get("asked"):
            _skip_manual_tasks(changes, root)
        if None in self._watchers and (found := changes.query(_FIRST_ERROR, root.id)):
            [(error, failed_input)], graph = found, changes.engine.catalog.graphs[self._watchers[None]]
            variables = values.merge(failed_input, {TaskVariable.ERROR.value: errors.summary(changes, error)})
            cover_status(changes, root, TransactionStatus.ERROR_IN_PROGRESS.value)
            root.data["handler"] = changes.start_record(root, graph, variables, role=EXEMPT).id

    def error_closed(self, changes: Changes, token: Token) -> None:
        root = token.record.txn.root
        if token.role != EXEMPT and "handler" in root.data and not root.data.get("ending"):
            if handler := changes.token(root.data.pop("handler")):
                changes.cancel(handler)
            uncover_status(changes, root)


def _skip_manual_tasks(changes: Changes, root: Txn) -> None:
    """The family shares one manual task. These open again if its errors are cleared."""
    for token in changes.tokens("t.root_id = ? AND coalesce(t.wait_key, '') = 'person'", root.id):
        if "error" not in token.data:
            withdraw(changes, token)
            changes.place(token, HELD)


def _close_family(changes: Changes, root: Txn, handler: Token) -> None:
    """Error handling has given the root a status: end all that the errors held."""
    completed = root.status == TransactionStatus.COMPLETED
    status = "COMPLETED" if completed else "ABORTED"
    del root.data["handler"]
    families.dismiss(changes, root, status, spare=handler)
    families.conclude(changes, root, status, below_only=True)
    root.error_status = root.error_status if completed else None
