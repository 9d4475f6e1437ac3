"""A record's values as JavaScript sees them, and back.

A `Decimal` becomes a number there, a long integer a BigInt, and a date or `UUID` a string. What comes back unchanged is
replaced by its original, so it keeps its type and every digit.
"""

import re
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from functools import cached_property
from typing import Any
from uuid import UUID

import orjson

from odf.core import TaskError, values

_EXACT = 2**53
_BIG = re.compile(r"\0n(-?\d+)")
"""How a BigInt travels in JSON, to and from sandbox.js."""
_MAY_BE_LONG = re.compile(r"\d{16}")
_NEW = object()
_Seen = float | str


def plain_text(variables: str) -> str:
    """Stored variables as JSON for a script."""
    if "$odf" in variables or _MAY_BE_LONG.search(variables):
        return orjson.dumps(plain(values.decode(variables))).decode()
    return variables


def plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, int) and abs(value) >= _EXACT:
        return f"\0n{Decimal(value)}"  # `str` refuses thousands of digits
    if isinstance(value, date):
        return value.isoformat()
    return str(value) if isinstance(value, UUID) else value


class Originals:
    """The values that a script was given."""

    def __init__(self, *given: Any) -> None:
        self._given = list(given)

    def restore(self, new: Any, old: Any = _NEW, name: str = "") -> Any:
        """`new` as the script left it under `name`, where `old` stood before."""
        if type(new) is dict:
            before = old if type(old) is dict else {}
            return {key: self.restore(item, before.get(key, _NEW), key) for key, item in new.items()}
        if type(new) is list:
            items = old if type(old) is list else []
            return [self.restore(item, items[at] if at < len(items) else _NEW, name) for at, item in enumerate(new)]
        if new is None or type(new) is bool:
            return new
        if not isinstance(old, bool | dict | list) and plain(old) == new:
            return old
        if isinstance(new, str) and (big := _BIG.fullmatch(new)):
            return int(Decimal(big[1]))
        return self._moved(new, name)

    def _moved(self, new: _Seen, name: str) -> Any:
        """A small whole number may be any count, so it is taken only for a `Decimal` that had the same name."""
        if isinstance(new, str):
            return next(iter(self._special.get(new, ())), new) if "-" in new else new
        seen = float(new)
        found = self._special.get((name, seen) if seen.is_integer() and abs(seen) < _EXACT else seen, ())
        if len(found) > 1:
            alike = " and ".join(sorted(map(str, found))[:2])
            message = f"a script moved a number, and can't tell {alike} apart; keep such values as text"
            raise TaskError("INEXACT_NUMBER", message, retryable=False)
        return next(iter(found), new)

    @cached_property
    def _special(self) -> dict[_Seen | tuple[str, _Seen], set[Any]]:
        """By how they look in a script, and by that with their name."""
        found: dict[_Seen | tuple[str, _Seen], set[Any]] = {}
        for name, value in _leaves("", self._given):
            if (seen := plain(value)) is not value:
                found.setdefault(seen, set()).add(value)
                found.setdefault((name, seen), set()).add(value)
        return found


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(key, item)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(name, item)
    else:
        yield name, value
