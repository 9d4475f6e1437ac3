"""The inbox of manual tasks, and answering one."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from odf.app import InvalidAnswer, ManualTaskInfo
from odf.app.questions import question_of
from odf.core import ErrorEntity, UsageError
from odf_console.corrections import corrections, fields_for
from odf_console.forms import Field, answer_of, fields_of, free_answer
from odf_console.searches import TaskSearch
from odf_console.visit import Visit, Visiting

router = APIRouter(prefix="/tasks")


@router.get("")
def inbox(visit: Visiting, search: Annotated[TaskSearch, Query()]) -> Response:
    tasks, following = search.page(visit)
    teams = sorted({*visit.odf.teams(), *visit.account.teams, search.team or "*"} - {"*"})
    return visit.page("tasks.html", tasks=tasks, following=following, search=search, teams=teams)


@router.get("/{id}")
def one(visit: Visiting, id: str) -> Response:
    return _page(visit, visit.odf.task(id), {})


@router.post("/{id}")
def answer(visit: Visiting, id: str) -> Response:
    task = visit.odf.task(id)
    visit.require_team(task)
    try:
        visit.odf.complete(task.id, _given(visit, task), by=visit.by)
    except InvalidAnswer as error:
        return _page(visit, task, error.problems, 422)
    except UsageError as error:
        return _page(visit, visit.odf.task(id), {"": str(error)}, 409)
    if "next" in visit.form:
        following = TaskSearch().find(visit, 1)
        return visit.redirect(f"/tasks/{following[0].id}" if following else "/tasks", f"Answered {task.name}.")
    return visit.redirect(f"/records/{task.record}", f"Answered {task.name}.")


def _corrects_data(task: ManualTaskInfo) -> bool:
    """An escalation takes corrected variables as `data`. They get a field each, in place of one for JSON."""
    return bool(task.error and task.form and task.form["properties"].get("data", {}).get("type") == "object")


def _fields(task: ManualTaskInfo) -> list[Field]:
    return [one for one in fields_of(task.form or {}) if not (one.name == "data" and _corrects_data(task))]


def _given(visit: Visit, task: ManualTaskInfo) -> dict[str, Any]:
    if task.form is None:
        return free_answer(visit.form)
    given = answer_of(_fields(task), visit.form, visit.zone)
    if _corrects_data(task):
        given["data"] = corrections(visit.odf.error(task.error).input, True, visit.form)
    return given


def _decisions(error: ErrorEntity) -> dict[str, str]:
    """Labels for a review's decisions, which answer a doubt."""
    asked = question_of(error)
    again = f"{asked.not_happened.says}, or is safe to repeat" if asked.repeats else asked.not_happened.says
    return {"RETRY": again, "SKIP": asked.happened.says, "CANCEL": "Abort, and answer later"}


def _page(visit: Visit, task: ManualTaskInfo, problems: dict[str, str], code: int = 200) -> Response:
    story = visit.odf.show(task.id)
    error = visit.odf.error(task.error) if task.error else None
    return visit.page(
        "task.html", code, task=task, error=error, story=story, fields=_fields(task), form=visit.form,
        corrections=fields_for(error.input, True) if error and _corrects_data(task) and not task.in_doubt else [],
        problems=problems, labels=_decisions(error) if error and task.in_doubt and task.is_review else {},
    )  # fmt: skip
