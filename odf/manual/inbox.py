"""Opening and closing manual tasks, and what happens to them in time."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from odf.engine import Cell, Changes, Listener, Piece, Token, Txn, kin
from odf.manual.four_eyes import Relatives, has_rules
from odf.manual.question import Question, Reviewing
from odf.manual.request import PRIORITIES, Request, fold
from odf.manual.rows import TaskRow, TaskRules, barred_text, read_task

WAIT_KEY = "person"
UNANSWERED = "a manual task can't be skipped, since nobody would have answered it; retry it, or abort"
"""Why a manual task can't be skipped, as an operator is told."""
Occasion = Literal["opened", "assigned", "reminder", "overdue"]
_AS_BEFORE = ("error_id", "name", "teams", "priority", "due", "description", "data", "form")


@dataclass(slots=True)
class _Asking(Piece):
    """On a token: its open manual task, and whether that has set an alarm."""

    stored_as = "manual"
    id: int
    has_due: bool


@dataclass(slots=True)
class _HasAsked(Piece):
    """On a root whose family has opened a manual task."""

    stored_as = "asked"


class TaskListener(Listener):
    """A listener that tells people of their manual tasks. Add one to `engine.listeners`."""

    def concerns(self, changes: Changes, task: int, occasion: Occasion) -> None:
        """The people whose task this is now should hear of it."""


def notify(changes: Changes, task: int, occasion: Occasion) -> None:
    for listener in changes.engine.listeners:
        if isinstance(listener, TaskListener):
            listener.concerns(changes, task, occasion)


def ask(
    changes: Changes, token: Token, request: Request, error: int | None = None, data: str | None = None,
    is_review: bool = False,
) -> None:  # fmt: skip
    """Open a manual task, and have the token wait for it. It shows `data`, by default the record's variables."""
    question = changes.node(token).parts.get(Reviewing if is_review else Question)
    terms = TaskRules(list(request.not_by), list(request.show), list(request.hand_over_to), _row_of(changes, token))
    reminder = None if request.remind_after is None else changes.now + request.remind_after
    _open(
        changes, token, terms, request.assignee, reminder, is_review, error_id=error, name=request.name,
        teams=teams_text(request.teams), priority=PRIORITIES.index(request.priority.upper()),
        due=request.due and request.due.after(changes.now), description=changes.engine.mask(request.description),
        data=data or token.viewed, form=question.schema if question else "null",
    )  # fmt: skip


def ask_again(changes: Changes, token: Token, number: int, reason: str) -> None:
    """The process has not taken this task's answer. Its like opens for the person who gave that."""
    [row] = changes.query(f"SELECT {', '.join(_AS_BEFORE)} FROM {{manual}} WHERE id = ?", number)
    task, reason = read_task(changes.link, number), changes.engine.mask(reason)
    changes.update("manual", number, state="refused", likeness="")
    changes.log("task.refused", token, task=changes.engine.ids.public(number), message=reason)
    terms = replace(task.terms, refused=number, reason=reason)
    _open(changes, token, terms, task.closed_by, None, False, **dict(zip(_AS_BEFORE, row, strict=True)))


def _open(
    changes: Changes, token: Token, terms: TaskRules, assignee: str | None, reminder: float | None, is_review: bool,
    **columns: Any,
) -> None:  # fmt: skip
    name, due = columns["name"], columns["due"]
    reminder = None if reminder is None or (due is not None and due <= reminder) else reminder
    number = token.data.put(_Asking(changes.number(), due is not None or reminder is not None)).id
    columns["likeness"] = terms.likeness("open", token.record.definition, token.node, name, columns["error_id"])
    changes.add(
        "manual", id=number, token_id=token.id, record_id=token.record_id, root_id=token.root_id, state="open",
        process=token.process, step=token.node, created=changes.now, terms=terms.text(), **held_by(assignee), **columns,
    )  # fmt: skip
    changes.wait(token, WAIT_KEY)
    changes.log("task.opened", token, task=changes.engine.ids.public(number), message=name)
    if not is_review and _may_bar(changes, token, terms):
        _bar_anew(changes, token, number)
    token.record.txn.root.data.put(_HasAsked())
    changes.save(token.record.txn.root)
    if token.data[_Asking].has_due:
        cell, changes.timed = changes.cell(f"manual:{number}"), True
        cell.value, cell.due = {"token": token.id, "name": name}, due
        if reminder is not None:
            cell.value["then"], cell.due = due, reminder
    notify(changes, number, "opened")


def _may_bar(changes: Changes, token: Token, terms: TaskRules) -> bool:
    """False where it is cheap to see that nobody is barred."""
    if Relatives not in changes.notes:
        changes.notes[Relatives] = has_rules(changes.engine)
    return bool(terms.not_by or changes.notes[Relatives]) and bool(
        token.record.txn.data or _HasAsked in token.record.txn.root.data
    )


def _bar_anew(changes: Changes, token: Token, number: int) -> None:
    changes.flush()
    task = read_task(changes.link, number)
    bar(changes, task, list(Relatives.of(changes.engine, changes.link, task).barred(token.record.variables)))


def bar(changes: Changes, task: TaskRow, people: list[str]) -> None:
    """Keep an open task out of these people's lists. If one of them has it, it goes back to its teams."""
    if set(people) - set(task.barred):
        changes.update("manual", task.id, barred=barred_text([*task.barred, *people]))
    if task.assignee and fold(task.assignee) in people:
        changes.update("manual", task.id, **held_by(None))
        why = f"{task.assignee} may not answer it, so it is with its teams again"
        changes.log("task.handed_over", None, process=task.process, record=task.record_id, message=why)
        notify(changes, task.id, "assigned")


def held_by(assignee: str | None) -> dict[str, str | None]:
    """The columns for it. Lists look for the `holder`."""
    return {"assignee": assignee and assignee.strip(), "holder": fold(assignee or "")}


def teams_text(teams: Any) -> str:
    return ",".join({fold(team): team.strip() for team in teams}.values())


def _row_of(changes: Changes, token: Token) -> tuple[int, str, int] | None:
    for one in (token, *kin.ancestors(changes, token)):
        if one.id == one.record_id and (row := one.data.get(kin.Row)) and row.has_siblings:
            return row.mark, one.seed, one.id
    return None


def waiting_in(changes: Changes, root: Txn) -> list[Token]:
    """The family's tokens that wait for a person."""
    where = "t.root_id = ? AND coalesce(t.wait_key, '') = ?"
    return changes.tokens(where, root.id, WAIT_KEY) if _HasAsked in root.data else []


def withdraw(changes: Changes, token: Token) -> None:
    if _Asking in token.data:
        close(changes, token, "withdrawn", None)
        changes.log("task.withdrawn", token)


def close(changes: Changes, token: Token, state: str, answer: str | None, likeness: str = "") -> None:
    number, has_due = token.data[_Asking].id, token.data[_Asking].has_due
    token.data.pop(_Asking)
    closed = {"closed_by": changes.by, "closed_at": changes.now, "answer": answer, "likeness": likeness}
    changes.update("manual", number, state=state, **closed)
    if has_due:
        cell = changes.cell(f"manual:{number}")
        cell.value, cell.due = {}, None


def ring(changes: Changes, cell: Cell) -> None:
    """A task's alarm is its reminder, if there is a time to go on to `then`, and otherwise its due time."""
    token, name = changes.token(cell.value["token"]), cell.value["name"]
    if not token or _Asking not in token.data:
        cell.value = {}
    elif "then" in cell.value:
        cell.due, changes.timed = cell.value.pop("then"), True
        cell.value = {} if cell.due is None else cell.value
        changes.log("task.reminded", token, message=name)
        notify(changes, token.data[_Asking].id, "reminder")
    else:
        cell.value = {}
        _become_overdue(changes, token, read_task(changes.link, token.data[_Asking].id))


def _become_overdue(changes: Changes, token: Token, task: TaskRow) -> None:
    changes.log("task.overdue", token, message=task.name)
    changes.alert("task_overdue", f"The manual task '{task.name}' is overdue", token, f"{token.process}/{token.node}")
    if teams := task.terms.hand_over_to:
        changes.update("manual", task.id, teams=teams_text(teams), **held_by(None))
        changes.log("task.handed_over", token, task=changes.engine.ids.public(task.id), teams=teams)
    notify(changes, task.id, "overdue")


class Withdrawal(Listener):
    def released(self, changes: Changes, token: Token) -> None:
        withdraw(changes, token)

    def migrated(self, changes: Changes, token: Token, was: str) -> None:
        if asking := token.data.get(_Asking):
            if was != token.node:
                changes.update("manual", asking.id, step=token.node)
            if _may_bar(changes, token, TaskRules()):
                _bar_anew(changes, token, asking.id)
