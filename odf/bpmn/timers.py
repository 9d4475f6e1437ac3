"""ISO 8601 durations, dates and cycles."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import isodate

from odf.core.clock import moment, read_datetime

_EXAMPLES = {"timeDuration": "PT5M", "timeDate": "2030-01-31T09:00:00Z", "timeCycle": "R3/PT10S"}
KINDS = tuple(_EXAMPLES)


@dataclass(frozen=True, slots=True)
class _Period:
    """Days and longer go by the calendar, so P1D keeps a time of day when the clocks change. PT24H doesn't."""

    calendar: Any
    elapsed: timedelta

    @classmethod
    def parse(cls, text: str) -> "_Period":
        if not text.startswith("P") or text.endswith(("P", "T")):
            raise ValueError
        days, _, hours = text.partition("T")
        return cls(*map(isodate.parse_duration, ("P0D" if days == "P" else days, f"PT{hours or '0S'}")))

    def after(self, start: datetime, times: int = 1) -> datetime:
        on_the_day: datetime = start + self.calendar * times
        return on_the_day.astimezone(UTC) + self.elapsed * times


@dataclass(frozen=True, slots=True)
class Timer:
    """The times of a timer event. It rings at `first`, then each `period`: `times` times in all, or for ever."""

    first: datetime
    period: _Period | None = None
    times: int | None = 1

    @classmethod
    def parse(cls, kind: str, text: str, now: float) -> "Timer":
        try:
            timer = cls._parse(kind, text.strip(), moment(now))
            timer.due(0)
        except (ValueError, OverflowError) as error:
            why = f": {error}" if isinstance(error, _Unusable) else ""
            raise ValueError(f"'{text.strip()[:80]}' is not a {kind} such as {_EXAMPLES[kind]}{why}") from None
        return timer

    @classmethod
    def _parse(cls, kind: str, text: str, now: datetime) -> "Timer":
        if kind == "timeDate":
            return cls(_instant(text))
        if kind == "timeDuration":
            return cls(_Period.parse(text).after(now))
        found = re.fullmatch(r"R(\d*)/(?:([^/\[]+(?:\[[^]]+])?)/)?(P[^/]+)", text)
        if not found:
            raise ValueError
        period = _Period.parse(found[3])
        if period.after(now) - now < timedelta(milliseconds=1):
            raise _Unusable("its period is zero")
        return cls(_instant(found[2]) if found[2] else period.after(now), period, int(found[1]) if found[1] else None)

    def due(self, rung: int) -> float | None:
        """When it rings next, having rung so many times."""
        if self.times is not None and rung >= self.times:
            return None
        return (self.period.after(self.first, rung) if self.period and rung else self.first).timestamp()

    def rung_by(self, now: float) -> int:
        """How many of its times have come."""
        low, high = 0, 1
        while self._has_come(high - 1, now):
            low, high = high, high * 2
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if self._has_come(middle - 1, now) else (low, middle)
        return low

    def _has_come(self, rung: int, now: float) -> bool:
        due = self.due(rung)
        return due is not None and due <= now


class _Unusable(ValueError):
    pass


def _instant(text: str) -> datetime:
    try:
        instant = read_datetime(text)
    except (KeyError, OSError):
        raise _Unusable("its time zone is unknown") from None
    if instant.tzinfo is None:
        raise _Unusable("it needs a time zone, as Z, +01:00 or [Europe/Berlin]")
    return instant
