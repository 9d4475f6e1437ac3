"""An age as people type it."""

import re

from odf.core import Duration, UsageError
from odf.core.clock import seconds

_DAY = 86_400
_UNITS = {"second": 1, "minute": 60, "hour": 3600, "day": _DAY, "week": 7 * _DAY, "year": 366 * _DAY}
_SHORT = {"s": "second", "min": "minute", "h": "hour", "d": "day", "w": "week", "y": "year"}
_AGE = re.compile(r"([0-9]{1,9}) ?([a-z]+)")


def age_in_seconds(age: Duration | str) -> float:
    """A text needs its unit, and `m` is none: to take months for minutes would delete what should be kept."""
    if not isinstance(age, str):
        try:
            return seconds(age)
        except ValueError as error:
            raise UsageError(str(error)) from None
    parts = _AGE.fullmatch(age.strip().lower())
    unit = parts and _UNITS.get(_SHORT.get(parts[2], parts[2].removesuffix("s")))
    if not parts or not unit:
        raise UsageError(f"'{age}' is not an age; give a whole number and s, min, h, d, w or y, such as 90d")
    return int(parts[1]) * unit
