"""Has workers sum the figures once enough is queued, so that a report finds little left to do."""

import math
from contextlib import suppress

import orjson

from odf.core import hookimpl
from odf.engine import Engine
from odf.insights.summing import sum_chunk
from odf.store import Contention, Outage

_ENOUGH_ROWS, _ENOUGH_IDS = 200, 2500
_QUEUED = f"""
    SELECT (SELECT ids FROM {{unsummed}} ORDER BY id LIMIT 1), count(*)
    FROM (SELECT 1 FROM {{unsummed}} LIMIT {_ENOUGH_ROWS}) queued"""
_REST, _REST_AFTER_FAILURE = 2, 600
"""In seconds."""


@hookimpl
def odf_setup(engine: Engine) -> None:
    engine.chores.append(_Chore(engine))


class _Chore:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._next = engine, -math.inf

    def __call__(self) -> None:
        if (now := self._engine.machine.elapsed()) < self._next:
            return
        try:
            with suppress(Contention, Outage):
                self._take_turn(now)
        except Exception as error:
            self._engine.log.opt(exception=error).warning("The figures for reports could not be summed")
            self._next = now + _REST_AFTER_FAILURE

    def _take_turn(self, began: float) -> None:
        """One chunk at most, since the worker's loop hands out no work meanwhile."""
        if not self._is_worth_it() or sum_chunk(self._engine):
            self._next = began + _REST

    def _is_worth_it(self) -> bool:
        """It goes by the ids given out since the oldest in the queue, so that one with very many rows is enough."""
        with self._engine.database.read() as link:
            [(oldest, rows)] = link.all(_QUEUED)
            return bool(rows) and bool(
                rows >= _ENOUGH_ROWS or link.highest_number() - orjson.loads(oldest)[0] >= _ENOUGH_IDS
            )
