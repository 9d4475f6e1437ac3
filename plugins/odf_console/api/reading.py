"""What programs can read. A list's next page is in its `Link` header."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from odf.app import (
    Batch,
    ErrorGroup,
    Interval,
    Outlook,
    Record,
    RecordState,
    Report,
    Shape,
    Status,
    Story,
    Wait,
)
from odf.core import ErrorEntity, Event
from odf.core.transaction import Transaction
from odf_console import searches
from odf_console.insights import ReportQuery
from odf_console.visit import Visiting

_LISTS: dict[str, tuple[type[searches.Search], type, str]] = {
    "records": (searches.RecordSearch, Record, "Records, newest first."),
    "transactions": (searches.TransactionSearch, Transaction, "Transactions, newest first."),
    "errors": (searches.ErrorSearch, ErrorEntity, "Open errors, newest first."),
    "error-groups": (searches.GroupSearch, ErrorGroup, "Open errors by cause, the largest group first."),
    "batches": (searches.BatchSearch, Batch, "Submissions with their progress, newest first."),
    "events": (searches.EventSearch, Event, "What happened besides routine steps, newest first."),
    "audit": (searches.AuditSearch, Event, "What operators did, newest first."),
}

Minutes = Annotated[int, Query(ge=1, le=366 * 24 * 60)]
router = APIRouter()


@router.get("/status")
def status(visit: Visiting) -> Status:
    """Counts, processes, breakers, workers and queues."""
    return visit.odf.status()


def add_list(router: APIRouter, name: str, kind: Any, item: Any, description: str) -> None:
    @router.get(f"/{name}", name=name.replace("-", "_"), description=description, response_model=list[item])
    def listing(visit: Visiting, search: Annotated[kind, Query()], response: Response) -> Any:
        items, following = search.page(visit)
        if following:
            response.headers["Link"] = f'<{visit.link(**following)}>; rel="next"'
        return items


for _name, _list in _LISTS.items():
    add_list(router, _name, *_list)


@router.get("/records/{id}")
def story(visit: Visiting, id: str) -> Story:
    """A record's history, errors, manual tasks, family and entities."""
    return visit.odf.show(id)


@router.get("/errors/{id}")
def error(visit: Visiting, id: str) -> ErrorEntity:
    """One error, open or closed."""
    return visit.odf.error(id)


@router.get("/outlook")
def outlook(visit: Visiting) -> dict[str, Outlook]:
    """What becomes of each process's live records under today's code."""
    return visit.odf.check_live()


@router.get("/waits")
def waits(visit: Visiting) -> list[Wait]:
    """What waits, where and why."""
    return visit.odf.waits()


@router.get("/throughput")
def throughput(visit: Visiting, since: datetime, minutes: Minutes = 1, process: str | None = None) -> list[Interval]:
    """Records that ended and errors that opened, over time."""
    return visit.odf.throughput(since.replace(tzinfo=since.tzinfo or visit.zone), minutes=minutes, process=process)


@router.get("/report")
def report(visit: Visiting, query: Annotated[ReportQuery, Query()]) -> Report:
    """How the work went over a span of days: outcomes, times, causes of failure, deadlines and hours saved."""
    return query.report(visit)


@router.get("/processes/{process:path}/shape")
def shape(visit: Visiting, process: str, definition: str | None = None) -> Shape:
    """A process's steps and the ways between them."""
    return visit.odf.shape(process, definition)


@router.get("/processes/{process:path}/steps")
def steps(visit: Visiting, process: str) -> dict[str, dict[RecordState, int]]:
    """How many records are at each step now."""
    return visit.odf.steps(process)
