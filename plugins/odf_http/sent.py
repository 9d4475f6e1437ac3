"""What one attempt's calls have changed so far, which a later failure does not take back."""

import threading

import httpx

from odf.engine import Attempt, Participant, Write, running_attempt

HEADER = "Idempotency-Key"
READING = frozenset({"GET", "HEAD", "OPTIONS", "TRACE"})
_joining = threading.Lock()


def is_unsafe(request: httpx.Request) -> bool:
    """A log-in or a search that goes by POST says `extensions={"read_only": True}`."""
    return request.method not in READING and not request.extensions.get("read_only")


class Changed(Participant):
    """`maybe` is whether any call took effect or may have, and `unanswered` has the keys of those that may have."""

    def __init__(self, attempt: Attempt | None) -> None:
        self._attempt, self.maybe, self.unanswered = attempt, False, set[str]()

    @classmethod
    def so_far(cls) -> "Changed":
        """Outside a step, each call stands alone."""
        with _joining:
            return attempt.part(cls) if (attempt := running_attempt()) else cls(None)

    def note(self, request: httpx.Request, answered: bool) -> None:
        self.maybe |= is_unsafe(request)
        if not answered and HEADER in request.headers:
            self.unanswered.add(request.headers[HEADER])

    def may_still_run(self, request: httpx.Request) -> bool:
        """Whether an earlier call under this request's key may still be at work."""
        key = request.headers.get(HEADER)
        return key is not None and (key in self.unanswered or bool(self._attempt and self._attempt.doubt))

    def writes(self) -> list[Write]:
        return []
