"""Errors by cause, and putting them right."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Form, Query, Response
from pydantic import BaseModel, Field

from odf.app import InvalidAnswer, NotFound
from odf.core import ErrorEntity, UsageError
from odf_console.bulk import Action, Job
from odf_console.corrections import corrections, fields_for
from odf_console.searches import MAX_PAGE, ErrorSearch, GroupSearch
from odf_console.visit import Visit, Visiting
from odf_console.wording import outcome

router = APIRouter(prefix="/errors")


class Order(BaseModel):
    """An action on errors by `id`, on a `group`, on `all`, or on a `record`.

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
    return visit.page("errors.html", groups=found, following=following, search=search)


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
    newest = visit.odf.error(order.newest) if order.newest else None
    options = dict[str, Any]()
    if order.action == "retry" and newest:
        try:
            options["set"] = corrections(newest.input, order.count == 1, visit.form)
        except InvalidAnswer as error:
            return _confirmation(visit, order, newest, error.problems)
    job = Job(order.action, order.count, visit.by)
    if order.group or order.all:
        visit.console.jobs.start(job, group=order.group or None, all=order.all, up_to=order.newest, **options)
        if job.reported and job.problem:
            raise UsageError(outcome(job))
        return visit.redirect("/errors", outcome(job) if job.reported else None)
    ids = [order.record] if order.record else [error.id for error in _still_open(visit, order.id)] or order.id
    job.done = getattr(visit.odf, order.action)(*ids, **options, by=visit.by)
    if order.count == 1:
        return visit.redirect(f"/records/{newest.record if newest else order.record}", outcome(job))
    return visit.redirect("/errors", outcome(job))


@router.get("/{id}")
def one(visit: Visiting, id: str) -> Response:
    error = visit.odf.error(id)
    files = [file for file in visit.odf.show(error.id).files if file.record == error.record]
    return visit.page("error.html", error=error, files=files)


def _scope(visit: Visit, order: Order) -> Scope:
    if sum(map(bool, (order.id, order.group, order.all, order.record))) > 1:
        raise UsageError("choose errors by id, by group, by record or all, and not in two ways")
    if order.record:
        return Scope(1, None)
    if order.group:
        found = visit.odf.error_group(order.group)
        return Scope(found.count, visit.odf.error(found.example))
    if order.all:
        newest = visit.odf.errors(limit=1, newest_first=True)
        return Scope(visit.odf.count_errors(), newest[0]) if newest else Scope(0, None)
    errors = _still_open(visit, order.id)
    return Scope(len(errors), errors[0] if errors else None)


def _still_open(visit: Visit, ids: list[str]) -> list[ErrorEntity]:
    return [error for error in map(visit.odf.error, dict.fromkeys(ids)) if error.resolution is None]


def _confirmation(visit: Visit, order: Order, newest: ErrorEntity | None, problems: dict[str, str]) -> Response:
    correctable = newest and order.action == "retry" and not order.all
    return visit.page(
        "confirm.html", 422 if problems else 200, order=order, error=newest, problems=problems, form=visit.form,
        fields=fields_for(newest.input, order.count == 1) if newest and correctable else [],
        record=visit.odf.record(order.record) if order.record else None, in_doubt=_in_doubt(visit, order, newest),
    )  # fmt: skip


def _in_doubt(visit: Visit, order: Order, newest: ErrorEntity | None) -> int:
    """How many of the chosen steps may have had their effect. Any other choice than `all` is of one cause."""
    if order.all:
        return sum(group.count for group in visit.odf.error_groups(MAX_PAGE) if group.code == "IN_DOUBT")
    return order.count if newest and newest.code == "IN_DOUBT" else 0
