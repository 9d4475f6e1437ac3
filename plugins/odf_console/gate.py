"""The gate that every request passes. Routes only raise to refuse, and need do nothing to be safe to send twice."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from urllib.parse import urlencode

from fastapi import HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse, RedirectResponse
from starlette.datastructures import FormData
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.types import Message

from odf_console import access, refusals, sending
from odf_console.problems import explain
from odf_console.tickets import Ticket, address_of
from odf_console.visit import console_of, is_for_programs

Act = Callable[[], Awaitable[Response]]
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; form-action 'self'; base-uri 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_MAX_FIELDS = 50_000
_STALE = "this form was out of date, or came from another site, so nothing was done. Send it again from this page"


class RequestGate(BaseHTTPMiddleware):
    async def dispatch(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        is_form = request.method == "POST" and not is_for_programs(request)
        act = partial(self._take_form, request) if is_form else partial(_pass, request, partial(call_next, request))
        response = await _answer(request, act)
        if hasattr(request.state, "problem") and response.status_code < 500 and refusals.is_navigation(request):
            response = await refusals.in_place(request, response, self._render)
        for name, value in HEADERS.items():
            response.headers.setdefault(name, value)
        if access.within(request, "/static"):
            response.headers["Cache-Control"] = "no-cache"
        return response

    async def _take_form(self, request: Request) -> Response:
        body, tickets = await request.body(), console_of(request).tickets
        form = request.state.form = await request.form(max_fields=_MAX_FIELDS, max_part_size=len(body))
        if ticket := tickets.read(form.get("csrf")):
            request.state.ticket = ticket
        if not await run_in_threadpool(_admit, request):
            return await _after_the_session(request, ticket)
        is_own_sign_in = access.is_open(request) and request.headers.get("Sec-Fetch-Site") == "same-origin"
        if not ticket or not (tickets.is_valid(ticket, request) or is_own_sign_in):
            if ticket and not tickets.is_own(ticket, request):  # another's values must not be offered for sending
                request.state.form = FormData()
            raise HTTPException(403, _STALE)
        return await sending.once(request, partial(self._run, request, body))

    async def _render(self, request: Request) -> Response:
        return await _answer(request, partial(_pass, request, partial(self._run, request, b"")))

    async def _run(self, request: Request, body: bytes) -> Response:
        """The route's whole answer. It is not cut short if the browser hangs up, as at a double click."""
        sent: list[Message] = []
        unread = [{"type": "http.request", "body": body}]

        async def receive() -> Message:
            return unread.pop() if unread else await asyncio.Future()

        async def send(message: Message) -> None:
            sent.append(message)

        await self.app(request.scope, receive, send)
        response = Response(b"".join(message.get("body", b"") for message in sent), sent[0]["status"])
        response.raw_headers = list(sent[0]["headers"])
        return response


async def _answer(request: Request, act: Act) -> Response:
    try:
        return await act()
    except Exception as error:
        return await run_in_threadpool(explain, request, error)


async def _pass(request: Request, act: Act) -> Response:
    if not await run_in_threadpool(_admit, request):
        return _signed_out(request)
    return await act()


def _admit(request: Request) -> bool:
    """False if nobody is signed in. Raises for one who may not."""
    if not access.is_open(request):
        request.state.account = access.identify(request)
    if "\0" in request.scope["path"] or b"%00" in request.scope["query_string"]:
        raise HTTPException(400, "the address holds a NUL character")
    if access.is_open(request):
        return True
    if account := request.state.account:
        if address_of(request) == "/" != account.home:
            raise HTTPException(303, headers={"Location": account.home})
        access.require_role(request, account)
        if request.method == "GET":
            sending.give_back(request)
    elif is_for_programs(request):
        raise HTTPException(401, "send a token as 'Authorization: Bearer TOKEN'", {"WWW-Authenticate": "Bearer"})
    return bool(account)


def _signed_out(request: Request) -> Response:
    if access.within(request, "/export") and (page := refusals.referring_page(request)):
        return to_sign_in(request, page, "Your session has ended, so nothing was exported. Sign in, and export again.")
    has_ended = "id" in request.session and refusals.is_navigation(request)
    return to_sign_in(request, address_of(request), "Your session has ended." if has_ended else None)


async def _after_the_session(request: Request, ticket: Ticket | None) -> Response:
    """The first click of two may itself have ended the session, by signing out or by setting a password."""
    if ticket and (answer := await sending.earlier_answer(request)) and answer.status_code == 303:
        return answer
    if access.within(request, "/sign-out"):
        return to_sign_in(request, "/", "You are signed out.")
    said = "Your session has ended, so nothing was sent."
    if ticket and sending.typed(request.state.form):
        await run_in_threadpool(sending.keep, request, ticket)
        said += " Sign in, and the form is back as you typed it."
    return to_sign_in(request, ticket.page if ticket else "/", said)


def to_sign_in(request: Request, then: str, warning: str | None) -> Response:
    if console_of(request).root:  # the site has the sign-in page
        return JSONResponse({"then": then, "warning": warning}, 401 if hasattr(request.state, "ticket") else 403)
    if warning:
        request.session["warning"] = warning
    return RedirectResponse("/sign-in" if then == "/" else f"/sign-in?{urlencode({'next': then})}", 303)
