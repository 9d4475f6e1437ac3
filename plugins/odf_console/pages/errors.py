"""Errors by cause, and putting them right."""

from collections import Counter
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Form, Query, Response
from pydantic import BaseModel, Field

from odf.app import InvalidAnswer, NotFound
from odf.app.questions import Question, question_of
from odf.core import ErrorEntity, UsageError
from odf.engine import UNDO
from odf.manual.corrections import FromJson
from odf_console.bulk import ANSWERS, Action, Job
from odf_console.corrections import corrections, fields_for
from odf_console.forms import free_answer
from odf_console.searches import MAX_PAGE, ErrorSearch, GroupSearch
from odf_console.visit import Visit, Visiting
from odf_console.wording import outcome

router = APIRouter(prefix="/errors")


class Order(BaseModel):
    """An action on errors by `id`, on a `group`, on `all`, or an abort of a `record`.

    `newest` and `count` are what the confirmation showed, so errors that came later are left alone.
    """

    action: Action
    id: list[str] = Field([], max_length=MAX_PAGE)
    group: str = ""
    all: bool = False
    record: str = ""
    newest: str = ""
    count: int = 0


@dataclass(frozen=True)
class Scope:
    count: int
    newest: ErrorEntity | None


@router.get("")
def groups(visit: Visiting, search: Annotated[GroupSearch, Query()]) -> Response:
    found, following = search.page(visit)
    return visit.page("errors.html", groups=found, following=following, search=search, doubts=visit.odf.count_doubts())


@router.get("/groups/{cause}")
def group(visit: Visiting, cause: str, search: Annotated[ErrorSearch, Query()]) -> Response:
    try:
        found = visit.odf.error_group(cause)
    except NotFound:
        return visit.redirect("/errors", "No errors of that cause are open.")
    errors, following = search.model_copy(update={"group": found.group}).page(visit)
    example = visit.odf.error(found.example)
    return visit.page("group.html", group=found, errors=errors, following=following, search=search, example=example)


@router.get("/confirm")
def confirm(visit: Visiting, order: Annotated[Order, Query()]) -> Response:
    scope = _scope(visit, order)
    if not scope.count:
        return visit.redirect("/errors", "There was nothing to do: no open error was chosen.")
    shown = order.model_copy(update={"count": scope.count, "newest": scope.newest.id if scope.newest else ""})
    return _confirmation(visit, shown, scope.newest, {})


@router.post("/confirm")
def act(visit: Visiting, order: Annotated[Order, Form()]) -> Response:
    _check(order)
    newest = visit.odf.error(order.newest) if order.newest else None
    try:
        options = _given(visit, order, newest)
    except InvalidAnswer as error:
        return _confirmation(visit, order, newest, error.problems)
    job = Job(order.action, order.count, visit.by)
    if order.group or order.all:
        visit.console.jobs.start(job, group=order.group or None, all=order.all, up_to=order.newest, **options)
        if job.reported and job.problem:
            raise UsageError(outcome(job))
        return visit.redirect("/errors", outcome(job) if job.reported else None)
    chosen = _still_open(visit, order.id)
    ids = [order.record] if order.record else [error.id for error in chosen] or order.id
    if order.action in ("retry", "skip") and any(error.in_doubt for error in chosen):
        job.run(visit.odf, all=True, among=ids, **options)  # by its id, a doubt would be answered
    else:
        job.run(visit.odf, *ids, **options)
    if order.count == 1:
        return visit.redirect(f"/records/{newest.record if newest else order.record}", outcome(job))
    return visit.redirect("/errors", outcome(job))


@router.get("/{id}")
def one(visit: Visiting, id: str) -> Response:
    error = visit.odf.error(id)
    files = [file for file in visit.odf.show(error.id).files if file.record == error.record]
    return visit.page("error.html", error=error, files=files)


def _check(order: Order) -> None:
    if sum(map(bool, (order.id, order.group, order.all, order.record))) > 1:
        raise UsageError("choose errors by id, by group, by record or all, and not in two ways")
    if order.record and order.action != "abort":
        raise UsageError("a record can only be aborted; for any other action choose its error")


def _given(visit: Visit, order: Order, newest: ErrorEntity | None) -> dict[str, Any]:
    """What was typed into the confirmation."""
    if order.action == "retry" and newest:
        return {"set": corrections(newest.input, order.count == 1, visit.form)}
    return {"result": FromJson(free_answer(visit.form))} if order.action == "happened" else {}


def _scope(visit: Visit, order: Order) -> Scope:
    _check(order)
    if order.record:
        return Scope(1, None)
    if order.group:
        found = visit.odf.error_group(order.group)
        return Scope(found.count, visit.odf.error(found.example))
    if order.all:
        settles = order.action in ANSWERS
        newest = visit.odf.errors(in_doubt=settles, limit=1, newest_first=True)
        count = visit.odf.count_doubts() if settles else visit.odf.count_errors()
        return Scope(count, newest[0]) if newest else Scope(0, None)
    errors = _still_open(visit, order.id)
    return Scope(len(errors), errors[0] if errors else None)


def _still_open(visit: Visit, ids: list[str]) -> list[ErrorEntity]:
    return [error for error in map(visit.odf.error, dict.fromkeys(ids)) if error.resolution is None]


def _confirmation(visit: Visit, order: Order, newest: ErrorEntity | None, problems: dict[str, str]) -> Response:
    doubts = _doubts(visit, order, newest)
    in_doubt, settles = sum(count for _, count in doubts), order.action in ANSWERS
    if settles and in_doubt < order.count and not order.all:
        raise UsageError("only an error in doubt can be settled; retry, skip or abort any other")
    correctable = newest and order.action == "retry" and not order.all and not doubts
    return visit.page(
        "confirm.html", 422 if problems else 200, order=order, error=newest, problems=problems, form=visit.form,
        fields=fields_for(newest.input, order.count == 1) if newest and correctable else [],
        record=visit.odf.record(order.record) if order.record else None, doubts=doubts, in_doubt=in_doubt,
        settles=settles, takes_result=_takes_result(order, newest),
    )  # fmt: skip


def _takes_result(order: Order, error: ErrorEntity | None) -> bool:
    return order.action == "happened" and len(order.id) == 1 and error is not None and error.step != UNDO


def _doubts(visit: Visit, order: Order, newest: ErrorEntity | None) -> list[tuple[Question, int]]:
    """What the chosen errors ask, and how many ask each question."""
    asked = Counter[Question]()
    if order.all:
        for cause in visit.odf.error_groups(in_doubt=True):
            asked[question_of(cause)] += cause.count
    elif order.group and newest and newest.in_doubt:
        asked[question_of(newest)] = order.count
    else:
        asked.update(question_of(error) for error in _still_open(visit, order.id) if error.in_doubt)
    return asked.most_common()
