"""The moves that a task's output stands for."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from odf.core import MultipleResults, SingleResult, values
from odf.core.errors import UnstorableValue
from odf.engine.commit.rows import Delayed
from odf.engine.commit.state import Piece
from odf.engine.family import children, stopping
from odf.engine.seams import Course, Move, Result

if TYPE_CHECKING:
    from odf.engine.attempt.attempt import Outcome
    from odf.engine.commit.changes import Changes
    from odf.engine.commit.rows import Token

MAX_ROWS_SIZE = 1_000_000_000
_ROW_SIZE = 200
"""What each row counts for beside its variables."""
POSTPONED = "timer:postponed"
"""The wait key of a step that has put itself off."""


@dataclass(slots=True)
class Proceed(Result):
    """The move that finishes a step and merges `patch` into the variables, or with `replace` puts it in their place."""

    stored_as = "proceed"
    patch: values.Variables
    replace: bool = False

    def apply(self, changes: "Changes", token: "Token", outcome: "Outcome") -> None:
        changes.node(token).completed(changes, token, self.patch, self.replace)


@dataclass(slots=True)
class Skip(Result):
    """The class of the move `SKIP`, which passes a step without running it."""

    stored_as = "skip"
    event = "step.skipped"

    def apply(self, changes: "Changes", token: "Token", outcome: "Outcome") -> None:
        changes.node(token).proceed(changes, token)


@dataclass(slots=True)
class Finish(Result):
    """The move that ends the record, as `SingleResult()` asks."""

    stored_as = "finish"

    def apply(self, changes: "Changes", token: "Token", outcome: "Outcome") -> None:
        if token.id != token.record_id and changes.graph(token).format == "python":
            stopping.end_record(changes, token)
        else:
            changes.move(token, None)


@dataclass(slots=True)
class FanOut(Result):
    """This record goes on as the first row, and a new one as each other."""

    stored_as = "rows"
    rows: list[str]

    def apply(self, changes: "Changes", token: "Token", outcome: "Outcome") -> None:
        if token.id != token.record_id:
            if scope := changes.node(token).inside:
                raise UnstorableValue(f"MultipleResults can't be used inside '{scope}'; use a SplitTask")
            raise UnstorableValue("MultipleResults can't be used inside a BPMN process; use a multi-instance activity")
        children.start_rows(changes, token, self.rows)

    def starts(self) -> list[str]:
        return self.rows


@dataclass(slots=True)
class _Polling(Piece):
    stored_as = "polling"
    times: int = 0


@dataclass(slots=True)
class Postpone(Move):
    """The history has the first time, the tenth, the hundredth and so on."""

    delay: float
    event = None
    uses_attempt = False
    course = Course.AGAIN

    def apply(self, changes: "Changes", token: "Token", outcome: "Outcome") -> None:
        if not outcome.failure:
            times = token.data.need(_Polling).times = token.data.need(_Polling).times + 1
            if str(times).rstrip("0") == "1":
                changes.log("step.postponed", token, times=times)
            for listener in changes.engine.listeners:
                listener.polled(changes, token)
        token.data.put(Delayed(0))
        changes.wait(token, POSTPONED, changes.now + self.delay)


class Enter(Move):
    event = None

    def apply(self, changes: "Changes", token: "Token", outcome: "Outcome") -> None:
        changes.ready(token)
        changes.node(token).enter(changes, token)


SKIP = Skip()
"""The move that passes a step without running it."""
ENTER = Enter()
"""The move that has the token's node entered inside the commit, as one that does no work is."""


def move_for(output: Any) -> Move:
    if output is None:
        return Proceed({})
    if type(output) is dict:
        return Proceed(values.pack(output))
    if isinstance(output, Move):
        return output
    if isinstance(output, Mapping):
        return Proceed(values.pack(output))
    if isinstance(output, BaseModel):
        return Proceed(values.pack(values.of_model(output)))
    if isinstance(output, SingleResult):
        return Finish() if output.variables is None else Proceed(values.pack(_mapping(output.variables)), True)
    if isinstance(output, MultipleResults):
        return FanOut(rows) if (rows := encode_rows(output.rows)) else Finish()
    raise UnstorableValue(
        f"the output is a {type(output).__name__}, not None, a dict, a model, SingleResult or MultipleResults"
    )


def encode_rows(rows: Iterable[Any]) -> list[str]:
    """Each row's variables as stored text. Refuses rows that can't be stored, or are too large together."""
    if isinstance(rows, Mapping | str) or not isinstance(rows, Iterable):
        raise UnstorableValue(f"the rows are a {type(rows).__name__}, not a list of dicts")
    encoded, size = [], 0
    for row in rows:
        encoded.append(text := values.encode(_mapping(row)))
        if (size := size + len(text) + _ROW_SIZE) > MAX_ROWS_SIZE:
            raise UnstorableValue(f"one step's rows take {MAX_ROWS_SIZE:,} bytes at most; split in two stages")
    return encoded


def _mapping(row: Any) -> Mapping[str, Any]:
    if isinstance(row, BaseModel):
        return values.of_model(row)
    if not isinstance(row, Mapping):
        raise UnstorableValue(f"a record's variables are a dict, not a {type(row).__name__}")
    return row
