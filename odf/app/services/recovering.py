"""Breakers and replays."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from odf.app.queries.lookup import find
from odf.app.services.actors import operator
from odf.core import Failure, values
from odf.core.failure import masked
from odf.engine import Engine, Proceed, replay, unknown
from odf.recovery import breaker


@dataclass(frozen=True)
class Replay:
    """The result of `Odf.replay`: the step's `output`, or its `exception` and the `failure` that would be stored."""

    output: dict[str, Any] | None = None
    exception: BaseException | None = None
    failure: Failure | None = None


def open_breaker(engine: Engine, name: str, by: str | None) -> None:
    _force(engine, name, True, by)


def close_breaker(engine: Engine, name: str, by: str | None) -> None:
    _force(engine, name, False, by)


def replay_error(engine: Engine, id: object, on_error: Callable[[BaseException], None] | None) -> Replay:
    result = replay(engine, find(engine, id, "error").number, on_error)
    if isinstance(result, BaseException):
        return Replay(exception=result, failure=Failure.of(result, engine.mask))
    return Replay(masked(values.unpack(result.patch), engine.mask) if isinstance(result, Proceed) else None)


def _force(engine: Engine, name: str, opened: bool, by: str | None) -> None:
    declared = engine.container.get(breaker.Breakers)
    if name not in declared:
        raise unknown("breaker", name, list(declared))
    engine.commit(partial(breaker.force, breaker=name, opened=opened), operator(by))
