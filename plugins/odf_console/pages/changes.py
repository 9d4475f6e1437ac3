"""Batches, and acting on a selection of records: first a preview, and then the action that it shows."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, Query, Response

from odf.core import UsageError
from odf_console.bulk import Job
from odf_console.searches import BatchSearch, Filters, Search
from odf_console.visit import Visit, Visiting
from odf_console.wording import outcome

router = APIRouter()


class Change(Search, Filters):
    """`mapping` has a line OLD=NEW for each renamed step. `count` is what the preview showed."""

    action: Literal["abort", "rerun", "migrate"]
    mapping: str = ""
    start: str | None = None
    again: str | None = None
    count: int = 0
    csrf: str = ""

    def options(self, visit: Visit) -> dict[str, Any]:
        if not (chosen := self.selection(visit)) or (self.action == "migrate" and not self.process):
            raise UsageError("choose the records first, by their process or by other filters")
        if self.action == "rerun":
            return chosen | {"step": self.start, "again": [self.again] if self.again else []}
        lines = (line.partition("=") for line in self.mapping.splitlines() if line.strip())
        return chosen | (
            {"mapping": {was.strip(): id.strip() for was, _, id in lines}} if self.action == "migrate" else {}
        )


@router.get("/batches")
def batches(visit: Visiting, search: Annotated[BatchSearch, Query()]) -> Response:
    found, following = search.page(visit)
    return visit.page("batches.html", batches=found, following=following, search=search)


@router.get("/change")
def preview(visit: Visiting, change: Annotated[Change, Query()]) -> Response:
    options, would, problem = change.options(visit), None, None
    try:
        would = getattr(visit.odf, change.action)(**options, dry_run=True, by=visit.by)
    except UsageError as refusal:
        problem = str(refusal)
    outlook = visit.odf.check_live().get(change.process or "") if change.action == "migrate" else None
    count = would if isinstance(would, int) else would.count if would else 0
    chosen = change.model_dump(mode="json", include=set(Filters.model_fields), exclude_defaults=True)
    context = {"change": change, "chosen": chosen, "would": would, "count": count, "outlook": outlook}
    return visit.page("change.html", 422 if problem else 200, problem=problem, **context)  # type: ignore[arg-type]


@router.post("/change")
def act(visit: Visiting, change: Annotated[Change, Form()]) -> Response:
    job = visit.console.jobs.start(Job(change.action, change.count, visit.by), **change.options(visit))
    if job.reported and job.problem:
        raise UsageError(outcome(job))
    return visit.redirect("/batches" if change.batch else "/records", outcome(job) if job.reported else None)
