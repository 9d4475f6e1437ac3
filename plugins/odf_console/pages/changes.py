"""Batches, and acting on a selection of records: first a preview, and then the action that it shows."""

from typing import Annotated, Any, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Query, Response
from pydantic import ConfigDict

from odf.app import Acted, Migrated
from odf.core import UsageError
from odf_console.bulk import Job
from odf_console.searches import BatchSearch, Filters, Search
from odf_console.sending import LongFormRoute
from odf_console.visit import Visit, Visiting
from odf_console.wording import outcome

router = APIRouter(route_class=LongFormRoute)


class Change(Search, Filters):
    """`mapping` has a line OLD=NEW for each renamed step."""

    action: Literal["abort", "rerun", "migrate"]
    mapping: str = ""
    start: str | None = None
    again: str | None = None

    def query(self, *, only_filters: bool = False) -> str:
        names = set((Filters if only_filters else Change).model_fields)
        chosen = self.model_dump(mode="json", include=names, exclude_defaults=True)
        return urlencode(chosen | {"where": [pair for pair in self.where if pair]}, doseq=True)

    def options(self, visit: Visit) -> dict[str, Any]:
        if not (chosen := self.selection(visit)) or (self.action == "migrate" and not self.process):
            raise UsageError("choose the records first, by their process or by other filters")
        if self.action == "rerun":
            return chosen | {"step": self.start, "again": [self.again] if self.again else []}
        lines = (line.partition("=") for line in self.mapping.splitlines() if line.strip())
        return chosen | (
            {"mapping": {was.strip(): id.strip() for was, _, id in lines}} if self.action == "migrate" else {}
        )


class Confirmed(Change):
    """What the preview was: its query, the transactions that it would take, and its count."""

    model_config = ConfigDict(extra="ignore")
    shown: str = ""
    previewed: str = ""
    count: int = 0
    confirmed: bool = False


@router.get("/batches")
def batches(visit: Visiting, search: Annotated[BatchSearch, Query()]) -> Response:
    found, following = search.page(visit)
    return visit.page("batches.html", batches=found, following=following, search=search, halts=visit.odf.halted())


@router.get("/change")
def preview(visit: Visiting, change: Annotated[Change, Query()]) -> Response:
    options, would, problem = change.options(visit), None, None
    try:
        would = getattr(visit.odf, change.action)(**options, dry_run=True, by=visit.by)
    except UsageError as refusal:
        problem = str(refusal)
    is_outdated = isinstance(would, Migrated) and (would.count or would.left)
    outlook = visit.odf.check_live().get(change.process or "") if is_outdated else None
    count = would.ending if isinstance(would, Acted) else would.count if would else 0
    chosen = change.model_dump(mode="json", include=set(Filters.model_fields), exclude_defaults=True)
    batch_name = visit.odf.batch_name(change.batch) if change.batch else ""
    halts = {name: halt for name, halt in visit.odf.halted().items() if change.process in (None, name)}
    return visit.page(
        "change.html", 422 if problem else 200, problem=problem, change=change, chosen=chosen, would=would, count=count,
        outlook=outlook, batch_name=batch_name, halts=halts,
    )  # fmt: skip


@router.post("/change")
def act(visit: Visiting, change: Annotated[Confirmed, Form()]) -> Response:
    """It takes only what was previewed. If anything was typed since, that is previewed first."""
    if not (change.confirmed and change.previewed and change.shown == change.query()):
        notice = "Nothing was done yet. This is the preview of what you typed." if change.confirmed else None
        return visit.redirect(f"/change?{change.query()}", notice)
    job = Job(change.action, change.count, visit.by)
    visit.console.jobs.start(job, **change.options(visit), previewed=change.previewed)
    if job.reported and job.problem:
        raise UsageError(outcome(job))
    return visit.redirect("/batches" if change.batch else "/records", outcome(job) if job.reported else None)
