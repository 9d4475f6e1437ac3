"""Keeps finished steps from waiting for another record's slow step."""

from typing import TYPE_CHECKING

from odf.engine.worker.admission import BUDGET

if TYPE_CHECKING:
    from odf.engine.worker.worker import Worker


class Watchdog:
    def __init__(self, worker: "Worker") -> None:
        self._worker = worker
        self._machine = worker.engine.machine
        self._needed = self._machine.bell()
        self._closed = False

    def watch(self) -> None:
        """A lane has begun a batch."""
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
            for lane in list(self._worker.lanes):
                if not lane.keeps_others_waiting:
                    continue
                self._needed.set()
                if lane.running and self._machine.elapsed() > lane.deadline + 0.001:
                    try:
                        lane.flush()
                    except Exception as error:
                        self._worker.broken = error
            if self._closed:
                return
