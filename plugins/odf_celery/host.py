"""A Celery worker's side: each message gives a pool process one turn at the ordinary claim loop."""

import threading
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from celery import bootsteps, signals
from loguru import logger

from odf.app import Odf
from odf.cli.logs import Log
from odf.core import UsageError
from odf.core.tasks import ProcessStopped
from odf.engine import Engine
from odf.loading.settings import FrameworkSettings
from odf.loading.wiring import Recipe, assemble
from odf.store import Outage
from odf_celery.announcer import Announcer
from odf_celery.broker import TASK, Broker
from odf_celery.settings import CelerySettings

TURN = 5.0
"""Seconds after which a turn takes no new step, so that Celery can shut down or recycle the process."""


class PoolHost:
    """The main process only checks the use case. Each pool process opens it for itself, after the fork."""

    def __init__(self, usecase: str | Path, settings: dict[str, Any]) -> None:
        self._recipe = Recipe(usecase, settings)
        with closing(assemble(self._recipe)) as engine:
            chosen, code = engine.container.get(CelerySettings), engine.database.code
            framework = engine.container.get(FrameworkSettings)
        if chosen.celery_broker_url is None:
            raise UsageError("set celeryBrokerUrl, for example to redis://queue.example.com:6379/0")
        self._broker = Broker(chosen.celery_broker_url, code)
        self._opened: dict[int, Odf] = {}
        Log(self._mask).__enter__().start(framework.log_level, framework.log_format)
        self.app = self._broker.app
        self.app.task(name=TASK, shared=False)(self._take_turn)
        self.app.steps["consumer"].add(_sweep(self._broker, chosen.celery_sweep))
        signals.celeryd_after_setup.connect(self._check_queues, weak=False)
        for signal in (signals.worker_process_shutdown, signals.worker_shutdown):
            signal.connect(self._close, weak=False)

    def _take_turn(self, code: str, queue: str) -> None:
        """A turn covers all of this worker's queues, so that a busy one can't starve the others."""
        thread = threading.get_ident()
        try:
            odf = self._opened[thread] = self._opened.get(thread) or Odf(assemble(self._recipe))
            odf.get(Announcer).ring()
            with suppress(ProcessStopped):
                odf.run_until_idle(queues=self._broker.served(), slots=1, limit=TURN, poll=False)
            odf.get(Announcer).ring()
        except (Outage, UsageError) as error:
            logger.error("{}", error)

    def _mask(self, text: str) -> str:
        for odf in list(self._opened.values()):
            text = odf.get(Engine).mask(text)
        return text

    def _check_queues(self, instance: Any, **signal: object) -> None:
        if instance.app is self.app and not self._broker.served():
            raise SystemExit(f"Error: -Q names no queue of this use case; they read {self.app.conf.task_default_queue}")

    def _close(self, **signal: object) -> None:
        while self._opened:
            self._opened.popitem()[1].close()


def _sweep(broker: Broker, seconds: float) -> type:
    def announce() -> None:
        with suppress(Exception):  # Celery itself reports a lost broker, and connects again
            broker.top_up(dict.fromkeys(broker.served(), 1))

    class Sweep(bootsteps.StartStopStep):  # type: ignore[misc]
        """Keeps turns coming without news. A turn fires timers, takes over from the dead and announces what waits."""

        requires = ("celery.worker.consumer.tasks:Tasks",)
        entry: Any = None

        def start(self, consumer: Any) -> None:
            announce()
            self.entry = consumer.timer.call_repeatedly(seconds, announce)

        def stop(self, consumer: Any) -> None:
            if self.entry:
                self.entry.cancel()

    return Sweep
