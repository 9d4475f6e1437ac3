"""Has workers sum the figures once enough is queued, so that a report finds little left to do."""

import math
from contextlib import suppress

from odf.core import hookimpl
from odf.engine import Engine
from odf.insights.summing import sum_chunk
from odf.store import Contention, Outage

_ENOUGH_ROWS, _ENOUGH_IDS = 200, 2500
_QUEUED = f"SELECT count(*), coalesce(sum(size), 0) FROM (SELECT size FROM {{unsummed}} LIMIT {_ENOUGH_ROWS}) queued"
_REST, _REST_AFTER_FAILURE, _TURN = 2, 600, 0.2
"""In seconds. The last is how long the worker's loop is kept from its other duties."""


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
        while self._is_worth_it():
            sum_chunk(self._engine)
            if self._engine.machine.elapsed() > began + _TURN:
                return
        self._next = began + _REST

    def _is_worth_it(self) -> bool:
        with self._engine.database.read() as link:
            [(rows, ids)] = link.all(_QUEUED)
        return bool(rows >= _ENOUGH_ROWS or ids >= _ENOUGH_IDS)
