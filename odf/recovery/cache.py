"""The last fallback: a step's last good result."""

import hashlib
from collections.abc import Sequence
from typing import ClassVar

import orjson

from odf.core import BotTask, Duration, SingleResult, TaskError, TaskOutput, TaskVariable, UsageError, values
from odf.core.clock import seconds
from odf.engine import Changes, Gate, Outcome, Token, current_attempt
from odf.engine.moves import Proceed
from odf.engine.rows import data_of


class CachedResult(BotTask):
    """Put it, or a subclass, in a `Fallback`. It sets `_sys_freshness` to `RECENT` or `STALE`."""

    key: ClassVar[str | Sequence[str] | None] = None
    """The variables that the result depends on. By default, all of them."""
    recent: ClassVar[Duration] = 24 * 3600
    max_age: ClassVar[Duration | None] = None

    def run(self) -> TaskOutput:
        attempt = current_attempt()
        keeper = attempt.node.parts.get(Keeper)
        if keeper is None:
            raise UsageError(f"{type(self).__name__} only serves as a Fallback")
        with attempt.engine.database.read() as link:
            kept = data_of(link.value("SELECT value FROM {cell} WHERE name = ?", keeper.cell(attempt.variables)))
        age = attempt.engine.clock.time() - kept.get("time", 0)
        if not kept or (self.max_age is not None and age > seconds(self.max_age)):
            raise TaskError(
                "NO_DATA_AVAILABLE", "every source failed, and no earlier result can serve", retryable=False
            )
        result = values.unpack(kept["patch"]) | {
            TaskVariable.FRESHNESS: "RECENT" if age < seconds(self.recent) else "STALE"
        }
        return SingleResult(result) if kept["replace"] else result


class Keeper(Gate):
    """Keeps each good result of a step, and of the fallbacks before the cache."""

    def __init__(self, step: str, task: type[CachedResult]) -> None:
        self._step, self._key = step, [task.key] if isinstance(task.key, str) else task.key
        seconds(task.recent), seconds(task.max_age or 0)

    def cell(self, variables: str) -> str:
        given = orjson.loads(variables)
        names = [name for name in given if not name.startswith("_sys_")] if self._key is None else self._key
        key = orjson.dumps({name: given.get(name) for name in names}, option=orjson.OPT_SORT_KEYS)
        return f"cache:{self._step}:{hashlib.blake2b(key, digest_size=16).hexdigest()}"

    def settled(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        if outcome.failure is None and isinstance(move := outcome.move, Proceed):
            cell = changes.cell(self.cell(token.variables))
            cell.value = {"time": changes.now, "patch": move.patch, "replace": move.replace}
