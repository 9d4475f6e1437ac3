"""The moves that a task's output stands for."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from odf.core import MultipleResults, SingleResult, values
from odf.core.errors import UnstorableValue
from odf.engine.family import children
from odf.engine.seams import Course, Move, Result

if TYPE_CHECKING:
    from odf.engine.attempt.attempt import Outcome
    from odf.engine.commit.changes import Changes
    from odf.engine.commit.rows import Token


@dataclass(slots=True)
class Proceed(Result):
    stored_as = "proceed"
    patch: values.Variables
    replace: bool = False

    def apply(self, changes: "Changes", token: "Token", outcome: "Outcome") -> None:
        changes.node(token).completed(changes, token, self.patch, self.replace)


@dataclass(slots=True)
class Skip(Result):
    stored_as = "skip"
    event = "step.skipped"

    def apply(self, changes: "Changes", token: "Token", outcome: "Outcome") -> None:
        changes.node(token).proceed(changes, token)


@dataclass(slots=True)
class Finish(Result):
    stored_as = "finish"

    def apply(self, changes: "Changes", token: "Token", outcome: "Outcome") -> None:
        changes.move(token, None)


@dataclass(slots=True)
class FanOut(Result):
    """This record goes on as the first row, and a new one as each other."""

    stored_as = "rows"
    rows: list[str]

    def apply(self, changes: "Changes", token: "Token", outcome: "Outcome") -> None:
        if token.id != token.record_id:
            raise UnstorableValue("MultipleResults can't be used inside a BPMN process; use a multi-instance activity")
        children.start_rows(changes, token, self.rows)


@dataclass(slots=True)
class Branch(Move):
    """Leave by one of the node's exits."""

    exit: int

    def apply(self, changes: "Changes", token: "Token", outcome: "Outcome") -> None:
        changes.move(token, changes.graph(token).next[token.node][self.exit])


@dataclass(slots=True)
class Postpone(Move):
    delay: float
    event = "step.postponed"
    uses_attempt = False
    course = Course.AGAIN

    def apply(self, changes: "Changes", token: "Token", outcome: "Outcome") -> None:
        changes.delay(token, changes.now + self.delay)


class Enter(Move):
    event = None

    def apply(self, changes: "Changes", token: "Token", outcome: "Outcome") -> None:
        changes.ready(token)
        changes.node(token).enter(changes, token)


SKIP, ENTER = Skip(), Enter()


def move_for(output: Any) -> Move:
    if output is None:
        return Proceed({})
    if type(output) is dict:
        return Proceed(values.pack(output))
    if isinstance(output, Move):
        return output
    if isinstance(output, Mapping):
        return Proceed(values.pack(output))
    if isinstance(output, SingleResult):
        return Finish() if output.variables is None else Proceed(values.pack(_mapping(output.variables)), True)
    if isinstance(output, MultipleResults):
        return FanOut(rows) if (rows := encode_rows(output.rows)) else Finish()
    raise UnstorableValue(f"the output is a {type(output).__name__}, not None, a dict, SingleResult or MultipleResults")


def encode_rows(rows: Iterable[Any]) -> list[str]:
    if isinstance(rows, Mapping | str) or not isinstance(rows, Iterable):
        raise UnstorableValue(f"the rows are a {type(rows).__name__}, not a list of dicts")
    return [values.encode(_mapping(row)) for row in rows]


def _mapping(row: Any) -> Mapping[str, Any]:
    if not isinstance(row, Mapping):
        raise UnstorableValue(f"a record's variables are a dict, not a {type(row).__name__}")
    return row
