"""Whose an open manual task is. Each of these runs inside a commit."""

from collections.abc import Sequence

from odf.engine import Changes, Refused, Token
from odf.manual.answering import require_free, require_unbarred
from odf.manual.four_eyes import Relatives
from odf.manual.inbox import held_by, notify, teams_text
from odf.manual.rows import TaskRow, read_task


def assign(number: int, teams: Sequence[str] | None, user: str | None, changes: Changes) -> None:
    token, task = _open_task(changes, number, user)
    changes.update("manual", number, teams=teams_text(task.teams if teams is None else teams), **held_by(user))
    changes.log(
        "operator.assign", token, task=changes.engine.ids.public(number), message=task.name, user=user,
        teams=None if teams is None else list(teams), was=task.assignee or task.teams,
    )  # fmt: skip
    notify(changes, number, "assigned")


def claim(number: int, changes: Changes) -> None:
    token, task = _open_task(changes, number, changes.by)
    require_free(task, changes.by or "")
    if not task.assignee:
        changes.update("manual", number, **held_by(changes.by))
        changes.log("operator.claim", token, task=changes.engine.ids.public(number), message=task.name)


def release(number: int, changes: Changes) -> None:
    token, task = _open_task(changes, number, None)
    if not task.assignee:
        raise Refused("this manual task is assigned to nobody")
    require_free(task, changes.by or "")
    changes.update("manual", number, **held_by(None))
    changes.log("operator.release", token, task=changes.engine.ids.public(number), message=task.name)
    notify(changes, number, "assigned")


def _open_task(changes: Changes, number: int, taker: str | None) -> tuple[Token, TaskRow]:
    """It is read again once its family is locked."""
    token = changes.token(read_task(changes.link, number).token_id)
    task = read_task(changes.link, number)
    task.require_open()
    assert token
    if taker:
        require_unbarred(Relatives.of(changes.engine, changes.link, task).barred(token.record.variables), taker)
    return token, task
