"""What every form gets: it acts once however often it is sent, and it is kept if the session has ended."""

import asyncio
import hashlib
import json
import time
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from fastapi import HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from starlette.datastructures import FormData

from odf_console.tickets import Ticket, address_of, browser_secret
from odf_console.visit import Refusal, console_of

_PATIENCE = 20
_MAX_KEPT = 8
_UNKNOWN = "this form was sent before, and has no answer yet. Check whether it was done before you send it again"
_BACK = "your session had ended, so nothing was sent. The form is back as you typed it: send it again"


class _ReadRequest(Request):
    async def form(self, **limits: Any) -> FormData:  # type: ignore[override]
        form: FormData = self.state.form
        return form


class LongFormRoute(APIRoute):
    """Takes the form as the gate has read it. FastAPI would read it again, and refuse over 1,000 fields or 1 MB."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def as_read(request: Request) -> Response:
            return await handle(_ReadRequest(request.scope, request.receive))

        return as_read


async def once(request: Request, act: Callable[[], Awaitable[Response]]) -> Response:
    """Act, unless this very form has. One that was refused may be sent again."""
    memos, secret = console_of(request).memos, _secret(request)
    while not await run_in_threadpool(memos.add, secret, {"began": time.time()}):
        if answer := await earlier_answer(request):
            return answer
    before = dict(request.session)
    response = await act()
    if response.status_code < 400:
        changed = {key: request.session.get(key) for key in {*before, *request.session}}
        session = {key: value for key, value in changed.items() if value != before.get(key)}
        answer_kept = [bytes(response.body).decode("latin-1"), response.status_code, dict(response.headers)]
        await run_in_threadpool(memos.put, secret, {"answer": answer_kept, "session": session})
    elif response.status_code < 500:
        await run_in_threadpool(memos.drop, secret)
    return response


async def earlier_answer(request: Request) -> Response | None:
    """What this form was answered before, by any console. It waits for an answer that is on its way."""
    memos, secret, asked = console_of(request).memos, _secret(request), time.time()
    while (memo := await run_in_threadpool(memos.get, secret)) and "answer" not in memo:
        if time.time() > min(memo["began"], asked) + _PATIENCE:
            raise HTTPException(409, _UNKNOWN)
        await asyncio.sleep(0.05)
    if not memo:
        return None
    for key, value in memo["session"].items():
        request.session.pop(key, None) if value is None else request.session.update({key: value})
    body, status, headers = memo["answer"]
    return Response(body.encode("latin-1"), status, headers)


def typed(form: FormData) -> list[tuple[str, Any]]:
    """Without passwords, which are never shown again."""
    return [] if "password" in form else [pair for pair in form.multi_items() if isinstance(pair[1], str)]


def keep(request: Request, ticket: Ticket) -> None:
    """Until the ticket's owner opens its page again in this browser."""
    label = _label(ticket.owner, ticket.page)
    memo = {"action": request.scope["path"], "typed": typed(request.state.form)}
    console_of(request).memos.put(browser_secret(request) + label, memo)
    request.session["kept"] = [*request.session.get("kept", []), label][-_MAX_KEPT:]


def give_back(request: Request) -> None:
    """Put a form that was kept on the page that it was typed into."""
    label, kept = _label(request.state.account.name, address_of(request)), request.session.get("kept", [])
    if label not in kept or "X-Refresh" in request.headers:
        return
    request.session["kept"] = [other for other in kept if other != label]
    memos, secret = console_of(request).memos, browser_secret(request) + label
    if memo := memos.get(secret):
        memos.drop(secret)
        Refusal(_BACK, memo["action"], memo["typed"], "waiting").show(request)


def _secret(request: Request) -> str:
    """The form's ticket is among its values, and can't be guessed."""
    return json.dumps(
        [address_of(request), sorted(request.state.form.multi_items(), key=lambda pair: pair[0])], default=str
    )


def _label(name: str, page: str) -> str:
    return hashlib.sha256(f"{name}/{page}".encode()).hexdigest()[:16]
