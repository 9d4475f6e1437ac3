"""Open errors, and processes that they stop."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from odf.core import Failure, values
from odf.engine.rows import FAILED, Token
from odf.engine.seams import Move

if TYPE_CHECKING:
    from odf.engine.attempt import Outcome
    from odf.engine.changes import Changes

STILL_OPEN = "coalesce(resolution, '') = ''"
"""For a look-up by family. Given `resolution IS NULL`, a planner that last saw few open errors would read them all."""


def state_cell(process: str) -> str:
    """The cell that holds `state` and `reason` while a process is paused or stopped."""
    return f"process:{process}"


def open_error(changes: "Changes", token: Token, failure: Failure, task: str | None = None, stops: bool = False) -> int:
    """Store the failure, and leave the token at its step."""
    number, record, task = changes.number(), token.record, task or changes.node(token).name
    changes.add(
        "error", id=number, record_id=record.id, txn_id=record.txn_id, root_id=token.root_id, token_id=token.id,
        process=token.process, step=token.node, task=task, type=failure.type.value, code=failure.code,
        cause=failure.group(task), place=failure.place, attempts=max(token.attempt, 1), time=changes.now,
        stops=int(stops), message=failure.message, details=values.dump(failure.details), trace=failure.trace,
        input=token.variables,
    )  # fmt: skip
    token.data["error"] = number
    changes.place(token, FAILED)
    changes.count("failed", token.process)
    changes.log("error.opened", token, error=changes.engine.ids.public(number), code=failure.code)
    return number


def summary(changes: "Changes", number: int) -> values.Variables:
    """An error as the variable `_sys_error` holds it."""
    fields = ("process", "step", "task", "type", "code", "message")
    [row] = changes.query(f"SELECT {', '.join(fields)} FROM {{error}} WHERE id = ?", number)
    return {"id": changes.engine.ids.public(number), **dict(zip(fields, row, strict=True))}


def close(changes: "Changes", token: Token, resolution: str) -> None:
    if "error" in token.data:
        by = changes.by or token.record.txn.root.data.get("aborted_by")
        changes.update("error", token.data.pop("error"), resolution=resolution, resolved_by=by, resolved_at=changes.now)
        for listener in changes.engine.listeners:
            listener.error_closed(changes, token)


def halt(changes: "Changes", token: Token, state: str, reason: str) -> None:
    """Stop or pause the token's process, with one alert."""
    cell = changes.cell(state_cell(token.process))
    if cell.value.get("state") not in (state, "stopped"):
        cell.value = {"state": state, "reason": reason}
        changes.alert("process_stopped", f"Process '{token.process}' is {state}: {reason}", token)


@dataclass(slots=True)
class Stop(Move):
    """Fail fast: keep the error, and start no more steps of this process."""

    reason: str
    opens_error = True
    urgent = True

    def apply(self, changes: "Changes", token: Token, outcome: "Outcome") -> None:
        assert outcome.failure
        open_error(changes, token, outcome.failure, stops=True)
        halt(changes, token, "stopped", self.reason)
