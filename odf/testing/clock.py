"""A clock for tests."""

from datetime import UTC, datetime

from odf.core import Clock, Duration
from odf.core.clock import seconds


class VirtualClock(Clock):
    """A clock for tests. It stands still, except when it is advanced or an idle worker jumps to its next timer."""

    virtual = True

    def __init__(self, start: datetime = datetime(2030, 1, 1, tzinfo=UTC)) -> None:
        self._time = start.timestamp()

    def time(self) -> float:
        return self._time

    def advance(self, duration: Duration) -> None:
        """Move the time forward."""
        self._time += seconds(duration)

    def skip_to(self, timestamp: float) -> None:
        self._time = max(self._time, timestamp)
