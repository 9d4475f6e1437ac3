"""Gives each changing call of a step its own idempotency key, the same on every attempt."""

from collections.abc import Iterator
from contextlib import contextmanager

import httpx

from odf.engine import Calls, running_attempt
from odf_http.failures import unbuilt
from odf_http.sent import HEADER, READING, is_unsafe

_NO_KEY = (
    "a call from a thread that the task has started gets no idempotency key, so a retry could double it;"
    f" give it an {HEADER} header, such as f'{{record.idempotency_key}}-{{line_id}}'"
)


def running_calls() -> Calls | None:
    return Calls.of(attempt) if (attempt := running_attempt()) else None


@contextmanager
def keyed(request: httpx.Request, owner: Calls | None) -> Iterator[None]:
    """`owner` is of the attempt that made the client. Threads call in any order, so their calls can't be counted."""
    attempt = running_attempt()
    if attempt is None and owner and owner.need_keys and is_unsafe(request) and HEADER not in request.headers:
        raise unbuilt(request.method, _NO_KEY)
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
