"""A record's values as JavaScript sees them, and back.

A `Decimal` or a long integer becomes a number there, and a date or `UUID` a string. What comes back unchanged is
replaced by its original, so it keeps its type and every digit.
"""

from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from functools import cached_property
from typing import Any
from uuid import UUID

from odf.core import TaskError

_EXACT = 2**53
_NEW = object()


def plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, Decimal) or (isinstance(value, int) and abs(value) > _EXACT):
        return float(Decimal(value))
    if isinstance(value, date):
        return value.isoformat()
    return str(value) if isinstance(value, UUID) else value


class Originals:
    """The values that a script was given."""

    def __init__(self, *given: Any) -> None:
        self._given = list(given)

    def restore(self, new: Any, old: Any = _NEW) -> Any:
        """`new` as the script left it, where `old` stood before."""
        if type(new) is dict:
            before = old if type(old) is dict else {}
            return {key: self.restore(item, before.get(key, _NEW)) for key, item in new.items()}
        if type(new) is list:
            items = old if type(old) is list else []
            return [self.restore(item, items[at] if at < len(items) else _NEW) for at, item in enumerate(new)]
        if new is None or type(new) is bool:
            return new
        seen = float(new) if type(new) is int else new
        if not isinstance(old, bool | dict | list) and plain(old) == seen:
            return old
        return self._moved(new, seen) if _is_telling(seen) else new

    def _moved(self, new: Any, seen: float | str) -> Any:
        found = self._special.get(seen, ())
        if len(found) > 1 and not isinstance(seen, str):
            alike = " and ".join(sorted(map(str, found))[:2])
            message = f"a script moved a number, and can't tell {alike} apart; keep such values as text"
            raise TaskError("INEXACT_NUMBER", message, retryable=False)
        return next(iter(found), new)

    @cached_property
    def _special(self) -> dict[float | str, set[Any]]:
        """By how they look in a script."""
        found: dict[float | str, set[Any]] = {}
        for value in _leaves(self._given):
            seen = plain(value)
            if seen is not value:
                found.setdefault(seen, set()).add(value)
        return found


def _is_telling(seen: float | str) -> bool:
    """A small whole number is not taken for a `Decimal` from elsewhere, since it may be any count."""
    return "-" in seen if isinstance(seen, str) else abs(seen) >= _EXACT or not seen.is_integer()


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield value
