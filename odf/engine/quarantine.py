"""Finds the record that kills a worker, without blaming the others.

Records that a dead worker held run one at a time. One that was lost twice waits until the worker is otherwise idle.
"""

import threading

from odf.engine.admission import Admission
from odf.engine.lane import Lane
from odf.engine.machine import Machine


class Quarantine:
    def __init__(self, lanes: list[Lane], machine: Machine) -> None:
        self.active = False
        self._lanes, self._elapsed = lanes, machine.elapsed
        self._lock = threading.Lock()
        self._inside: Admission | None = None
        self._exclusive = False
        self._draining_until = 0.0

    def admits(self, lane: Admission, lost: int) -> bool:
        with self._lock:
            if self._inside not in (None, lane):
                return not lost and not self._exclusive
            if not lost:
                draining = self._elapsed() < self._draining_until
                self.active = draining or self._inside is not None
                return not draining
            self.active = True
            if lost > 1 and any(other.admission.holding for other in self._lanes if other.admission is not lane):
                self._draining_until = self._elapsed() + 0.5
                return False
            self._inside, self._exclusive, self._draining_until = lane, lost > 1, 0.0
            return True

    def leave(self, lane: Admission) -> None:
        if self._inside is lane:
            self._inside = None
