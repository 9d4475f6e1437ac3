"""The times that Python steps are given."""

from contextlib import suppress
from datetime import date, datetime, time, timedelta
from typing import Any

from odf.core import TaskError
from odf.core.clock import read_datetime, seconds
from odf.core.flow import Time
from odf.engine import Attempt, Changes, Container, Moment, Token
from odf.flow.functions import Formula
from odf.flow.waits import Trigger

_UNITS = (("days", 86_400), ("h", 3600), ("min", 60))


class At(Trigger):
    """A trigger that fires at a point in time.

    With `is_limit`, a day lasts to its end. Otherwise it is reached at its start.
    """

    def __init__(self, given: Time, container: Container, is_limit: bool) -> None:
        self._is_limit, self._given = is_limit, given
        self.formula = Formula(given, container) if callable(given) else None
        self.fixed = None if self.formula else self.moment(given)
        self.mark = self.formula.mark if self.formula else str(given)

    @property
    def is_computed(self) -> bool:
        return self.formula is not None

    def evaluate(self, attempt: Attempt) -> Moment | None:
        given = self.formula and self.formula.evaluate(attempt)
        try:
            return self.moment(given) if self.formula else None
        except ValueError as error:
            raise TaskError("INVALID_TIME", str(error), retryable=False) from None

    def due(self, changes: Changes, value: Moment | None) -> float:
        moment = value or self.fixed
        assert moment
        return moment.after(changes.now)

    def arm(self, changes: Changes, token: Token, value: Any) -> bool:
        changes.wait(token, "timer", due := self.due(changes, value))
        return due <= changes.now

    def moment(self, given: object) -> Moment:
        """A date, or a datetime without a zone, is in the machine's zone. Text is ISO 8601, as JSON has it."""
        with suppress(ValueError, KeyError, OverflowError):
            read = given if not isinstance(given, str) else _read(given.strip())
            if isinstance(read, datetime):
                return Moment(read.timestamp(), False)
            if isinstance(read, date):
                return Moment(datetime.combine(read, time.max if self._is_limit else time.min).timestamp(), False)
            if isinstance(read, int | float | timedelta) and not isinstance(read, bool):
                return Moment(seconds(read) if self.formula is None else _signed(read), True)
        raise ValueError(f"a time is seconds or a timedelta from 0, a datetime or a date, not {given!r:.80}")

    def phrase(self, before_length: str) -> str:
        """For a diagram, such as "for 2 h" or "until pay_day"."""
        if not self.fixed or not self.fixed.is_relative:
            name = getattr(self._given, "__name__", "").replace("<lambda>", "") or "a time"
            return f"{'by' if self._is_limit else 'until'} {self._given if self.fixed else name}"
        length = self.fixed.seconds
        unit, size = next(((unit, size) for unit, size in _UNITS if length >= size and not length % size), ("s", 1))
        return f"{before_length} {length / size:g} {'day' if length == 86_400 else unit}"


def _read(text: str) -> date:
    return date.fromisoformat(text) if len(text) == len("2030-01-31") else read_datetime(text)


def _signed(duration: float | timedelta) -> float:
    """One that is worked out may have passed already."""
    length = duration.total_seconds() if isinstance(duration, timedelta) else duration
    return seconds(abs(length)) * (-1 if length < 0 else 1)
