"""The first page: what needs a person, and how the work goes."""

from typing import Any, Literal

from fastapi import APIRouter, Response

from odf_console.api.acting import switch_breaker
from odf_console.charts import Span, chart
from odf_console.visit import Visit, Visiting

TOP_CAUSES = 3
router = APIRouter()


@router.get("/")
def overview(visit: Visiting, span: Span | None = None) -> Response:
    return visit.page("overview.html", **needs(visit), chart=chart(visit, span))


def needs(visit: Visit) -> dict[str, Any]:
    """What needs.html is made from."""
    status = visit.odf.status()
    return {"status": status, "groups": visit.odf.error_groups(TOP_CAUSES) if status.open_errors else []}


@router.post("/breakers/{name:path}/{action}")
def breaker(visit: Visiting, name: str, action: Literal["open", "close"]) -> Response:
    switch_breaker(visit, name, action)
    return visit.redirect("/", f"The breaker {name} is {'open' if action == 'open' else 'closed'}.")


@router.get("/api-guide")
def api_guide(visit: Visiting) -> Response:
    return visit.page("api.html", paths=visit.request.app.openapi()["paths"], base=visit.console.url)
