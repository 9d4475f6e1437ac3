"""The inbox of manual tasks, and working through them. A task's address carries the inbox's filter along."""

from collections import Counter
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import Field

from odf.app import Answered, InvalidAnswer, ManualTaskInfo, TaskForm
from odf.core import UsageError
from odf.manual.documents import is_named
from odf.manual.request import fold
from odf_console import audience, documents, inbox
from odf_console.inbox import TaskSearch
from odf_console.review import ReviewForm
from odf_console.searches import MAX_PAGE
from odf_console.visit import Visit, Visiting
from odf_console.wording import counted

router = APIRouter(prefix="/tasks")
Searching = Annotated[TaskSearch, Query()]


class Chosen(TaskSearch):
    """Those that were ticked, or else all that the filter finds."""

    id: list[str] = Field(default=[], max_length=MAX_PAGE)


@router.get("")
def listing(visit: Visiting, search: Searching) -> Response:
    (tasks, following), account = search.page(visit), visit.account
    teams = account.teams if account.role == "clerk" else [*visit.odf.teams(), *account.teams]
    named = {fold(team): team for team in [*teams, search.team or "*"] if team != "*"}
    steps = {task.step: task.name for task in tasks} | ({search.step: search.step} if search.step and not tasks else {})
    others = not tasks and bool(visit.odf.tasks(**audience.visible(account), limit=1))
    return visit.page(
        "tasks.html", tasks=tasks, following=following, search=search, teams=sorted(named.values()), steps=steps,
        others=others, me=fold(account.name), holds=audience.holds, query=visit.request.query_params.multi_items(),
    )  # fmt: skip


@router.get("/answer")
def many(visit: Visiting, chosen: Annotated[Chosen, Query()]) -> Response:
    if sent := str(visit.form.get("tasks", "")).split():
        chosen.id = sent
    if not chosen.id and not chosen.step:
        raise UsageError("tick the tasks that are to get one answer")
    tasks = inbox.tasks_for(visit, chosen.id) or chosen.find(visit, MAX_PAGE)
    return _many_page(visit, tasks, None)


@router.post("/answer")
def answer_many(visit: Visiting) -> Response:
    """The form names the tasks that its page listed, so that none that came later is answered unseen."""
    ids = str(visit.form.get("tasks", "")).split()[:MAX_PAGE]
    if not ids:
        raise UsageError("tick the tasks that are to get one answer")
    first = inbox.task_to_act_on(visit, ids[0])
    review = ReviewForm.of_many(visit, first)

    def give(answer: dict[str, Any], dry_run: bool) -> Answered:
        answered = inbox.answer_all(visit, ids, answer, dry_run)
        if not answered.count and len(set(answered.refused.values())) == 1:
            visit.odf.complete(first.id, answer, dry_run=True, by=visit.by)  # says what is wrong, field by field
        return answered

    try:
        answered = review.send(give)
    except InvalidAnswer:
        return _many_page(visit, inbox.tasks_for(visit, ids), review, 422)
    verb = "Sent the answer, which the process still checks, to" if _checks_later(visit, first) else "Answered"
    did = f"{verb} {counted(answered.count, 'task')}."
    if not answered.refused:
        return visit.redirect(_inbox(visit), did)
    return visit.page("tasks_answered.html", did=did, back=_inbox(visit), refused=_grouped(visit, answered.refused))


@router.get("/{id}")
def one(visit: Visiting, id: str, search: Searching) -> Response:
    return _Page(visit, inbox.task_for(visit, id)).render()


@router.post("/{id}")
def answer(visit: Visiting, id: str, search: Searching) -> Response:
    task = inbox.task_to_act_on(visit, id)
    page = _Page(visit, task)
    try:
        page.review.send(lambda answer, dry_run: visit.odf.complete(task.id, answer, dry_run=dry_run, by=visit.by))
    except InvalidAnswer:
        return page.render(422)
    except UsageError as error:
        page = _Page(visit, inbox.task_for(visit, id))
        page.review.problems = {"": str(error)}
        return page.render(409)
    name = task.name + (f" for {task.reference}" if task.reference else "")
    if page.start.checks_later:
        notice = f"Sent your answer to {name}. If the process refuses it, the task comes back to you with the reason."
    else:
        notice = f"Answered {name}."
    if "next" in visit.form:
        return visit.redirect(_next(visit, task, search) or _inbox(visit), notice)
    if page.start.checks_later:
        return visit.redirect(visit.link())
    return visit.redirect(f"/records/{task.record}" if visit.account.may("viewer") else _inbox(visit), notice)


@router.get("/{id}/next")
def pass_over(visit: Visiting, id: str, search: Searching) -> Response:
    task = inbox.task_for(visit, id)
    following = _next(visit, task, search)
    return visit.redirect(
        following or visit.link(f"/tasks/{task.id}"), None if following else "There is no other task."
    )


@router.post("/{id}/claim")
def claim(visit: Visiting, id: str) -> Response:
    task = inbox.task_to_act_on(visit, id)
    visit.odf.claim(task.id, by=visit.by)
    return visit.redirect(visit.link(f"/tasks/{task.id}"), "It is yours now, and nobody else can answer it.")


@router.post("/{id}/release")
def release(visit: Visiting, id: str) -> Response:
    task = inbox.task_to_act_on(visit, id)
    visit.odf.release(task.id, by=visit.by)
    return visit.redirect(_inbox(visit), f"Released {task.name}.")


@router.post("/{id}/assign")
def assign(visit: Visiting, id: str) -> Response:
    kind, _, name = str(visit.form.get("to", "")).partition(":")
    task = inbox.hand_on(visit, id, [name] if kind == "team" else None, name if kind == "user" else None)
    return visit.redirect(_inbox(visit), f"Handed {task.name} on to {name}.")


@router.get("/{id}/files/{file}")
def file(visit: Visiting, id: str, file: str, download: bool = False) -> Response:
    return documents.serve(visit, inbox.task_for(visit, id), file, download)


def _inbox(visit: Visit) -> str:
    return visit.link("/tasks", id=None, offset=None, after=None)


def _next(visit: Visit, task: ManualTaskInfo, search: TaskSearch) -> str | None:
    """The one after it in the filtered inbox that this person can answer, or else the first."""
    filters = search.chosen(visit) | audience.to_do(visit.account)
    found = visit.odf.tasks(**filters, after=task.id, limit=1) or visit.odf.tasks(**filters, limit=1)
    return next((visit.link(f"/tasks/{one.id}", offset=None, after=None) for one in found if one.id != task.id), None)


def _checks_later(visit: Visit, task: ManualTaskInfo) -> bool:
    return visit.odf.task_form(task.id).checks_later


def _why_not(visit: Visit, task: ManualTaskInfo, barred: dict[str, str]) -> str | None:
    """Why this person is offered no form. `barred` has the task that each of those people answered."""
    if task.state != "open":
        return "it is closed"
    if why := audience.obstacle(visit.account, task):
        return why
    if fold(visit.by) in barred:
        return f"you answered {barred[fold(visit.by)]}, so someone else must answer this"
    return f"{task.assignee} has this task" if task.assignee and not audience.holds(visit.account, task) else None


class _Page:
    def __init__(self, visit: Visit, task: ManualTaskInfo) -> None:
        self.visit, self.task, self.error = visit, task, visit.odf.error(task.error) if task.error else None
        self.start: TaskForm = visit.odf.task_form(task.id)
        self.review = ReviewForm.of(visit, task, self.error, self.start)

    def render(self, code: int = 200) -> Response:
        visit, task, account, barred = self.visit, self.task, self.visit.account, self.start.barred
        hands_on = task.state == "open" and audience.may_hand_on(account, task)
        teams, people = inbox.takers(visit, task) if hands_on else ([], [])
        has_own = any(not name.startswith("_sys_") for name in task.data)
        data, files = self.error.input if self.error and not has_own else task.data, visit.odf.task_files(task.id)
        missing = [name for name in task.show if not any(is_named(file.name, name) for file in files)]
        return visit.page(
            "task.html", code, task=task, error=self.error, start=self.start, review=self.review, form=visit.form,
            problems=self.review.problems, labels=self.review.labels, why_not=_why_not(visit, task, barred),
            documents=documents.documents_of(task, files), missing=missing, answerers=self.start.answered_by,
            entities=visit.odf.show(task.id).entities if account.may("viewer") else {},
            is_own=audience.holds(account, task) and account.answers, back=_inbox(visit),
            data=data, lists=documents.tables_in(data),
            teams=[team for team in teams if task.assignee or [fold(team)] != [*map(fold, task.teams)]],
            people=[one.name for one in people if fold(one.name) not in (*barred, fold(task.assignee or ""))],
        )  # fmt: skip


def _many_page(visit: Visit, tasks: list[ManualTaskInfo], review: ReviewForm | None, code: int = 200) -> Response:
    if len({(task.process, task.name) for task in tasks}) > 1:
        raise UsageError("one answer is for the tasks of one step; tick only those, or filter by the step")
    refused = {}
    for task in tasks:
        doubt = (
            "it asks whether a step happened, so it is answered by itself" if task.in_doubt and task.is_review else ""
        )
        if why := _why_not(visit, task, dict.fromkeys(task.barred, "an earlier task")) or doubt:
            refused[task.id] = why
    if not (taken := [task for task in tasks if task.id not in refused]):
        raise UsageError(f"you can answer none of these tasks: {next(iter(refused.values()), 'there are none')}")
    review = review or ReviewForm.of_many(visit, taken[0])
    return visit.page(
        "tasks_answer.html", code, tasks=taken, left=Counter(refused.values()), review=review, form=visit.form,
        problems=review.problems, labels=review.labels, back=_inbox(visit), is_cut=len(tasks) == MAX_PAGE,
    )  # fmt: skip


def _grouped(visit: Visit, refused: dict[str, str]) -> dict[str, list[ManualTaskInfo | None]]:
    """By reason. A task that is no longer this person's to see is only counted."""
    groups: dict[str, list[ManualTaskInfo | None]] = {}
    for id, why in refused.items():
        try:
            groups.setdefault(why, []).append(inbox.task_for(visit, id))
        except UsageError:
            groups[why].append(None)
    return groups
