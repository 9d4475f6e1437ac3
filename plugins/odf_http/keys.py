"""Gives each changing call of a step its own idempotency key, the same on every attempt.

The key comes from the step's key, the method, the address without its query, and how many such calls came before. The
content has no part in it: a timestamp or a multipart boundary would make each retry look like a new order.
"""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from uuid import UUID, uuid5

import httpx

from odf.engine import Attempt, Participant, Write
from odf.engine.attempt import CURRENT
from odf_http.failures import READING

HEADER = "Idempotency-Key"
_counting = threading.Lock()


class _Calls(Participant):
    survives_failure = True

    def __init__(self, attempt: Attempt) -> None:
        self._step = UUID(attempt.idempotency_key)
        self._made: Counter[str] = Counter()
        self.failed: dict[object, str] = {}
        """The keys of failed calls by their content, for a task that repeats one by itself."""

    def key(self, request: httpx.Request, content: object) -> str:
        if content in self.failed:
            return self.failed.pop(content)
        target = f"{request.method} {request.url.host}{request.url.path}"
        self._made[target] += 1
        return str(uuid5(self._step, f"{target} {self._made[target]}"))

    def writes(self) -> list[Write]:
        return []


@contextmanager
def keyed(request: httpx.Request) -> Iterator[None]:
    attempt = CURRENT.get()
    if attempt is None or request.method in READING or HEADER in request.headers:
        yield
        return
    content = (
        request.method,
        request.url,
        request.content if isinstance(request.stream, httpx.ByteStream) else request,
    )
    with _counting:
        calls = attempt.part(_Calls)
        key = request.headers[HEADER] = calls.key(request, content)
    try:
        yield
    except Exception:
        calls.failed[content] = key
        raise
