"""What every query uses: running a statement, building its conditions, and masking its result."""

from datetime import datetime
from typing import Any, Self

from odf.core import UsageError
from odf.core.failure import masked
from odf.engine import Engine
from odf.store.database import Row

_NO_LIMIT = 2**62


def select(engine: Engine, sql: str, *parameters: Any) -> list[Row]:
    with engine.database.read() as link:
        return link.all(sql, *parameters)


def select_count(engine: Engine, sql: str, *parameters: object) -> int:
    return int(select(engine, sql, *parameters)[0][0])


def mask(engine: Engine, value: Any) -> Any:
    """The value without secrets. A step can't store one, but a submitted row or an answer can hold one."""
    return masked(value, engine.mask)


class Where:
    """SQL conditions, each left out if its parameter is `None`."""

    def __init__(self, *always: str) -> None:
        self._conditions, self._parameters = list(always) or ["1 = 1"], list[Any]()

    def add(self, condition: str, *parameters: Any) -> Self:
        if all(one is not None for one in parameters):
            self._conditions.append(condition)
            self._parameters += [one.timestamp() if isinstance(one, datetime) else one for one in parameters]
        return self

    def page(self, after: dict[str, Any], newest_first: bool, limit: int | None) -> tuple[Any, ...]:
        """The clause and its parameters, in the order of the columns of `after`, from behind its values."""
        columns, marks = ", ".join(after), ", ".join("?" * len(after))
        self.add(f"({columns}) {'<' if newest_first else '>'} ({marks})", *after.values())
        return self.ordered(", ".join(f"{column} DESC" if newest_first else column for column in after), limit)

    def clause(self) -> tuple[Any, ...]:
        return " AND ".join(self._conditions), *self._parameters

    def ordered(self, order: str, limit: int | None = None, offset: int = 0) -> tuple[Any, ...]:
        if limit is not None and limit < 0:
            raise UsageError(f"a limit is a whole number from 0, not {limit}")
        sql, *parameters = self.clause()
        return f"{sql} ORDER BY {order} LIMIT ? OFFSET ?", *parameters, _NO_LIMIT if limit is None else limit, offset
