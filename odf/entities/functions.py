"""What SQLite lacks to answer a query as PostgreSQL does, as functions on a connection."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Decimal
from functools import partial
from typing import Any

from odf.entities.columns import EXACT

_MICROSECOND = timedelta(microseconds=1)


def teach(connection: Any) -> None:
    connection.create_collation("decimal", lambda left, right: int(Decimal(left).compare(Decimal(right))))
    connection.create_window_function("decimal_sum", 1, _Sum)
    connection.create_window_function("decimal_avg", 1, _Average)
    functions: dict[str, Callable[..., Any]] = {
        **{
            f"decimal_{name}": partial(_exactly, getattr(EXACT, name))
            for name in ("add", "subtract", "multiply", "abs")
        },
        "decimal_round": partial(_exactly, _round),
        "moment_add": partial(_shift, 1),
        "moment_subtract": partial(_shift, -1),
        "unicode_lower": lambda text: str(text).lower(),
        "unicode_upper": lambda text: str(text).upper(),
        "like_as_glob": _like_as_glob,
    }
    for name, function in functions.items():
        connection.create_function(name, -1, partial(_unless_null, function), deterministic=True)
    # A SQLite with ICU has its own, which would win over one that takes any number of arguments.
    connection.create_function("regexp", 2, partial(_unless_null, _matches), deterministic=True)


def number(value: object) -> Decimal:
    return Decimal(str(value))


def _unless_null(function: Callable[..., Any], *arguments: object) -> Any:
    return None if None in arguments else function(*arguments)


def _matches(pattern: str, text: str) -> bool:
    return re.search(pattern, text) is not None


def _exactly(operation: Callable[..., Decimal], *arguments: object) -> str:
    return f"{operation(*map(number, arguments)):f}"


def _round(value: Decimal, places: Decimal = Decimal(0)) -> Decimal:
    return value.quantize(Decimal(1).scaleb(-places), ROUND_HALF_UP, EXACT)


def _shift(sign: int, moment: str, other: str | int, in_days: bool) -> str | int:
    """A date or an instant is text. A span is a number: of days or of microseconds."""
    start, unit = datetime.fromisoformat(moment), timedelta(days=1) if in_days else _MICROSECOND
    if isinstance(other, str):
        return (start - datetime.fromisoformat(other)) // unit
    end = start + sign * other * unit
    return end.date().isoformat() if in_days else end.isoformat(" ", "microseconds")


def _like_as_glob(pattern: str, escape: str) -> str:
    """SQLite's own LIKE ignores the case of English letters."""
    wildcards = {"%": "*", "_": "?"}
    parts = re.findall(f"{re.escape(escape)}?." if escape else ".", pattern, re.DOTALL)
    return "".join(wildcards.get(part) or re.sub(r"[*?[]", r"[\g<0>]", part[-1]) for part in parts)


class _Sum:
    total, count = Decimal(0), 0

    def step(self, value: object, sign: int = 1) -> None:
        if value is not None:
            self.total, self.count = EXACT.fma(number(value), sign, self.total), self.count + sign

    def inverse(self, value: object) -> None:
        self.step(value, -1)

    def value(self) -> str | None:
        return f"{self.total:f}" if self.count else None

    def finalize(self) -> str | None:
        return self.value()


class _Average(_Sum):
    def value(self) -> str | None:
        return f"{self.total / self.count:f}" if self.count else None
