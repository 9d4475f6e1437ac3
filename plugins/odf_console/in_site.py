"""The console of a use case in a site. It has no sign-in of its own, and answers only what the site has signed.

A use case with its own environment may run another release than the site, so change these routes only by adding.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, FastAPI, HTTPException, Query, Request
from fastapi.responses import JSONResponse
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from odf.app import Odf, Record
from odf.core import UsageError
from odf_console import addresses, vouchers
from odf_console.app import add_use_case, gated
from odf_console.book import Roster
from odf_console.inbox import TaskSearch
from odf_console.pages import overview
from odf_console.plugin import ConsoleSettings
from odf_console.visit import Console, Visit, Visiting

_FOUND = 10
router = APIRouter(prefix="/api/site", include_in_schema=False)


def create_app(odf: Odf, name: str, key: str) -> FastAPI:
    root = f"{addresses.USE_CASES}/{name}"
    app = gated(Console(odf, odf.get(ConsoleSettings).console_url, root))
    app.servers, app.router.redirect_slashes = [{"url": quote(root)}], False
    app.include_router(router)
    add_use_case(app)
    app.add_middleware(_Door, key=key, root=quote(root))
    return app


@router.get("/needs")
def needs(visit: Visiting) -> dict[str, Any]:
    """The overview's counts, and its list of what needs a person, as HTML."""
    found = overview.needs(visit)
    on_overview = Visit(Request({**visit.request.scope, "path": "/"}))  # where its forms lead back to
    return {"status": found["status"], "needs": on_overview.render("needs.html", counts=False, **found).strip()}


@router.get("/tasks")
def tasks(visit: Visiting, search: Annotated[TaskSearch, Query()]) -> dict[str, Any]:
    """How many the inbox has, and the first of them, without their data and forms."""
    found = search.find(visit, search.limit)
    count = len(found) if len(found) < search.limit else visit.odf.count_tasks(**search.chosen(visit))
    return {"count": count, "tasks": [task.model_copy(update={"data": {}, "form": None}) for task in found]}


@router.get("/records")
def records(visit: Visiting, q: str) -> list[Record]:
    """The newest with this reference, or else the one whose id it starts. A number is never taken for an id."""
    found = visit.odf.records(reference=q, limit=_FOUND, newest_first=True)
    with suppress(UsageError):
        return found if found or q.isdigit() else [visit.odf.show(q).record]
    return []


@router.put("/roster", status_code=204)
def set_roster(visit: Visiting, roster: Roster) -> None:
    """To whom tasks can be handed on, and who gets mail about them."""
    if visit.account != vouchers.SITE:
        raise HTTPException(403, "only the site itself says who has a role here")
    visit.console.accounts.set_roster(roster)


@dataclass
class _Door:
    """Lets in only what has a voucher, and moves the addresses in headers below the root."""

    app: ASGIApp
    key: str
    root: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_moved(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name in {"location", "link"}.intersection(headers):
                    headers[name] = addresses.in_header(self.root, headers[name])
            await send(message)

        if scope["type"] != "http":
            await self.app(scope, receive, send)
        elif voucher := vouchers.read(self.key, Request(scope)):
            await self.app({**scope, "voucher": voucher}, receive, send_moved)
        else:
            await JSONResponse({"detail": "this console is part of a site; sign in there"}, 403)(scope, receive, send)
