"""What one attempt's calls have changed so far, which a later failure does not take back."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import httpx

from odf.engine import Attempt, Calls, Participant, Write, running_attempt

HEADER = "Idempotency-Key"
READING = frozenset({"GET", "HEAD", "OPTIONS", "TRACE"})
WAITING = "odf_waiting"
"""The extension that a request has while it waits for a free connection."""
_joining = threading.Lock()


def is_unsafe(request: httpx.Request) -> bool:
    """A log-in or a search that goes by POST says `extensions={"read_only": True}`."""
    return request.method not in READING and not request.extensions.get("read_only")


class Changed(Participant):
    """What an attempt's HTTP calls may have changed outside.

    `unanswered` has the keys of the calls that may have taken effect.
    """

    def __init__(self, attempt: Attempt | None) -> None:
        self._attempt, self._any, self.unanswered = attempt, False, set[str]()
        self._calls = Calls.of(attempt) if attempt else None
        self._under_way: set[httpx.Request] = set()

    @classmethod
    def so_far(cls) -> "Changed":
        """Outside a step, each call stands alone."""
        with _joining:
            return attempt.part(cls) if (attempt := running_attempt()) else cls(None)

    def maybe(self, but: httpx.Request | None = None) -> bool:
        """Whether any call took effect or may have. One that is under way goes on when another fails."""
        return self._any or bool(self._calls and self._calls.acted) or len(self._under_way) > (but in self._under_way)

    @contextmanager
    def during(self, request: httpx.Request) -> Iterator[None]:
        if is_unsafe(request):
            self._under_way.add(request)
        try:
            yield
        finally:
            self._under_way.discard(request)

    def note(self, request: httpx.Request, answered: bool) -> None:
        self._any |= is_unsafe(request)
        if self._calls:
            self._calls.acted |= self._any
        if not answered and HEADER in request.headers:
            self.unanswered.add(request.headers[HEADER])

    def may_still_run(self, request: httpx.Request) -> bool:
        """Whether an earlier call under this request's key may still be at work."""
        key = request.headers.get(HEADER)
        return key is not None and (key in self.unanswered or bool(self._attempt and self._attempt.doubt))

    def writes(self) -> list[Write]:
        return []
