"""Errors by cause, and putting them right."""

from collections import Counter
from typing import Annotated, Any

from fastapi import APIRouter, Form, Query, Response
from pydantic import BaseModel, Field

from odf.app import Coverage, InvalidAnswer, NotFound
from odf.app.questions import DoubtQuestion, question_of
from odf.core import ErrorEntity, UsageError
from odf.engine import UNDO
from odf.manual.corrections import FromJson
from odf_console.bulk import ANSWERS, Action, Job
from odf_console.corrections import Corrections
from odf_console.forms import free_answer
from odf_console.searches import MAX_PAGE, ErrorSearch, GroupSearch
from odf_console.sending import LongFormRoute
from odf_console.visit import Visit, Visiting
from odf_console.wording import outcome

_CHECKED = 200
"""The most errors of a group that a confirmation asks whether they would refuse."""
_REFUSED = {
    "skip": "a step can't be skipped once earlier ones were undone, nor one that chooses the way; retry or abort",
    "abort": "the abort has begun already, and waits for this error",
}
router = APIRouter(prefix="/errors", route_class=LongFormRoute)


class Order(BaseModel):
    """An action on errors by `id`, on a `group`, on `all`, or an abort of a `record`.

    `newest` and `count` are what the confirmation showed, so errors that came later are left alone. `ending` is its
    count of the records that an abort ends.
    """

    action: Action
    id: list[str] = Field([], max_length=MAX_PAGE)
    group: str = ""
    all: bool = False
    record: str = ""
    newest: str = ""
    count: int = 0
    ending: int = 0


@router.get("")
def groups(visit: Visiting, search: Annotated[GroupSearch, Query()]) -> Response:
    found, following = search.page(visit)
    return visit.page(
        "errors.html", groups=found, following=following, search=search, doubts=visit.odf.count_doubts(),
        halts=visit.odf.halted(),
    )  # fmt: skip


@router.get("/groups/{cause}")
def group(visit: Visiting, cause: str, search: Annotated[ErrorSearch, Query()]) -> Response:
    try:
        found = visit.odf.error_group(cause)
    except NotFound:
        return visit.redirect("/errors", "No errors of that cause are open.")
    errors, following = search.model_copy(update={"group": found.group}).page(visit)
    refusals = visit.odf.refusals([found.example, *(error.id for error in errors)])
    return visit.page(
        "group.html", group=found, errors=errors, following=following, search=search,
        example=visit.odf.error(found.example), refused=set.intersection(*refusals.values()),
        halts=_halts(visit, [place.process for place in found.places]),
    )  # fmt: skip


@router.get("/confirm")
def confirm(visit: Visiting, order: Annotated[Order, Query()]) -> Response:
    covered = _coverage(visit, order)
    if not (covered.ending if order.record else covered.count):
        return visit.redirect("/errors", "There was nothing to do: nothing that was chosen is open any more.")
    shown = {"count": covered.count or 1, "newest": covered.newest or "", "ending": covered.ending}
    return _confirmation(visit, order.model_copy(update=shown), covered, {})


@router.post("/confirm")
def act(visit: Visiting, order: Annotated[Order, Form()]) -> Response:
    covered = _coverage(visit, order, families=False) if order.group else None
    if covered and not covered.count:
        return visit.redirect("/errors", "There was nothing to do: no errors of that cause are open any more.")
    _check(order)
    newest = visit.odf.error(order.newest) if order.newest else None
    try:
        options = _given(visit, order, newest)
    except InvalidAnswer as error:
        return _confirmation(visit, order, _coverage(visit, order), error.problems)
    job = Job(order.action, order.ending or order.count, visit.by)
    if order.group or order.all:
        visit.console.jobs.start(job, group=order.group or None, all=order.all, up_to=order.newest, **options)
        if job.reported and job.problem:
            raise UsageError(outcome(job))
        return visit.redirect("/errors", outcome(job) if job.reported else None)
    chosen = _still_open(visit, order.id)
    ids = [order.record] if order.record else [error.id for error in chosen] or order.id
    would_answer = order.action in ("retry", "skip") and any(error.in_doubt for error in chosen)  # by a doubt's id
    if would_answer or (len(chosen) > 1 and _refusing(visit, order)):
        job.run(visit.odf, all=True, among=ids, **options)
    else:
        job.run(visit.odf, *ids, **options)
    if order.count == 1:
        return visit.redirect(f"/records/{newest.record if newest else order.record}", outcome(job))
    return visit.redirect("/errors", outcome(job))


@router.get("/{id}")
def one(visit: Visiting, id: str) -> Response:
    error = visit.odf.error(id)
    story = visit.odf.show(error.id)
    attempts = [one for one in story.output if (one.record, one.step) == (error.record, error.step)]
    return visit.page(
        "error.html", error=error, files=[file for file in story.files if file.record == error.record],
        output=[one for one in attempts if one.time <= error.time][-min(error.attempts, 3) :],
        refused=set() if error.resolution else visit.odf.refusals([error.id])[error.id],
        halts=_halts(visit, [error.process]),
    )  # fmt: skip


def _check(order: Order) -> None:
    if sum(map(bool, (order.id, order.group, order.all, order.record))) > 1:
        raise UsageError("choose errors by id, by group, by record or all, and not in two ways")
    if order.record and order.action != "abort":
        raise UsageError("a record can only be aborted; for any other action choose its error")


def _halts(visit: Visit, processes: list[str]) -> dict[str, Any]:
    return {name: halt for name, halt in visit.odf.halted().items() if name in processes}


def _given(visit: Visit, order: Order, newest: ErrorEntity | None) -> dict[str, Any]:
    """What was typed into the confirmation."""
    if order.action == "retry" and newest:
        return {"set": Corrections.of(visit.odf, newest, order.count == 1).read(visit.form, visit.zone)}
    return {"result": FromJson(free_answer(visit.form))} if order.action == "happened" else {}


def _coverage(visit: Visit, order: Order, families: bool = True) -> Coverage:
    _check(order)
    if order.record:
        return Coverage(places=[], newest=None, ending=visit.odf.family_size(order.record))
    try:
        return visit.odf.coverage(
            None if order.group or order.all else order.id, group=order.group or None,
            in_doubt=order.all and order.action in ANSWERS, families=families and order.action == "abort",
        )  # fmt: skip
    except NotFound:  # as after the browser's Back, once the group has been dealt with
        return Coverage(places=[], newest=None, ending=0)


def _still_open(visit: Visit, ids: list[str]) -> list[ErrorEntity]:
    known = visit.odf.errors_by_id(ids)
    return [error for id in dict.fromkeys(ids) if (error := known.get(id) or visit.odf.error(id)).resolution is None]


def _refusing(visit: Visit, order: Order) -> int:
    """How many of the chosen errors would refuse the action, as far as that is quick to say."""
    if order.action not in _REFUSED or order.record or order.count > (MAX_PAGE if order.id else _CHECKED):
        return 0
    errors = _still_open(visit, order.id) if order.id else visit.odf.errors(group=order.group or None, limit=_CHECKED)
    return sum(order.action in refused for refused in visit.odf.refusals([error.id for error in errors]).values())


def _confirmation(visit: Visit, order: Order, covered: Coverage, problems: dict[str, str]) -> Response:
    newest = visit.odf.error(order.newest) if order.newest else None
    record = visit.odf.record(order.record) if order.record else None
    doubts, refusing = _doubts(visit, order, newest), _refusing(visit, order)
    in_doubt, settles = sum(count for _, count in doubts), order.action in ANSWERS
    if settles and in_doubt < order.count and not order.all:
        raise UsageError("only an error in doubt can be settled; retry, skip or abort any other")
    if refusing == order.count:
        raise UsageError(_REFUSED[order.action])
    correctable = newest and order.action == "retry" and not order.all and not doubts and newest.step != UNDO
    return visit.page(
        "confirm.html", 422 if problems else 200, order=order, error=newest, problems=problems, form=visit.form,
        fields=Corrections.of(visit.odf, newest, order.count == 1).fields if newest and correctable else [],
        record=record, doubts=doubts, in_doubt=in_doubt, settles=settles, takes_result=_takes_result(order, newest),
        places=covered.places, refusing=refusing, why=_REFUSED.get(order.action),
        halts=_halts(visit, [record.process] if record else [place.process for place in covered.places]),
    )  # fmt: skip


def _takes_result(order: Order, error: ErrorEntity | None) -> bool:
    return order.action == "happened" and len(order.id) == 1 and error is not None and error.step != UNDO


def _doubts(visit: Visit, order: Order, newest: ErrorEntity | None) -> list[tuple[DoubtQuestion, int]]:
    """What the chosen errors ask, and how many ask each question."""
    asked = Counter[DoubtQuestion]()
    if order.all:
        for cause in visit.odf.error_groups(in_doubt=True):
            asked[question_of(cause)] += cause.count
    elif order.group and newest and newest.in_doubt:
        asked[question_of(newest)] = order.count
    else:
        asked.update(question_of(error) for error in _still_open(visit, order.id) if error.in_doubt)
    return asked.most_common()
