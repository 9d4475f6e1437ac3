"""Manual tasks for programs. A clerk's token reaches these routes alone, and in them only its own tasks."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Response
from pydantic import BaseModel, ConfigDict, Field

from odf.app import Answered, AttachedFile, ManualTaskInfo, TaskForm
from odf_console import documents, inbox
from odf_console.api.acting import ExactRoute
from odf_console.api.reading import add_list
from odf_console.searches import MAX_PAGE
from odf_console.visit import Visiting

router = APIRouter(route_class=ExactRoute)
add_list(router, "tasks", inbox.TaskSearch, ManualTaskInfo, "Open manual tasks, the most urgent first.")


class Assignment(BaseModel):
    """Give `teams`, a `user`, or both. Without a user the task is nobody's own."""

    model_config = ConfigDict(extra="forbid")
    teams: list[str] | None = None
    user: str | None = None


class Answers(BaseModel):
    """One answer for tasks of one step."""

    model_config = ConfigDict(extra="forbid")
    ids: list[str] = Field(min_length=1, max_length=MAX_PAGE)
    answer: dict[str, Any] = {}
    dry_run: bool = False


@router.get("/tasks/{id}")
def task(visit: Visiting, id: str) -> ManualTaskInfo:
    """One manual task, with its form as a JSON Schema."""
    return inbox.task_for(visit, id)


@router.get("/tasks/{id}/form")
def task_form(visit: Visiting, id: str) -> TaskForm:
    """The values that a task's form starts with."""
    return visit.odf.task_form(inbox.task_for(visit, id).id)


@router.get("/tasks/{id}/files")
def task_files(visit: Visiting, id: str) -> list[AttachedFile]:
    """A task's files. Those that it shows come first."""
    return visit.odf.task_files(inbox.task_for(visit, id).id)


@router.get("/tasks/{id}/files/{file}", response_class=Response)
def task_file(visit: Visiting, id: str, file: str) -> Response:
    """The content of one of a task's files."""
    return documents.serve(visit, inbox.task_for(visit, id), file, download=True)


@router.post("/tasks/complete")
def complete_all(visit: Visiting, body: Answers) -> Answered:
    """Give one answer to many tasks. Each is checked by itself."""
    return inbox.answer_all(visit, body.ids, body.answer, body.dry_run)


@router.post("/tasks/{id}/complete", status_code=204)
def complete(visit: Visiting, id: str, answer: Annotated[dict[str, Any], Body()]) -> None:
    """Answer a manual task. The body is the answer."""
    visit.odf.complete(inbox.task_to_act_on(visit, id).id, answer, by=visit.by)


@router.post("/tasks/{id}/assign", status_code=204)
def assign(visit: Visiting, id: str, body: Assignment) -> None:
    """Hand a manual task on to other teams, or to one person."""
    inbox.hand_on(visit, id, body.teams, body.user)


@router.post("/tasks/{id}/claim", status_code=204)
def claim(visit: Visiting, id: str) -> None:
    """Make a manual task the caller's own."""
    visit.odf.claim(inbox.task_to_act_on(visit, id).id, by=visit.by)


@router.post("/tasks/{id}/release", status_code=204)
def release(visit: Visiting, id: str) -> None:
    """Give the caller's own manual task back to its teams."""
    visit.odf.release(inbox.task_to_act_on(visit, id).id, by=visit.by)
