"""Time as the engine sees it."""

import math
import time
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

Duration = float | timedelta
"""A length of time: seconds, or a `timedelta`."""

_LAST_MOMENT = 253_402_128_000  # two days before the year 10000, so that every time zone can show it


def seconds(duration: Duration) -> float:
    """A duration, given as seconds or a `timedelta`, in seconds."""
    value = duration.total_seconds() if isinstance(duration, timedelta) else duration
    if not isinstance(value, int | float) or not math.isfinite(value) or value < 0:
        raise ValueError(f"a duration is seconds or a timedelta, and not negative; got {duration!r}")
    return float(value)


def moment(timestamp: float) -> datetime:
    return datetime.fromtimestamp(min(timestamp, _LAST_MOMENT), UTC)


def write_datetime(time: datetime) -> str:
    """With its named zone in brackets, as in RFC 9557, since an offset alone is wrong after the clocks change."""
    return f"{time}[{time.tzinfo.key}]" if isinstance(time.tzinfo, ZoneInfo) and time.tzinfo.key else str(time)


def read_datetime(text: str) -> datetime:
    """ISO 8601, perhaps with a zone in brackets. Where an offset is given too, that says which moment is meant."""
    written, _, name = text.removesuffix("]").partition("[")
    time = datetime.fromisoformat(written)
    if not name:
        return time
    local = time.replace(tzinfo=ZoneInfo(name))
    return local if time.tzinfo is None or local.utcoffset() == time.utcoffset() else time.astimezone(local.tzinfo)


class Clock:
    """The real clock. Inject it where a task needs the time, so that tests can replace it."""

    virtual = False
    """Whether time moves only when it is told to, as in a test."""

    def time(self) -> float:
        """The present, in seconds since 1970."""
        return time.time()

    def now(self) -> datetime:
        """The present, in UTC."""
        return moment(self.time())

    def skip_to(self, timestamp: float) -> None:
        """Called when there is nothing to do before `timestamp`. Real time can't be skipped."""
