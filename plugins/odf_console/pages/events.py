"""The event log and the audit trail."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from odf_console.searches import AuditSearch, EventSearch
from odf_console.visit import Visiting

router = APIRouter()


@router.get("/events")
def events(visit: Visiting, search: Annotated[EventSearch, Query()]) -> Response:
    found, following = search.page(visit)
    records = {event.record for event in found if event.record}
    return visit.page(
        "events.html", events=found, following=following, search=search, processes=visit.odf.processes(),
        kept=visit.odf.references(records), actors=visit.odf.actors() if search.audit else [],
    )  # fmt: skip


@router.get("/audit")
def audit(visit: Visiting, search: Annotated[AuditSearch, Query()]) -> Response:
    return events(visit, search)
