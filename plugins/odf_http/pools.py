"""Injected clients share connections and nothing else, so one record's cookies and headers never reach another's."""

import ssl
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any

import httpx
from pydantic import BaseModel, FilePath, PositiveFloat, PositiveInt

from odf.engine import Engine, Plan, once
from odf_http.async_connections import AsyncConnections
from odf_http.client import AsyncHttp, Http
from odf_http.connections import Connections

MAX_IDLE = 256


class HttpSettings(BaseModel):
    http_timeout: PositiveFloat = 30
    http_connect_timeout: PositiveFloat = 10
    http_ca_file: FilePath | None = None
    http_max_connections: PositiveInt = 512


class Pools:
    def __init__(self, engine: Engine) -> None:
        self._settings = settings = engine.container.get(HttpSettings)
        self._trust = once(self._load_trust)
        timeout = httpx.Timeout(settings.http_timeout, connect=settings.http_connect_timeout)
        blocking = Connections(lambda: httpx.Client(**self._options()), MAX_IDLE)
        waiting = AsyncConnections(lambda: httpx.AsyncClient(**self._options()), settings.http_max_connections)
        engine.on_close.append(blocking.shut)
        needs = frozenset({HttpSettings})
        self.plans = {
            Http: Plan(lambda: Http(transport=blocking, timeout=timeout), needs),
            AsyncHttp: Plan(lambda: AsyncHttp(transport=waiting, timeout=timeout), needs, fleeting="AsyncHttp"),
        }

    def _load_trust(self) -> ssl.SSLContext:
        trust = httpx.create_ssl_context()
        if self._settings.http_ca_file:
            trust.load_verify_locations(self._settings.http_ca_file)
        return trust

    def _options(self) -> dict[str, Any]:
        no_cookies = CookieJar(DefaultCookiePolicy(allowed_domains=[]))
        return {"verify": self._trust(), "auth": httpx.Auth(), "cookies": no_cookies}
