"""Finds the record that kills a worker, without blaming the others.

In each process, the records that a dead worker held run one at a time. One that was lost twice has its process to
itself, and no other such record runs beside it. Other processes go on.
"""

import threading

from odf.engine.machine import Machine
from odf.engine.worker.admission import Admission
from odf.engine.worker.lane import Lane

SUSPECT = 2
"""How often a record is lost before it is blamed for a death that others shared."""


class Quarantine:
    def __init__(self, lanes: list[Lane], machine: Machine) -> None:
        self.active = False
        self._lanes, self._elapsed = lanes, machine.elapsed
        self._lock = threading.Lock()
        self._inside: dict[str, Admission] = {}
        self._suspect: Admission | None = None
        self._draining_until: dict[str, float] = {}

    def admits(self, lane: Admission, lost: int) -> bool:
        with self._lock:
            inside, now = self._inside.get(lane.process, lane), self._elapsed()
            if inside is not lane:
                return not lost and inside is not self._suspect
            if not lost:
                self.active = bool(self._inside) or any(now < until for until in self._draining_until.values())
                return now >= self._draining_until.get(lane.process, 0)
            self.active = True
            if lost >= SUSPECT:
                others = [one.admission for one in self._lanes if one.process == lane.process]
                if self._suspect not in (None, lane) or any(one.holding for one in others if one is not lane):
                    self._draining_until[lane.process] = now + 0.5
                    return False
                self._suspect = lane
            self._inside[lane.process], self._draining_until[lane.process] = lane, 0.0
            return True

    def leave(self, lane: Admission) -> None:
        if self._inside.get(lane.process) is lane:
            with self._lock:
                del self._inside[lane.process]
                self._suspect = None if self._suspect is lane else self._suspect
