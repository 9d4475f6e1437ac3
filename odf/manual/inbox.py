"""Opening, answering and withdrawing manual tasks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from shlex import quote
from typing import Any

from odf.core import UsageError, values
from odf.core.errors import UnstorableValue
from odf.engine import Cell, Changes, Engine, Listener, Piece, Token, Txn, unknown
from odf.manual.question import Question
from odf.store import Link

PRIORITIES = ("LOW", "NORMAL", "HIGH", "URGENT")
WAIT_KEY = "person"
UNANSWERED = "a manual task can't be skipped, since nobody would have answered it; retry it, or abort"
_PLACE = "SELECT token_id, definition, step, form FROM {manual} m JOIN {record} r ON r.id = record_id WHERE m.id = ?"
_STATE = "SELECT state, closed_by FROM {manual} WHERE id = ?"


@dataclass(slots=True)
class _Asking(Piece):
    """On a token: its open manual task."""

    stored_as = "manual"
    id: int
    has_due: bool


@dataclass(slots=True)
class _HasAsked(Piece):
    """On a root whose family has opened a manual task."""

    stored_as = "asked"


@dataclass(frozen=True)
class Request:
    """`due` is in seconds from when the task opens."""

    name: str
    description: str = ""
    teams: Sequence[str] = ()
    priority: str = "NORMAL"
    due: float | None = None

    def __post_init__(self) -> None:
        if str(self.priority).upper() not in PRIORITIES:
            raise unknown("priority", str(self.priority), list(PRIORITIES))
        if isinstance(self.teams, str) or not all(isinstance(team, str) and "," not in team for team in self.teams):
            raise UsageError(f"teams is a list of names without commas, not {self.teams!r}")


def ask(changes: Changes, token: Token, request: Request, error: int | None = None, data: str | None = None) -> None:
    """Open a manual task, and have the token wait for it. It shows `data`, by default the record's variables."""
    number = token.data.put(_Asking(changes.number(), request.due is not None)).id
    due = None if request.due is None else changes.now + request.due
    changes.add(
        "manual", id=number, token_id=token.id, record_id=token.record_id, root_id=token.root_id, error_id=error,
        process=token.process, step=token.node, name=request.name, teams=",".join(request.teams),
        priority=PRIORITIES.index(request.priority.upper()), created=changes.now, due=due, state="open",
        description=changes.engine.mask(request.description), data=data or token.viewed,
        form=question.schema if (question := changes.node(token).parts.get(Question)) else "null",
    )  # fmt: skip
    changes.wait(token, WAIT_KEY)
    token.record.txn.root.data.put(_HasAsked())
    changes.save(token.record.txn.root)
    changes.log("task.opened", token, task=changes.engine.ids.public(number), message=request.name)
    if due is not None:
        cell = changes.cell(f"manual:{number}")
        cell.value, cell.due, changes.timed = {"token": token.id, "name": request.name}, due, True


def complete(engine: Engine, number: int, answer: Mapping[str, Any], by: str) -> None:
    with engine.database.read() as link:
        [(token_id, *place)] = link.all(_PLACE, number)
        _require_open(link, number)
    if not (question := question_at(engine, *place)):
        mapping = f"`odf migrate PROCESS --map {quote(f'{place[1]}=NEW')}`"
        raise UsageError(f"the step '{place[1]}' is not in this code, so no answer can be checked; try {mapping}")
    try:
        packed = values.pack(question.check(answer))
    except UnstorableValue as error:
        raise UsageError(f"the answer can't be stored: {error}") from None

    def work(changes: Changes) -> None:
        token = changes.token(token_id)
        _require_open(changes.link, number)
        assert token
        _close(changes, token, "completed", values.dump(packed))
        changes.log("operator.complete", token, task=engine.ids.public(number), answer=packed)
        question.answered(changes, token, packed)

    engine.commit(work, by)


def question_at(engine: Engine, definition: str, step: str, form: str | None) -> Question | None:
    """A manual task keeps the `form` that it was opened with."""
    node = engine.catalog.by_hash[definition].nodes[step]
    question: Question | None = node.parts.get(Question)
    return question.as_opened(form) if question else None


def _require_open(link: Link, number: int) -> None:
    [(state, by)] = link.all(_STATE, number)
    if state != "open":
        raise UsageError(f"this manual task was already {state}" + (f" by {by}" if by else ""))


def waiting_in(changes: Changes, root: Txn) -> list[Token]:
    """The family's tokens that wait for a person."""
    where = "t.root_id = ? AND coalesce(t.wait_key, '') = ?"
    return changes.tokens(where, root.id, WAIT_KEY) if _HasAsked in root.data else []


def withdraw(changes: Changes, token: Token) -> None:
    if _Asking in token.data:
        _close(changes, token, "withdrawn", None)
        changes.log("task.withdrawn", token)


def _close(changes: Changes, token: Token, state: str, answer: str | None) -> None:
    number, has_due = token.data[_Asking].id, token.data[_Asking].has_due
    token.data.pop(_Asking)
    changes.update("manual", number, state=state, closed_by=changes.by, closed_at=changes.now, answer=answer)
    if has_due:
        cell = changes.cell(f"manual:{number}")
        cell.value, cell.due = {}, None


def alert_overdue(changes: Changes, cell: Cell) -> None:
    token, name = changes.token(cell.value["token"]), cell.value["name"]
    cell.value = {}
    if token:
        changes.log("task.overdue", token, message=name)
        changes.alert("task_overdue", f"The manual task '{name}' is overdue", token, f"{token.process}/{token.node}")


class Withdrawal(Listener):
    def released(self, changes: Changes, token: Token) -> None:
        withdraw(changes, token)

    def migrated(self, changes: Changes, token: Token, was: str) -> None:
        if _Asking in token.data and was != token.node:
            changes.update("manual", token.data[_Asking].id, step=token.node)
