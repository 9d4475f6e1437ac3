"""A span of whole days in a time zone."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo

from odf.core import UsageError
from odf.insights.sums import QUARTER

USUAL_DAYS, MAX_DAYS = 30, 7500
_YEARS = range(1980, 3000)


@dataclass(frozen=True)
class Span:
    """A `zone` of `None` is this machine's."""

    first: date
    last: date
    zone: tzinfo | None

    @classmethod
    def of(cls, now: float, first: date | str | None, last: date | str | None, days: int | None, tz: object) -> "Span":
        zone, start, end = zone_of(tz), _day(first), _day(last)
        if days is not None and start and end:
            raise UsageError("give two of the first day, the last day and the number of days, not all three")
        if days is not None and (type(days) is not int or not 1 <= days <= MAX_DAYS):
            raise UsageError(f"the number of days is from 1 to {MAX_DAYS:,}, not {days!r}")
        length = timedelta((days or USUAL_DAYS) - 1)
        end = end or (start + length if start and days else datetime.fromtimestamp(now, zone).date())
        start = start or end - length
        if start > end:
            raise UsageError(f"the first day, {start}, is after the last, {end}")
        if (end - start).days >= MAX_DAYS:
            raise UsageError(f"a report covers {MAX_DAYS:,} days at most, and from {start} to {end} there are more")
        return cls(start, end, zone)

    @property
    def days(self) -> list[date]:
        return [self.first + timedelta(number) for number in range((self.last - self.first).days + 1)]

    def bounds(self) -> list[int]:
        """In quarters: the start of the span of as many days before this one, of each day, and of the day after."""
        days = self.days
        days = [self.first - timedelta(len(days)), *days, self.last + timedelta(1)]
        return [int(datetime.combine(day, time(), self.zone).timestamp() // QUARTER) for day in days]


def zone_of(tz: object) -> ZoneInfo | None:
    try:
        return tz if tz is None or isinstance(tz, ZoneInfo) else ZoneInfo(str(tz))
    except (KeyError, ValueError, OSError):
        raise UsageError(f"{tz!r} is not a time zone; give a name such as 'Europe/Berlin'") from None


def _day(given: object) -> date | None:
    if given is None:
        return None
    try:
        day = given if type(given) is date else date.fromisoformat(str(given).strip())
    except ValueError:
        raise UsageError(f"'{given}' is not a day; give one such as 2026-03-31, without a time") from None
    if day.year not in _YEARS:
        raise UsageError(f"a report's days are in the years {_YEARS[0]} to {_YEARS[-1]}, and {day} is not")
    return day
