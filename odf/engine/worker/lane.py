"""A thread that runs a process's blocking steps, one batch at a time, and makes a commit when it is summoned."""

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
