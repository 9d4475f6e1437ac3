"""The pages that span use cases. Every other page is a use case's own, or the ordinary console's."""

import asyncio
import threading
from concurrent.futures import Future, wait
from functools import partial
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Response
from fastapi.concurrency import run_in_threadpool
from loguru import logger
from odf_console import audience
from odf_console.visit import Visit, Visiting

from odf.core import UsageError
from odf.manual.request import fold
from odf_site import api, gathering
from odf_site.console import site_console
from odf_site.gathering import InboxSearch, Part
from odf_site.site import Command

_PATIENCE = 5
router = APIRouter()


@router.get("/site")
def home(visit: Visiting) -> Response:
    return visit.redirect(visit.account.home)


@router.get("/")
async def overview(visit: Visiting) -> Response:
    read, as_clerk = await asyncio.gather(gathering.needs(visit), gathering.inboxes(visit, InboxSearch(limit=1), True))
    parts: list[Part[Any]] = [*read, *as_clerk]
    return await _page(visit, "site_overview.html", parts=sorted(parts, key=lambda part: part.name))


@router.get("/tasks")
async def inbox(visit: Visiting, search: Annotated[InboxSearch, Query()]) -> Response:
    parts = await gathering.inboxes(visit, search)
    total, end = sum(part.answer.count for part in parts if part.answer), search.offset + search.limit
    following = {"offset": end} if end < total and end <= gathering.MAX_OFFSET else None
    tasks = gathering.merged(parts, search)
    return await _page(
        visit, "site_tasks.html", parts=parts, tasks=tasks, search=search, following=following, total=total
    )


@router.get("/search")
async def search_everywhere(visit: Visiting, q: str = "") -> Response:
    """Straight to the use case, if only one has it. Where the person is a clerk, it finds their tasks."""
    if not (text := q.strip()):
        return visit.redirect("/")
    search = InboxSearch(reference=text)
    found, inboxes = await asyncio.gather(gathering.records(visit, text), gathering.inboxes(visit, search, True))
    tasks, hits = gathering.merged(inboxes, search), [part for part in found if part.answer]
    parts: list[Part[Any]] = [*found, *inboxes]
    if len(hits) == 1 and not tasks and all(part.answer is not None for part in parts):
        return visit.redirect(f"{hits[0].root}/search?{urlencode({'q': text})}")
    return await _page(visit, "site_search.html", text=text, parts=parts, hits=hits, tasks=tasks)


@router.post("/usecases/{name}/{command}")
def command(visit: Visiting, name: str, command: Command, force: bool = False) -> Response:
    """One that takes long goes on by itself, and the overview shows how it stands."""
    member, outcome = api.member_to_command(visit, name), Future[str]()

    def run() -> None:
        try:
            outcome.set_result(site_console(visit.request).site.command(member, command, visit.by, force))
        except Exception as error:
            logger.opt(exception=None if isinstance(error, UsageError) else error).warning("{}", error)
            outcome.set_exception(error)

    threading.Thread(target=run, name="odf-site command", daemon=True).start()
    is_done = wait([outcome], _PATIENCE).done
    return visit.redirect("/", outcome.result() if is_done else f"The {command} of {name} is under way.")


async def _page(visit: Visit, template: str, **context: Any) -> Response:
    return await run_in_threadpool(
        partial(visit.page, template, counts=False, me=fold(visit.by), holds=audience.holds, **context)
    )
