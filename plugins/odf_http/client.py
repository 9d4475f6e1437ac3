"""The clients that tasks ask for."""

from typing import Any

import httpx

from odf_http.building import build
from odf_http.failures import is_failure, refusal, translating
from odf_http.keys import keyed, running_calls
from odf_http.redirects import Route

TIMEOUT = httpx.Timeout(30, connect=10)


class Http(httpx.Client):
    """An `httpx.Client` that sends idempotency keys, and raises `HttpError` unless the call succeeds."""

    def __init__(self, *, timeout: float | httpx.Timeout | None = TIMEOUT, **options: Any) -> None:
        super().__init__(timeout=timeout, **options)
        self._owner = running_calls()

    def build_request(self, method: str, url: httpx.URL | str, **options: Any) -> httpx.Request:
        return build(super().build_request, method, url, **options)

    def send(self, request: httpx.Request, **options: Any) -> httpx.Response:
        route = Route(self, request, options)
        with keyed(request, self._owner), translating(route):
            while route.leads_on(response := super().send(route.next_hop(), **route.options)):
                response.close()
            if is_failure(response):
                response.read()
                raise refusal(request, response)
            return response


class AsyncHttp(httpx.AsyncClient):
    """`Http` for a task with `async def run`."""

    def __init__(self, *, timeout: float | httpx.Timeout | None = TIMEOUT, **options: Any) -> None:
        super().__init__(timeout=timeout, **options)
        self._owner = running_calls()

    def build_request(self, method: str, url: httpx.URL | str, **options: Any) -> httpx.Request:
        return build(super().build_request, method, url, **options)

    async def send(self, request: httpx.Request, **options: Any) -> httpx.Response:
        route = Route(self, request, options)
        with keyed(request, self._owner), translating(route):
            while route.leads_on(response := await super().send(route.next_hop(), **route.options)):
                await response.aclose()
            if is_failure(response):
                await response.aread()
                raise refusal(request, response)
            return response
