"""Workers that share one database and can be killed or frozen, and the passing of time."""

import math
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from typing import Self

from odf.app import Odf
from odf.engine import Engine, Shift, Worker, next_due
from odf.loading.wiring import Recipe, assemble
from odf.testing.clock import VirtualClock
from odf.testing.simulator.scheduler import Host, Scheduler
from odf.testing.simulator.storage import LEASE, Storage

_ALERT_FOR = 0.6
"""Seconds after a change in which workers keep looking. It covers one roll call."""


class _Clock(VirtualClock):
    """Goes with the scheduler's time, and can be moved against it."""

    def __init__(self, scheduler: Scheduler) -> None:
        super().__init__()
        self._scheduler = scheduler

    def time(self) -> float:
        return super().time() + self._scheduler.now

    def skip_to(self, timestamp: float) -> None:
        """Time is the scheduler's to skip, since other threads may have something to do before then."""

    def jump(self, seconds: float) -> None:
        self._time += seconds


class Simulation:
    """The same seed and the same calls give the same run. An exception that ends a worker is raised by `run`."""

    def __init__(self, seed: object = 0) -> None:
        self.scheduler = Scheduler(seed)
        self.clock, self.storage = _Clock(self.scheduler), Storage(self.scheduler)
        self.hosts: list[Host] = []
        self._opened = ExitStack()
        self._opened.enter_context(closing(self.storage.raw))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.scheduler.close()
        self._opened.close()

    def open(self, recipe: Recipe) -> Odf:
        """One version of the code. Several may be open at once."""
        return self._opened.enter_context(Odf(assemble(recipe, self.clock, self.scheduler, self.storage)))

    @property
    def working(self) -> list[Host]:
        return [host for host in self.hosts if host.alive and not host.finished]

    def start_worker(self, odf: Odf, shift: Shift) -> Host:
        self.hosts.append(host := Host(f"worker {len(self.hosts) + 1}"))
        self.scheduler.start(partial(_work, odf.get(Engine), shift, host), host.name, host)
        return host

    def kill(self, host: Host) -> None:
        """If it is the caller's own host, this never returns."""
        host.alive, self.storage.changed_at = False, self.scheduler.now
        if host is self.scheduler.host:
            self.scheduler.sleep(0)

    def freeze(self, host: Host, seconds: float) -> None:
        if host.frozen_until <= self.scheduler.now:
            self.storage.frozen_since[host], host.frozen_until = self.scheduler.now, self.scheduler.now + seconds

    def jump_clock(self, seconds: float) -> None:
        self.clock.jump(seconds)
        self.storage.changed_at = self.scheduler.now

    def run(self, seconds: float = math.inf, turns: float = math.inf, until: Callable[[], bool] = bool) -> bool:
        """Go on for at most so much time and so many turns of threads. False if the turns ran out."""
        scheduler, end = self.scheduler, self.scheduler.now + seconds
        while not until():
            if scheduler.step():
                if (turns := turns - 1) <= 0:
                    return False
            elif (moment := self._next_moment()) < end:
                scheduler.now = moment
            else:
                scheduler.now = end if end < math.inf else scheduler.now
                break
        return True

    def _next_moment(self) -> float:
        """When something can next happen. Workers are not woken for looks at which they would find nothing."""
        scheduler, storage, now = self.scheduler, self.storage, self.scheduler.now
        with storage.read() as link:
            due = now + next_due(link) - self.clock.time()
        missed = [since + LEASE + _ALERT_FOR for since in storage.frozen_since.values()]
        worth_a_look = min([due, *(one for one in [storage.changed_at + _ALERT_FOR, *missed] if one > now)])
        return min(scheduler.next_wake(polls=False), max(scheduler.next_wake(polls=True), worth_a_look))


def _work(engine: Engine, shift: Shift, host: Host) -> None:
    worker = Worker(engine)
    worker.work(shift)
    worker.close()
    host.finished = True
