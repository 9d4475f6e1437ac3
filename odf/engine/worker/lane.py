"""A thread that runs a process's blocking steps, one batch at a time, and makes a commit when it is summoned."""

import threading
from collections import deque
from collections.abc import Iterable
from typing import TYPE_CHECKING

from odf.engine.attempt.attempt import Slot
from odf.engine.seams import Write
from odf.engine.worker.batch import Batch

if TYPE_CHECKING:
    from odf.engine.engine import Engine
    from odf.engine.worker.crew import Crew


class Lane(Slot):
    def __init__(self, crew: "Crew", engine: "Engine") -> None:
        super().__init__()
        self._crew, self._engine = crew, engine
        self.batch: Batch | None = None
        self._summoned = self._retired = False
        self._unsaved: dict[object, list[Write]] = {}
        self._bell = engine.machine.bell()
        self._join = engine.machine.start(self._live, f"odf-{crew.process}")

    def take(self, batch: Batch) -> None:
        self.batch = batch
        self._bell.set()

    def summon(self) -> None:
        self._summoned = True
        self._bell.set()

    def retire(self, wait: bool) -> None:
        self._retired = True
        self._bell.set()
        if wait:
            self._join()

    def wrote(self, writes: list[Write]) -> None:
        for write in writes:
            for key in write.touches:
                self._unsaved.setdefault(key, []).append(write)

    def unsaved(self, key: object) -> list[Write]:
        return self._unsaved.get(key, [])

    def see(self, keys: Iterable[object] | None) -> None:
        if self.batch and self._unsaved and (keys is None or not self._unsaved.keys().isdisjoint(keys)):
            self._unsaved.clear()
            self._crew.flush(self.batch)

    def _live(self) -> None:
        while True:
            self._bell.clear()
            if self.batch:
                self._unsaved.clear()
                self._crew.work(self.batch, self)
            elif self._summoned:
                self._summoned = False
                self._crew.attend()
            elif self._retired:
                break
            else:
                self._bell.wait()
        self.close(self._engine)


class Lanes:
    """A crew's lanes. `retire_idle`, `grow` and `retire` are called without the crew's `lock`, and the rest with it."""

    def __init__(self, crew: "Crew", engine: "Engine", lock: threading.Lock) -> None:
        self._crew, self._engine, self._lock = crew, engine, lock
        self._all, self._idle = list[Lane](), list[Lane]()
        self.waiting = deque[Batch]()
        """For a lane, while one is being started."""
        self._clerk = Lane(crew, engine)
        """Commits when every lane is busy, and runs no step."""

    def batches(self) -> list[Batch]:
        return [lane.batch for lane in self._all if lane.batch]

    def summon(self) -> None:
        (self._idle[-1] if self._idle else self._clerk).summon()

    def employ(self, lane: Lane) -> None:
        if not self.waiting:
            lane.batch = None
            self._idle.append(lane)
            return
        lane.take(batch := self.waiting.popleft())
        if len(batch.queue) > 1 or (batch.quick and self._crew.concurrency > 1):
            self._crew.worker.watchdog.watch()

    def employ_idle(self) -> None:
        while self.waiting and self._idle:
            self.employ(self._idle.pop())

    def grow(self) -> None:
        """Lanes are added one by one while batches wait, so steps that are soon over need only a few."""
        while self.waiting:
            lane = Lane(self._crew, self._engine)
            with self._lock:
                self._all.append(lane)
                self.employ(lane)

    def retire_idle(self, wait: bool) -> None:
        with self._lock:
            idle, self._idle = self._idle, []
        for lane in idle:
            lane.retire(wait)

    def retire(self, wait: bool) -> None:
        for lane in [*self._all, self._clerk]:
            lane.retire(wait)
