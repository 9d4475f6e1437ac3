"""What a worker takes from the operating system: threads, waiting, elapsed time and chance."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from random import Random, SystemRandom
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from odf.engine.attempt.attempt import Slot
    from odf.engine.engine import Engine

Job = Callable[["Slot"], None]
"""Work that a `Loop` runs, which is given its slot."""


class Bell(Protocol):
    """The part of `threading.Event` that the kernel uses."""

    def set(self) -> None: ...
    def clear(self) -> None: ...
    def is_set(self) -> bool: ...
    def wait(self, timeout: float | None = None) -> bool: ...


class Loop(Protocol):
    """Runs jobs side by side, each of which may wait for coroutines through its slot."""

    def start(self, jobs: Sequence[Job]) -> None: ...
    def close(self, wait: bool) -> None: ...

    def find_blocker(self) -> None:
        """Called now and then from another thread, to warn of a job that keeps the others from running."""


class Machine:
    """Threads, real time and chance. The simulator replaces it, so the kernel takes these from nowhere else."""

    random: Random = SystemRandom()
    elapsed: Callable[[], float] = time.perf_counter
    """Seconds since some moment. Unlike the clock, it never jumps."""
    sleep: Callable[[float], None] = time.sleep
    bell: Callable[[], Bell] = threading.Event
    lock: Callable[[], AbstractContextManager[Any]] = threading.Lock

    def start(self, work: Callable[[], None], name: str) -> Callable[[], None]:
        """Run `work` on a thread of its own. Returns how to wait for its end."""
        thread = threading.Thread(target=work, name=name, daemon=True)
        thread.start()
        return thread.join

    def loop(self, engine: "Engine", process: str, concurrency: int) -> Loop:
        from odf.engine.worker.loop import EventLoop  # asyncio is slow to import

        return EventLoop(engine, process, concurrency)
