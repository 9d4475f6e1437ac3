"""What programs can do. Each action is kept with the name of the token."""

import json
from collections.abc import Callable, Coroutine
from typing import Any, Literal

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.routing import APIRoute
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, StrictBool

from odf.app import Migrated, Rerun
from odf.manual.corrections import FromJson, exact_json
from odf_console.searches import MAX_PAGE, Filters
from odf_console.visit import Visit, Visiting


class _ExactRequest(Request):
    async def json(self) -> Any:
        try:
            body = exact_json(await self.body())
            json.dumps(body, ensure_ascii=False, default=str).encode()  # half a surrogate pair is no text
        except (ValueError, RecursionError) as error:
            raise HTTPException(400, f"the body can't be read as JSON: {error}") from None
        return body


class ExactRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def exactly(request: Request) -> Response:
            if request.headers.get("Content-Length", "0") != "0" and "json" not in request.headers.get(
                "Content-Type", ""
            ):
                raise HTTPException(415, "send the body as JSON, with 'Content-Type: application/json'")
            return await handle(_ExactRequest(request.scope, request.receive))

        return exactly


router = APIRouter(route_class=ExactRoute)


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Rows(_Strict):
    """The rows to submit, and the options of the submission.

    `key`, `reference` and `order_by` name columns. A key that was seen before is not taken again.
    """

    rows: list[dict[str, Any]]
    key: str | list[str] | None = None
    batch: str | None = None
    reference: str | None = None
    order_by: str | None = None
    priority: int = 0
    not_before: AwareDatetime | None = None


class Submitted(BaseModel):
    ids: list[str]
    duplicates: list[str]
    standing: dict[str, list[str]] = Field(description="For duplicates that were aborted: the steps that still stand")


class Previewable(_Strict, Filters):
    dry_run: bool = False

    def options(self, visit: Visit, *but: str) -> dict[str, Any]:
        own = self.model_dump(exclude={"ids", *but, *Filters.model_fields})
        return own | self.selection(visit) | {"by": visit.by}


class Selection(Previewable):
    """Give ids, or filters, or `all`. An id is an error's or a record's."""

    ids: list[str] = Field([], max_length=MAX_PAGE)
    all: bool = False


class Migration(Previewable):
    """Which records to move to today's definition.

    `mapping` has the new name of each renamed step that odf can't tell by itself.
    """

    mapping: dict[str, str] = {}


class Rerunning(Previewable):
    """Give ids or filters. `step` is where to begin, and the steps in `again` are done anew."""

    ids: list[str] = Field([], max_length=MAX_PAGE)
    again: list[str] = []


class Retry(Selection):
    """Which errors to retry.

    `set` corrects variables first, which keep their types. `at` names another step to go on from.
    """

    set: dict[str, Any] = {}
    at: str | None = None


class Settle(Selection):
    """Which doubts to settle, and the answer.

    `result` is what the step would have returned. It goes with one id, and only if the step `happened`.
    """

    happened: StrictBool
    result: dict[str, Any] = {}


class Counted(BaseModel):
    count: int


class Acted(Counted):
    """How many records an action took. The other counts are left out where they are 0."""

    answered: int = Field(0, description="Doubts that a retry or a skip answered by naming them")
    left_in_doubt: int = Field(0, description="Errors that still ask whether their step happened")
    refused: int = Field(0, description="Other errors that this action can't take")
    unfinished: int = Field(0, description="Aborts in `count` that wait for a running step, a doubt or an undo")
    completed: int = Field(0, description="Transactions of an aborted batch that had completed")
    ending: int = Field(0, description="The records that an abort ends, if their families make it more than `count`")
    processes: dict[str, int] = Field({}, description="`count` by process, if a selection spans several")


class Recovered(BaseModel):
    transaction: str


class Purge(_Strict):
    older_than: str
    entities: bool = False
    dry_run: bool = False


class Signal(_Strict):
    name: str
    variables: dict[str, Any] = {}


class Message(Signal):
    """A message with the name, reference and `key` of an earlier one reaches no record, and is no error."""

    reference: str | None = None
    key: str | None = None


class Reached(BaseModel):
    records: list[str]


@router.post("/processes/{process:path}/records", status_code=201)
def submit(visit: Visiting, process: str, body: Rows) -> Submitted:
    """Start a record for each row, all or none."""
    submission = visit.odf.submit(process, **dict(body), by=visit.by)
    return Submitted(ids=submission[:], duplicates=submission.duplicates, standing=submission.standing)


def _on_errors(action: str) -> Callable[[Callable[..., Acted]], object]:
    return router.post(f"/errors/{action}", response_model_exclude_unset=True)


@_on_errors("retry")
def retry(visit: Visiting, body: Retry) -> Acted:
    """Run the failed steps again. To give the id of a non-repeatable step in doubt says that it did not happen."""
    return Acted(**visit.odf.retry(*body.ids, set=FromJson(body.set), **body.options(visit, "set")).counts())


@_on_errors("skip")
def skip(visit: Visiting, body: Selection) -> Acted:
    """Go on after the failed steps. To give the id of a step in doubt says that it happened."""
    return Acted(**visit.odf.skip(*body.ids, **body.options(visit)).counts())


@_on_errors("abort")
def abort(visit: Visiting, body: Selection) -> Acted:
    """End the records and their families, undoing what can be undone. Doubts stay open until they are settled."""
    return Acted(**visit.odf.abort(*body.ids, **body.options(visit)).counts())


@_on_errors("settle")
def settle(visit: Visiting, body: Settle) -> Acted:
    """Say whether steps that are in doubt happened."""
    return Acted(**visit.odf.settle(*body.ids, result=FromJson(body.result), **body.options(visit, "result")).counts())


@router.post("/processes/{process:path}/migrate")
def migrate(visit: Visiting, process: str, body: Migration) -> Migrated:
    """Move live records to today's definition."""
    options = body.options(visit)
    options["process"] = process
    return visit.odf.migrate(**options)


@router.post("/reruns")
def rerun(visit: Visiting, body: Rerunning) -> Rerun:
    """Start a linked new transaction for each finished one."""
    return visit.odf.rerun(*body.ids, **body.options(visit))


@router.post("/records/{id}/recover", status_code=201)
def recover(visit: Visiting, id: str) -> Recovered:
    """Start a new transaction with an aborted one's entities."""
    return Recovered(transaction=visit.odf.recover(id, by=visit.by))


@router.post("/processes/{process:path}/pause", status_code=204)
def pause(visit: Visiting, process: str) -> None:
    """Start no more steps of a process."""
    visit.odf.pause(process, by=visit.by)


@router.post("/processes/{process:path}/resume", status_code=204)
def resume(visit: Visiting, process: str) -> None:
    """Go on with a paused or stopped process."""
    visit.odf.resume(process, by=visit.by)


@router.post("/processes/{process:path}/trigger", status_code=204)
def trigger(visit: Visiting, process: str) -> None:
    """Run a scheduled process now."""
    visit.odf.trigger(process, by=visit.by)


@router.post("/purge")
def purge(visit: Visiting, body: Purge) -> Counted:
    """Delete finished transactions that are older than an age such as 90d. For admins."""
    return Counted(count=visit.odf.purge(**dict(body), by=visit.by).transactions)


@router.post("/breakers/{name:path}/{action}", status_code=204)
def switch_breaker(visit: Visiting, name: str, action: Literal["open", "close"]) -> None:
    """Open or close a circuit breaker."""
    (visit.odf.open_breaker if action == "open" else visit.odf.close_breaker)(name, by=visit.by)


@router.post("/messages")
def send_message(visit: Visiting, body: Message) -> Reached:
    """Send a message to one record."""
    return Reached(records=visit.odf.send_message(**dict(body), by=visit.by))


@router.post("/signals")
def send_signal(visit: Visiting, body: Signal) -> Reached:
    """Send a BPMN signal to all who wait for it."""
    return Reached(records=visit.odf.send_signal(body.name, body.variables, by=visit.by))
