"""A machine whose threads are greenlets. One runs at a time, until it waits or commits, and a seed picks the next."""

import math
import random
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from greenlet import getcurrent, greenlet

from odf.engine import Engine, Job, Loop, Machine, Slot

_SHORTEST_WAIT = 1e-4


class Halted(BaseException):
    """Unwinds the threads that are left when a simulation closes."""


@dataclass(eq=False)
class Host:
    """One simulated process. A dead one's threads never run again, as after SIGKILL."""

    name: str
    alive: bool = True
    frozen_until: float = 0.0
    finished: bool = False


class _Thread(greenlet):
    host: Host
    ready: Callable[[], bool] | None = None
    wake_at = 0.0
    polls = False
    """Whether `wake_at` is only the time of its next look, which may be put off while nothing changes."""


class Scheduler(Machine):
    """Whoever made it is the driver. The driver never waits, so each of its calls is one indivisible move."""

    def __init__(self, seed: object) -> None:
        self.random, self._turns = random.Random(f"kernel {seed}"), random.Random(f"turns {seed}")
        self.now = 0.0
        self.elapsed = lambda: self.now
        self.sleep = lambda seconds: self.wait(None, seconds)
        self.bell, self.lock = lambda: _Bell(self), lambda: _Lock(self)
        self._driver, self._threads, self._halted = getcurrent(), list[_Thread](), False

    @property
    def host(self) -> Host | None:
        """Whose thread is running, or `None` for the driver."""
        thread = getcurrent()
        return thread.host if isinstance(thread, _Thread) else None

    def start(self, work: Callable[[], None], name: str, host: Host | None = None) -> Callable[[], None]:
        thread, host = _Thread(work, self._driver), host or self.host
        assert host, "only a worker starts threads"
        thread.host = host
        self._threads.append(thread)
        return lambda: self.wait(lambda: thread.dead)

    def loop(self, engine: Engine, process: str, concurrency: int) -> Loop:
        return _Loop(self, engine)

    def wait(self, ready: Callable[[], bool] | None, seconds: float = math.inf, polls: bool = False) -> None:
        """Let others run, until `ready` says so or the time has passed."""
        if isinstance(thread := getcurrent(), _Thread):
            if self._halted:
                raise Halted
            thread.ready, thread.wake_at, thread.polls = ready, self.now + seconds, polls
            self._driver.switch()

    def step(self) -> bool:
        """Run one thread until it waits. False if all of them are waiting."""
        now = self.now
        able = [
            thread for thread in self._threads
            if thread.host.alive and thread.host.frozen_until <= now and not thread.dead
            and (thread.wake_at <= now or (thread.ready and thread.ready()))
        ]  # fmt: skip
        if able:
            self._turns.choice(able).switch()
        return bool(able)

    def next_wake(self, polls: bool) -> float:
        """When the first sleeper wakes or host thaws or, with `polls`, when the first poller looks again."""
        threads = [thread for thread in self._threads if thread.host.alive and not thread.dead]
        times = [
            thread.host.frozen_until if thread.host.frozen_until > self.now else thread.wake_at
            for thread in threads
            if thread.polls == polls or thread.host.frozen_until > self.now
        ]
        return min(times, default=math.inf)

    def close(self) -> None:
        self._halted = True
        for thread in self._threads:
            with suppress(Halted):
                thread.throw(Halted)
        self._threads.clear()


class _Loop:
    """Each job is a thread, so that a seed picks their order."""

    def __init__(self, scheduler: Scheduler, engine: Engine) -> None:
        self._scheduler, self._engine = scheduler, engine

    def start(self, jobs: Sequence[Job]) -> None:
        for job in jobs:
            self._scheduler.start(partial(self._run, job), "async")

    def close(self, wait: bool) -> None: ...
    def find_blocker(self) -> None: ...

    def _run(self, job: Job) -> None:
        job(slot := Slot())
        slot.close(self._engine)


class _Bell:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler, self._rung = scheduler, False

    def set(self) -> None:
        self._rung = True

    def clear(self) -> None:
        self._rung = False

    def is_set(self) -> bool:
        return self._rung

    def wait(self, timeout: float | None = None) -> bool:
        seconds = math.inf if timeout is None else max(timeout, _SHORTEST_WAIT)
        self._scheduler.wait(self.is_set, seconds, polls=timeout is not None)
        return self._rung


class _Lock:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler, self._held = scheduler, False

    def __enter__(self) -> None:
        if self._held:
            self._scheduler.wait(lambda: not self._held)
        self._held = True

    def __exit__(self, *exception: object) -> None:
        self._held = False
