"""Passes a request for `/u/NAME/...` on to that use case's console, if who asks has a role there.

Any other goes on to the site's own gate, so a use case that is not theirs looks just like one that doesn't exist.
"""

import asyncio
import json
from contextlib import aclosing, suppress
from dataclasses import dataclass
from urllib.parse import quote, unquote, urlsplit

import httpx2
from fastapi import HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse, StreamingResponse
from odf_console import access, addresses, gate, vouchers
from odf_console.book import Account
from odf_console.problems import explain
from odf_console.visit import is_for_programs
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from odf_site.console import site_console
from odf_site.member import Member
from odf_site.relay import Unreachable

_ASKED = (
    b"host",
    b"accept",
    b"content-type",
    b"if-none-match",
    b"range",
    b"x-refresh",
    b"sec-fetch-site",
    b"sec-fetch-dest",
)
_COOKIES = (addresses.COOKIE, "zone")
"""The site's own cookie, like a token, never reaches a use case."""
_NOTHING = ", so nothing was done"
_OF_ONE_HOP = (b"connection", b"keep-alive", b"transfer-encoding", b"date", b"server")


@dataclass
class Proxy:
    """`key` signs the vouchers of the site's command line."""

    app: ASGIApp
    key: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request = Request(scope, receive)
        if not scope["raw_path"].startswith(f"{addresses.USE_CASES}/".encode()):
            return await self.app({**scope, "voucher": vouchers.read(self.key, request)}, receive, send)
        try:
            response = await _answer(request)
        except Exception as error:
            response = await run_in_threadpool(explain, request, error)
            response.headers.update(gate.HEADERS)
        if response:
            return await response(scope, receive, send)
        if hasattr(request.state, "body"):  # it was read, and the gate wants it too
            receive = _replay(request.state.body, receive)
        return await self.app(scope, receive, send)


async def _answer(request: Request) -> Response | None:
    name, slash, path = request.scope["raw_path"].decode("latin-1")[len(addresses.USE_CASES) + 1 :].partition("/")
    target = f"/{path}?{request.scope['query_string'].decode('latin-1')}".removesuffix("?")
    account = request.state.account = await run_in_threadpool(access.identify, request)
    member = site_console(request).site.members.get(unquote(name))
    if member and not account and request.method == "POST" and not is_for_programs(request):
        return await _keep_form(request, member, target)
    if not (member and account and (inside := account.within(member.name))):
        return None
    if not slash:
        return RedirectResponse(f"{_root(member)}/", 303)
    if not await site_console(request).relay.is_there(member):
        raise HTTPException(503, f"the use case {member.name} is {member.state}{_NOTHING * (request.method != 'GET')}")
    if "tasks/" in path:  # so that a task can be handed to a new colleague at once
        await site_console(request).relay.bring_up_to_date(member)
    try:
        answer = await _pass_on(request, member, inside, target)
    except Unreachable:
        doubt = "" if request.method == "GET" else ". Check whether this was done, before you send it again"
        raise HTTPException(504, f"the use case {member.name} did not answer{doubt}") from None
    return _Relayed(answer)


async def _keep_form(request: Request, member: Member, target: str) -> Response | None:
    """The session has ended. The use case keeps the form if it is one of its own, and acts on nothing."""
    with suppress(Unreachable, httpx2.TransportError):
        async with aclosing(await _pass_on(request, member, None, target)) as answer:
            if answer.status_code == 401:
                said = json.loads(await answer.aread())
                response = gate.to_sign_in(request, _root(member) + said["then"], said["warning"])
                response.raw_headers += [pair for pair in _headers_of(answer) if pair[0] == b"set-cookie"]
                return response
    return None


async def _pass_on(request: Request, member: Member, account: Account | None, target: str) -> httpx2.Response:
    console = site_console(request)
    headers = [pair for pair in request.headers.raw if pair[0] in _ASKED]
    cookies = [one.strip() for one in request.headers.get("cookie", "").split(";")]
    headers.append(
        (b"cookie", "; ".join(one for one in cookies if one.partition("=")[0] in _COOKIES).encode("latin-1"))
    )
    with suppress(ValueError):
        if (referer := urlsplit(request.headers.get("referer", ""))).path.startswith(f"{_root(member)}/"):
            inside = referer._replace(path=referer.path.removeprefix(_root(member)))
            headers.append((b"referer", inside.geturl().encode("latin-1")))
    body = request.state.body = await request.body()
    ticket = console.tickets.for_page(request) if account and not is_for_programs(request) else ""
    sending = asyncio.create_task(console.relay.send(member, account, request.method, target, headers, body, ticket))
    watching = asyncio.create_task(console.relay.until_silent(member))
    try:
        await asyncio.wait([sending, watching], return_when=asyncio.FIRST_COMPLETED)
    finally:
        watching.cancel()
        is_given_up = sending.cancel()
    if is_given_up:
        raise Unreachable
    return sending.result()


class _Relayed(StreamingResponse):
    def __init__(self, answer: httpx2.Response) -> None:
        super().__init__(answer.aiter_raw(), answer.status_code)
        self.raw_headers, self._answer = _headers_of(answer), answer

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with aclosing(self._answer):
            await super().__call__(scope, receive, send)


def _headers_of(answer: httpx2.Response) -> list[tuple[bytes, bytes]]:
    own = f"{addresses.COOKIE}=".encode()
    headers = [(name.lower(), value) for name, value in answer.headers.raw if name.lower() not in _OF_ONE_HOP]
    return [(name, value) for name, value in headers if name != b"set-cookie" or value.startswith(own)]


def _root(member: Member) -> str:
    return f"{addresses.USE_CASES}/{quote(member.name)}"


def _replay(body: bytes, receive: Receive) -> Receive:
    unread = [{"type": "http.request", "body": body}]

    async def again() -> Message:
        return unread.pop() if unread else await receive()

    return again
