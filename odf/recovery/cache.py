"""The last fallback: a step's last good result."""

import hashlib
from collections.abc import Sequence
from typing import ClassVar

import orjson

from odf.core import BotTask, Duration, SingleResult, TaskError, TaskOutput, TaskVariable, UsageError, values
from odf.core.clock import seconds
from odf.engine import Changes, Data, Gate, Outcome, Proceed, Token, current_attempt, lookups


class CachedResult(BotTask):
    """A task for a `Fallback` that serves the step's last good result. Subclass it to set its options.

    It sets `_sys_freshness` to `RECENT` or `STALE`, and fails with `NO_DATA_AVAILABLE` if it has nothing to serve.
    """

    key: ClassVar[str | Sequence[str] | None] = None
    """The variables that the result depends on. By default, all of them."""
    read_only = True
    recent: ClassVar[Duration] = 24 * 3600
    """A result younger than this is `RECENT`."""
    max_age: ClassVar[Duration | None] = None
    """A result older than this is not served."""

    def run(self) -> TaskOutput:
        attempt = current_attempt()
        keeper = attempt.node.parts.get(Keeper)
        if keeper is None:
            raise UsageError(f"{type(self).__name__} only serves as a Fallback")
        given = orjson.loads(attempt.variables)
        if lacking := keeper.lacking(given):
            message = f"every source failed, and the record has no '{lacking[0]}', the key of {type(self).__name__}"
            raise TaskError("NO_DATA_AVAILABLE", message, retryable=False)
        with attempt.engine.database.read() as link:
            kept = lookups.cells.value(link, keeper.cell(given))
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

    def lacking(self, given: values.Variables) -> list[str]:
        """Without a variable of the key, records that have nothing in common would share one result."""
        return [name for name in self._key or () if name not in given]

    def cell(self, given: values.Variables) -> str:
        names = _own(given) if self._key is None else self._key
        key = orjson.dumps({name: given[name] for name in names}, option=orjson.OPT_SORT_KEYS)
        return f"cache:{self._step}:{hashlib.blake2b(key, digest_size=16).hexdigest()}"

    def settled(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        given = orjson.loads(token.variables)
        if outcome.failure is None and isinstance(move := outcome.move, Proceed) and not self.lacking(given):
            changes.cell(self.cell(given)).value = {"time": changes.now, **_result(move, given)}


def _own(given: values.Variables) -> list[str]:
    return [name for name in given if not name.startswith("_sys_")]


def _result(move: Proceed, given: values.Variables) -> Data:
    """Of an output such as `{**record, "rate": rate}`, what it changed: the rest is this record's, and no other's."""
    if _own(given) and move.patch.keys() >= set(_own(given)):
        changed = {name: value for name, value in move.patch.items() if name not in given or given[name] != value}
        return {"patch": changed, "replace": False}
    return {"patch": move.patch, "replace": move.replace}
