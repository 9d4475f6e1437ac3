"""Tells the broker of new work, from a thread of its own: no commit waits for the broker, or fails with it."""

import threading
import time
from collections import Counter
from functools import cached_property
from typing import TYPE_CHECKING

from odf.engine import Engine, lookups, read_halts
from odf.store import Link

if TYPE_CHECKING:
    from odf_celery.broker import Broker

_REST = 0.05
_MOST = 64


class Announcer:
    def __init__(self, engine: Engine, url: str) -> None:
        self._engine, self._url = engine, url
        self._bell = threading.Condition()
        self._rung = self._closed = self._failing = False
        self._thread = threading.Thread(target=self._live, name="odf-announcer", daemon=True)

    def ring(self) -> None:
        with self._bell:
            self._rung = True
            self._bell.notify()
            if self._thread.ident is None:
                self._thread.start()

    def close(self) -> None:
        """Returns once the last news is out, so that a short command announces its work too."""
        with self._bell:
            self._closed = True
            self._bell.notify()
        if self._thread.ident is not None:
            self._thread.join()

    @cached_property
    def _broker(self) -> "Broker":
        from odf_celery.broker import Broker

        return Broker(self._url, self._engine.database.code)

    def _live(self) -> None:
        while self._next():
            self._announce()
            time.sleep(_REST)
        if "_broker" in vars(self):
            self._broker.close()

    def _next(self) -> bool:
        with self._bell:
            self._bell.wait_for(lambda: self._rung or self._closed)
            rung, self._rung = self._rung, False
            return rung

    def _announce(self) -> None:
        try:
            with self._engine.database.read() as link:
                wanted = self._demand(link)
            if wanted:
                self._broker.top_up(wanted)
                self._failing = False
        except Exception as error:
            if not self._failing:
                self._engine.log.warning("New work was not announced, so the next sweep will find it: {}", error)
            self._failing = True

    def _demand(self, link: Link) -> Counter[str]:
        """How many more workers each queue could keep busy."""
        graphs, busy, wanted = self._engine.catalog.graphs, lookups.workload.busy_slots(link), Counter[str]()
        halted = read_halts(link, graphs)
        for name, graph in graphs.items():
            free = min((graph.concurrency or self._engine.concurrency) - busy.get(name, 0), _MOST)
            if free > 0 and name not in halted:
                for queue in {node.queue for node in graph.nodes.values()}:
                    wanted[queue] += lookups.workload.count_ready(link, name, queue, free)
        return +wanted
