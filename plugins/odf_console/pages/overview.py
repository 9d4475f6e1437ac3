"""The first page: what needs a person, and how the work goes."""

from typing import Literal

from fastapi import APIRouter, Response

from odf_console.api.acting import switch_breaker
from odf_console.charts import Span, chart
from odf_console.visit import Visiting

TOP_CAUSES = 3
router = APIRouter()


@router.get("/")
def overview(visit: Visiting, span: Span | None = None) -> Response:
    groups = visit.odf.error_groups(TOP_CAUSES)
    return visit.page("overview.html", status=visit.odf.status(), groups=groups, chart=chart(visit, span))


@router.post("/breakers/{name:path}/{action}")
def breaker(visit: Visiting, name: str, action: Literal["open", "close"]) -> Response:
    switch_breaker(visit, name, action)
    return visit.redirect("/", f"The breaker {name} is {'open' if action == 'open' else 'closed'}.")


@router.get("/api-guide")
def api_guide(visit: Visiting) -> Response:
    return visit.page("api.html", paths=visit.request.app.openapi()["paths"], base=visit.console.url)
