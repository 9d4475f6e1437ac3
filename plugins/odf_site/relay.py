"""How the site asks its use cases' consoles: on loopback, with a voucher, and never waiting long for one."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, TypeVar
from urllib.parse import unquote

import httpx2
from fastapi.concurrency import run_in_threadpool
from loguru import logger
from odf_console import vouchers
from odf_console.accounts import Accounts
from odf_console.book import Account, Roster
from odf_console.server import HOST

from odf.core import OdfFrameworkException
from odf_site.member import Member
from odf_site.site import Site

T = TypeVar("T")
ROUND_SECONDS = 3
_PATIENCE = 5
"""A request for one use case is given up when its health check takes this many times `answerWait`."""


class Unreachable(Exception):
    pass


class Relay:
    """Each use case has connections of its own, so one that hangs takes none from the others."""

    def __init__(self, site: Site, accounts: Accounts) -> None:
        self._site, self._accounts, self._wait = site, accounts, site.terms.settings.answer_wait
        limits = httpx2.Limits(max_connections=None, keepalive_expiry=4)  # uvicorn hangs up after 5 s
        self._transports = defaultdict[str, httpx2.AsyncHTTPTransport](
            lambda: httpx2.AsyncHTTPTransport(verify=False, limits=limits)  # plain HTTP needs no certificates loaded
        )
        self._told: dict[str, tuple[str, list[Account]]] = {}

    async def ask(self, member: Member, account: Account, target: str, read: Callable[[bytes], T]) -> T | None:
        """What `read` makes of the answer to a GET. `None` if there is none in time, or none that can be read."""
        if not member.is_silent:
            with suppress(Unreachable, ValueError):
                return read(await self._call(member, account, "GET", target, self._wait))
        return None

    async def send(
        self, member: Member, account: Account | None, method: str, target: str,
        headers: Iterable[tuple[bytes, bytes]] = (), body: bytes = b"", ticket: str = "",
    ) -> httpx2.Response:  # fmt: skip
        """The start of the answer. The caller reads and closes it."""
        if not (port := member.port):
            raise Unreachable
        voucher = vouchers.Voucher(
            method=method, path=unquote(target.partition("?")[0]), account=account, ticket=ticket
        )
        signed = [*headers, (vouchers.HEADER.encode(), voucher.signed(member.key).encode())]
        as_given = {"target": target.encode("latin-1")}
        request = httpx2.Request(method, f"http://{HOST}:{port}", headers=signed, content=body, extensions=as_given)
        try:
            return await self._transports[member.name].handle_async_request(request)
        except httpx2.TransportError:
            raise Unreachable from None

    async def is_there(self, member: Member) -> bool:
        """One that was silent is asked again, since it may only have been slow with one page."""
        if member.is_silent:
            with suppress(Unreachable, ValueError):
                await self._call(member, vouchers.SITE, "GET", "/healthz", self._wait)
        return bool(member.port) and not member.is_silent

    async def until_silent(self, member: Member) -> None:
        """Returns when the use case has stopped answering. An export or a bulk action may itself take any time."""
        with suppress(Unreachable):
            while True:
                await asyncio.sleep(self._wait)
                with suppress(ValueError):
                    await self._call(member, vouchers.SITE, "GET", "/healthz", _PATIENCE * self._wait)

    async def keep_in_touch(self) -> None:
        """Tell each use case who has a role in it, and notice when one that was silent answers again."""
        while True:
            await asyncio.sleep(ROUND_SECONDS)
            try:
                await self.bring_up_to_date(*self._site.members.values())
            except OdfFrameworkException as error:
                logger.warning("The site can't read its accounts: {}", error)

    async def bring_up_to_date(self, *members: Member) -> None:
        accounts = await run_in_threadpool(self._accounts.all)
        for account in accounts:
            account.sessions, account.links = {}, {}  # so that a sign-in is no change
        behind = [one for one in members if one.is_silent or self._told.get(one.name) != (one.key, accounts)]
        await asyncio.gather(*(self._tell(member, accounts) for member in behind if member.port))

    async def close(self) -> None:
        for transport in self._transports.values():
            await transport.aclose()

    async def _tell(self, member: Member, accounts: list[Account]) -> None:
        known = [inside for account in accounts if (inside := account.within(member.name))]
        roster, told = Roster(url=self._site.terms.url_of(member.name), accounts=known), (member.key, accounts)
        with suppress(Unreachable, ValueError):
            if await self.is_there(member) and self._told.get(member.name) != told:
                await self._call(member, vouchers.SITE, "PUT", "/api/site/roster", self._wait, roster)
                self._told[member.name] = told

    async def _call(
        self, member: Member, account: Account, method: str, target: str, wait: float, body: Any = None
    ) -> bytes:
        """Raises `ValueError` for a refusal. One whose write waits for a lock is not silent for that."""
        headers, content = [(b"content-type", b"application/json")], body.model_dump_json().encode() if body else b""
        try:
            async with asyncio.timeout(wait):
                response = await self.send(member, account, method, target, headers, content)
                answer = await response.aread()
        except (TimeoutError, httpx2.TransportError) as error:
            member.is_silent |= method == "GET" and isinstance(error, TimeoutError)
            raise Unreachable from None
        member.is_silent = False
        if not response.is_success:
            raise ValueError(response.status_code)
        return answer
