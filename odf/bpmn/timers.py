"""ISO 8601 durations, dates and cycles."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import isodate

from odf.core.clock import moment

_EXAMPLES = {"timeDuration": "PT5M", "timeDate": "2030-01-31T09:00:00Z", "timeCycle": "R3/PT10S"}
KINDS = tuple(_EXAMPLES)


@dataclass(frozen=True, slots=True)
class Timer:
    """It rings at `first`, then each `period`: `times` times in all, or for ever."""

    first: datetime
    period: Any = None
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
            return cls(now + _duration(text))
        found = re.fullmatch(r"R(\d*)/(?:([^/]+)/)?(P[^/]+)", text)
        if not found:
            raise ValueError
        period = _duration(found[3])
        if now + period - now < timedelta(milliseconds=1):
            raise _Unusable("its period is zero")
        return cls(_instant(found[2]) if found[2] else now + period, period, int(found[1]) if found[1] else None)

    def due(self, rung: int) -> float | None:
        """When it rings next, having rung so many times."""
        if self.times is not None and rung >= self.times:
            return None
        due: datetime = self.first + self.period * rung if rung else self.first
        return due.timestamp()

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


def _duration(text: str) -> Any:
    if not text.startswith("P") or text.endswith(("P", "T")):
        raise ValueError
    return isodate.parse_duration(text)


def _instant(text: str) -> datetime:
    instant = datetime.fromisoformat(text)
    if instant.tzinfo is None:
        raise _Unusable("it needs a time zone, as Z or +01:00")
    return instant
