"""What programs ask of the site as a whole. Each use case's own API is below `/u/NAME`."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response
from odf_console import monitoring
from odf_console.visit import Visit, Visiting
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel

from odf.app import ManualTaskInfo, NotFound, Record, Status
from odf_site import gathering
from odf_site.console import site_console
from odf_site.gathering import InboxSearch, Needs, Part
from odf_site.member import Member, State
from odf_site.site import Command

router = APIRouter()
router.add_api_route("/healthz", monitoring.health)


class UseCaseInfo(BaseModel):
    """`status` is missing while it doesn't answer. Only its admins get `pids`, `detail` and `refusal`."""

    name: str
    state: State
    restarts: int
    trouble: str | None
    status: Status | None
    pids: dict[str, int | None] = {}
    detail: str | None = None
    refusal: str | None = None


class Tasks(BaseModel):
    """Each task comes with its use case's name. `missing` names the use cases that gave no answer."""

    count: int
    tasks: list[tuple[str, ManualTaskInfo]]
    missing: list[str]


class Found(BaseModel):
    """By use case. `missing` names those that gave no answer."""

    records: dict[str, list[Record]]
    missing: list[str]


@router.get("/api/usecases")
async def usecases(visit: Visiting) -> list[UseCaseInfo]:
    """The use cases that the caller may read, each with its state and its counts."""
    return [_info(part) for part in await gathering.needs(visit)]


@router.post("/api/usecases/{name}/{command}")
def command(visit: Visiting, name: str, command: Command, force: bool = False) -> dict[str, str]:
    """Start, stop or reload a use case, as its admin. The answer comes when that is done."""
    return {"said": site_console(visit.request).site.command(member_to_command(visit, name), command, visit.by, force)}


@router.get("/api/tasks")
async def tasks(visit: Visiting, search: Annotated[InboxSearch, Query()]) -> Tasks:
    """Open manual tasks of all use cases, the most urgent first, without their data and forms."""
    parts = await gathering.inboxes(visit, search)
    return Tasks(
        count=sum(part.answer.count for part in parts if part.answer),
        tasks=[(part.name, task) for part, task in gathering.merged(parts, search)],
        missing=[part.name for part in parts if part.answer is None],
    )


@router.get("/api/search")
async def search(visit: Visiting, q: Annotated[str, Query(min_length=1)]) -> Found:
    """In each use case, the ten newest records with this reference, or the one whose id it starts."""
    parts = await gathering.records(visit, q)
    found = {part.name: part.answer for part in parts if part.answer}
    return Found(records=found, missing=[part.name for part in parts if part.answer is None])


@router.get("/metrics", response_class=Response)
async def metrics(visit: Visiting) -> Response:
    """Each use case's gauges, with the label `usecase`, in Prometheus's text format."""
    return Response(generate_latest(await gathering.metrics(visit)), media_type=CONTENT_TYPE_PLAIN_0_0_4)


def member_to_command(visit: Visit, name: str) -> Member:
    member, account = site_console(visit.request).site.look().get(name), visit.account.within(name)
    if not member or not account:
        raise NotFound("none of your use cases has this name")
    if not account.may("admin"):
        raise HTTPException(403, f"this needs the role admin in {name}, and {account.name} has the role {account.role}")
    return member


def _info(part: Part[Needs]) -> UseCaseInfo:
    member, trouble = part.member, part.member.trouble
    info = UseCaseInfo(
        name=member.name, state=member.state, restarts=member.restarts, trouble=trouble.summary if trouble else None,
        status=part.answer.status if part.answer else None,
    )  # fmt: skip
    if part.account.may("admin"):
        info.pids, info.detail, info.refusal = member.pids(), trouble.detail if trouble else None, member.refusal
    return info
