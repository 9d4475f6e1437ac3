"""Gives each changing call of a step its own idempotency key, the same on every attempt."""

from collections.abc import Iterator
from contextlib import contextmanager

import httpx

from odf.engine import Calls, running_attempt
from odf_http.sent import HEADER, READING


@contextmanager
def keyed(request: httpx.Request) -> Iterator[None]:
    attempt = running_attempt()
    if attempt is None or request.method in READING or HEADER in request.headers:
        yield
        return
    calls, url = Calls.of(attempt), request.url
    content = (request.method, url, request.content if isinstance(request.stream, httpx.ByteStream) else request)
    key = calls.failed.pop(content, None) or calls.next_key(f"{request.method} {url.host}{url.path}")
    request.headers[HEADER] = key
    try:
        yield
    except BaseException:  # a call that is cancelled has failed too
        calls.failed[content] = key
        raise
