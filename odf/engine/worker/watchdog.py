"""Keeps finished steps from waiting for another record's slow step."""

from typing import TYPE_CHECKING

from odf.engine.worker.batch import BUDGET

if TYPE_CHECKING:
    from odf.engine.worker.worker import Worker


class Watchdog:
    def __init__(self, worker: "Worker") -> None:
        self._worker = worker
        self._machine = worker.engine.machine
        self._needed = self._machine.bell()
        self._closed = False

    def watch(self) -> None:
        """A batch has begun that could keep others waiting."""
        if not self._needed.is_set():
            self._needed.set()

    def start(self) -> None:
        self._join = self._machine.start(self._live, "odf-watchdog")

    def close(self) -> None:
        self._closed = True
        self._needed.set()
        self._join()

    def _live(self) -> None:
        while self._needed.wait() and not self._closed:
            self._machine.sleep(BUDGET + 0.001)
            self._needed.clear()
            if sum(crew.hurry() for crew in list(self._worker.crews.values())):
                self._needed.set()
            if self._closed:
                return
