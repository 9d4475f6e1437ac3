"""Injected clients share connections and nothing else, so one record's cookies and headers never reach another's."""

import asyncio
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any

import httpx
from pydantic import BaseModel, FilePath, PositiveFloat

from odf.engine import Engine, Plan, Slot, current_attempt, once
from odf_http.client import AsyncHttp, Http


class HttpSettings(BaseModel):
    http_timeout: PositiveFloat = 30
    http_connect_timeout: PositiveFloat = 10
    http_ca_file: FilePath | None = None


class Pools:
    """A pool is a plain client rather than a transport, because only a client heeds `HTTPS_PROXY` and `NO_PROXY`."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._settings = engine, engine.container.get(HttpSettings)
        self._timeout = httpx.Timeout(self._settings.http_timeout, connect=self._settings.http_connect_timeout)
        self._trust, self._shared = once(self._load_trust), once(self._open)
        self.plans = {Http: Plan(self._client), AsyncHttp: Plan(self._async_client, fleeting="AsyncHttp")}

    def _client(self) -> Http:
        return Http(transport=self._shared(), timeout=self._timeout)

    def _async_client(self) -> AsyncHttp:
        slot = current_attempt().slot
        return AsyncHttp(transport=slot.resource(self, lambda: self._open_async(slot)), timeout=self._timeout)

    def _load_trust(self) -> ssl.SSLContext:
        trust = httpx.create_ssl_context()
        if self._settings.http_ca_file:
            trust.load_verify_locations(self._settings.http_ca_file)
        return trust

    def _options(self, idle: int = 100) -> dict[str, Any]:
        return {
            "verify": self._trust(),
            "auth": httpx.Auth(),
            "cookies": CookieJar(DefaultCookiePolicy(allowed_domains=[])),
            "limits": httpx.Limits(max_connections=None, max_keepalive_connections=idle),
        }

    def _open(self) -> "_Borrowed":
        pool = httpx.Client(**self._options())
        self._engine.on_close.append(pool.close)
        return _Borrowed(pool)

    @contextmanager
    def _open_async(self, slot: Slot) -> Iterator["_AsyncBorrowed"]:
        pool, unpooled = httpx.AsyncClient(**self._options()), httpx.AsyncClient(**self._options(idle=0))
        try:
            yield _AsyncBorrowed(slot.run(_running_loop()), pool, unpooled)
        finally:
            slot.run(pool.aclose())


class _Borrowed(httpx.BaseTransport):
    def __init__(self, pool: httpx.Client) -> None:
        self._pool = pool

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        return self._pool.send(request, stream=True)


class _AsyncBorrowed(httpx.AsyncBaseTransport):
    """A connection belongs to its event loop, so a loop that the task starts itself keeps none."""

    def __init__(self, loop: asyncio.AbstractEventLoop, pool: httpx.AsyncClient, unpooled: httpx.AsyncClient) -> None:
        self._loop, self._pool, self._unpooled = loop, pool, unpooled

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        client = self._pool if asyncio.get_running_loop() is self._loop else self._unpooled
        return await client.send(request, stream=True)


async def _running_loop() -> asyncio.AbstractEventLoop:
    return asyncio.get_running_loop()
