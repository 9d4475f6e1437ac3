"""Open errors, and processes that they stop."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from odf.core import Failure, values
from odf.engine.commit.rows import FAILED, Token, data_of
from odf.engine.commit.state import Piece
from odf.engine.family.effects import UNDO, Doubt
from odf.engine.family.keeping import input_of
from odf.engine.family.kin import Ending
from odf.engine.seams import Course, Move
from odf.store import Link

if TYPE_CHECKING:
    from odf.engine.attempt.attempt import Outcome
    from odf.engine.commit.changes import Changes

STILL_OPEN = "coalesce(resolution, '') = ''"
"""For a look-up by family. Given `resolution IS NULL`, a planner that last saw few open errors would read them all."""


_SETTLE = "check the outside system, then say what happened with `odf settle`"


@dataclass(slots=True)
class OpenError(Piece):
    """A piece with the id of the token's open error."""

    stored_as = "error"
    id: int


@dataclass(frozen=True, slots=True)
class Halt:
    """Why a process starts no steps. `state` is `paused` or `stopped`."""

    state: str
    reason: str


def _cell(process: str) -> str:
    return f"process:{process}"


def halt_of(changes: "Changes", process: str) -> Halt | None:
    value = changes.peek(_cell(process))
    return Halt(**value) if value else None


def set_halt(changes: "Changes", process: str, halt: Halt | None) -> None:
    changes.cell(_cell(process)).value = asdict(halt) if halt else {}


def read_halts(link: Link, processes: Iterable[str]) -> dict[str, Halt]:
    """Which of these processes are paused or stopped, and why."""
    cells = {_cell(name): name for name in processes}
    rows = link.all("SELECT name, value FROM {cell} WHERE name {in}", list(cells)) if cells else []
    return {cells[cell]: Halt(**data_of(value)) for cell, value in rows}


def open_error(changes: "Changes", token: Token, failure: Failure, stops: bool = False) -> int:
    """Store the failure, and leave the token at its step."""
    number, record, doubt = changes.number(), token.record, token.data.get(Doubt)
    message, given = failure.message, changes.node(token).variables(token) if token.node == UNDO else None
    if doubt:
        token.node, given = doubt.node, given or input_of(changes, token)
        earlier = f"; an earlier attempt ended in {doubt.cause.code}, so its outcome is unknown"
        message += f"{earlier * (message != doubt.cause.message)}: {_SETTLE}"
    task = changes.acting(token).name + ".compensate" * (token.node == UNDO)
    changes.add(
        "error", id=number, record_id=record.id, txn_id=record.txn_id, root_id=token.root_id, token_id=token.id,
        process=token.process, step=token.node, task=task, type=failure.type.value, code=failure.code,
        cause=failure.group(task + "?" * bool(doubt)), place=failure.place, attempts=max(token.attempt, 1),
        time=changes.now, stops=int(stops), message=message, details=values.dump(failure.details), trace=failure.trace,
        input=given or token.variables, in_doubt=int(bool(doubt)), batch_id=record.txn.batch_id,
    )  # fmt: skip
    token.data.put(OpenError(number))
    changes.place(token, FAILED)
    changes.count("failed", token.process)
    changes.opened_errors.append(number)
    changes.log("error.opened", token, error=changes.engine.ids.public(number), code=failure.code)
    return number


def summaries(changes: "Changes", numbers: list[int]) -> dict[int, values.Variables]:
    """Errors as the variable `_sys_error` holds them."""
    fields, public = ("process", "step", "task", "type", "code", "message"), changes.engine.ids.public
    rows = changes.query(f"SELECT id, {', '.join(fields)} FROM {{error}} WHERE id {{in}}", numbers)
    return {number: {"id": public(number), **dict(zip(fields, row, strict=True))} for number, *row in rows}


def close(changes: "Changes", token: Token, resolution: str) -> None:
    if error := token.data.pop(OpenError):
        ending = token.record.txn.data.get(Ending)
        by = changes.by or (ending and ending.operator)
        changes.update("error", error.id, resolution=resolution, resolved_by=by, resolved_at=changes.now)
        for listener in changes.engine.listeners:
            listener.error_closed(changes, token)


def halt(changes: "Changes", token: Token, state: str, reason: str) -> None:
    """Stop or pause the token's process, with one alert."""
    if changes.cell(_cell(token.process)).value.get("state") not in (state, "stopped"):
        set_halt(changes, token.process, Halt(state, reason))
        changes.alert("process_stopped", f"Process '{token.process}' is {state}: {reason}", token)


@dataclass(slots=True)
class Stop(Move):
    """Fail fast: keep the error, and start no more steps of this process."""

    reason: str
    opens_error = True
    urgent = True
    course = Course.ASKS

    def apply(self, changes: "Changes", token: Token, outcome: "Outcome") -> None:
        assert outcome.failure
        open_error(changes, token, outcome.failure, stops=True)
        halt(changes, token, "stopped", self.reason)
