"""Breakers and replays."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from odf.app.facet import Facet, operator
from odf.app.lookup import find
from odf.app.models import Breaker
from odf.core import Failure, values
from odf.core.clock import moment
from odf.core.failure import masked
from odf.engine import Proceed, replay, unknown
from odf.recovery import breaker


@dataclass(frozen=True)
class Replay:
    """The step's output, or else the exception that it raised and that exception as it would be stored."""

    output: dict[str, Any] | None = None
    exception: BaseException | None = None
    failure: Failure | None = None


class Recovering(Facet):
    def open_breaker(self, name: str, *, by: str | None = None) -> None:
        """Stop all calls to a service, probes too, until `close_breaker`."""
        self._force(name, True, by)

    def close_breaker(self, name: str, *, by: str | None = None) -> None:
        self._force(name, False, by)

    def replay(self, id: object, on_error: Callable[[BaseException], None] | None = None) -> Replay:
        """Run an error's step on its stored input. Nothing is committed, but its outside effects are real.

        `on_error` is called with its exception while its resources are still open, for a debugger.
        """
        result = replay(self._engine, find(self._engine, id, "error").number, on_error)
        if isinstance(result, BaseException):
            return Replay(exception=result, failure=Failure.of(result, self._engine.mask))
        return Replay(masked(values.unpack(result.patch), self._engine.mask) if isinstance(result, Proceed) else None)

    def _force(self, name: str, opened: bool, by: str | None) -> None:
        declared = self._engine.container.get(breaker.Breakers)
        if name not in declared:
            raise unknown("breaker", name, list(declared))
        self._engine.commit(partial(breaker.force, breaker=name, opened=opened), operator(by))

    def _breakers(self) -> dict[str, Breaker]:
        return {name: self._breaker(name) for name in self._engine.container.get(breaker.Breakers)}

    def _breaker(self, name: str) -> Breaker:
        with self._engine.database.read() as link:
            found = breaker.read(link, name, self._engine.clock.time())
        return Breaker(
            name=name, state=found.state, failures=found.failures, waiting=found.waiting,
            next_probe=moment(found.next_probe) if found.next_probe else None,
        )  # fmt: skip
