"""When a schedule's slots are. Times are seconds since the epoch."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, get_args
from zoneinfo import ZoneInfo

from odf.core import Duration, UsageError
from odf.core.clock import seconds

SCHEDULED_FOR = "_sys_scheduled_for"
"""The variable that holds a run's slot, as a `datetime` in UTC."""
GRACE = 60
"""With `catch_up="none"`, how late a run may still start."""
CatchUp = Literal["one", "all", "none"]
_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


@dataclass(frozen=True, kw_only=True)
class Schedule(ABC):
    """A slot is missed while no worker runs, the process is paused, or, without `overlap`, the last run goes on.

    `catch_up` says how many missed slots get a run afterwards. `start_now` adds one run when a worker first sees it.
    """

    overlap: bool = False
    catch_up: CatchUp = "one"
    start_now: bool = False

    def __post_init__(self) -> None:
        if self.catch_up not in get_args(CatchUp):
            raise UsageError(f"catch_up is 'one', 'all' or 'none', not {self.catch_up!r}")
        if not isinstance(self.overlap, bool):
            raise UsageError(f"overlap is True or False, not {self.overlap!r}")

    @abstractmethod
    def after(self, time: float) -> float:
        """The first slot later than `time`."""

    def slot_to_run(self, waiting: float, now: float) -> float | None:
        """Which slot gets a run now, where `waiting` is the oldest that is due and had none."""
        if self.catch_up == "all":
            return waiting
        latest = self._latest(waiting, now)
        return latest if self.catch_up == "one" or now - latest <= GRACE else None

    def _latest(self, oldest: float, now: float) -> float:
        """Looks back in growing strides, so a year of missed minutes costs no more than a few."""
        stride = 1.0
        while now - stride > oldest and self.after(now - stride) > now:
            stride *= 4
        latest, slot = oldest, self.after(max(oldest, now - stride))
        while slot <= now:
            latest, slot = slot, self.after(slot)
        return latest


@dataclass(frozen=True)
class Every(Schedule):
    """A schedule at whole multiples of `interval` since 1970 in UTC: every 15 minutes is at :00, :15, :30 and :45."""

    interval: Duration

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.interval, bool) or not 0.01 <= seconds(self.interval) <= 1e9:
            raise UsageError(f"a schedule's interval is from 0.01 seconds to 30 years, not {self.interval!r}")

    def after(self, time: float) -> float:
        step = seconds(self.interval)
        count = math.floor(time / step)
        while count * step <= time:
            count += 1
        return count * step

    def __str__(self) -> str:
        return f"every {timedelta(seconds=seconds(self.interval))}"


@dataclass(frozen=True)
class Cron(Schedule):
    """A schedule of five fields as in crontab, in the time zone `tz`.

    A fixed time of day has one slot a day, also when clocks change.
    """

    expression: str
    tz: str | ZoneInfo = "UTC"

    def __post_init__(self) -> None:
        from cronsim import CronSimError

        super().__post_init__()
        if len(self._fields().split()) != 5:
            fields = "five fields: minute, hour, day, month and weekday"
            raise UsageError(f"the schedule {self.expression!r} needs {fields}; give an interval as a number")
        try:
            self.after(1.7e9)
        except (CronSimError, StopIteration) as error:
            raise UsageError(f"the schedule {self.expression!r}: {str(error) or 'it never comes'}") from None

    def after(self, time: float) -> float:
        from cronsim import CronSim

        slots = map(datetime.timestamp, CronSim(self._fields(), datetime.fromtimestamp(time, self._zone())))
        # In the hour that comes twice, cronsim may offer the first of a pair, which has passed.
        return next(slot for slot in slots if slot > time)

    def __str__(self) -> str:
        return f"{self._fields()} {self.tz}"

    def _fields(self) -> str:
        text = " ".join(str(self.expression).split())
        return _NICKNAMES.get(text.lower(), text)

    def _zone(self) -> ZoneInfo:
        try:
            return self.tz if isinstance(self.tz, ZoneInfo) else ZoneInfo(str(self.tz))
        except (KeyError, ValueError, OSError):
            raise UsageError(f"{self.tz!r} is not a time zone; give a name such as 'Europe/Berlin'") from None


def as_schedule(given: object) -> Schedule:
    if isinstance(given, Schedule):
        return given
    if isinstance(given, str):
        return Cron(given)
    if isinstance(given, int | float | timedelta):
        return Every(given)
    raise UsageError(f"a schedule is seconds, a timedelta, a cron text, Every or Cron; not {given!r}")
