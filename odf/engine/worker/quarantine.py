"""Finds the record that kills a worker, without blaming the others.

Those that a dead worker held run again at full concurrency. Each further death halves how many of them run at once,
until one has its process to itself, with no other such record beside it. Other processes go on.
"""

import math
import threading
from typing import TYPE_CHECKING

from odf.engine.machine import Machine

if TYPE_CHECKING:
    from odf.engine.worker.crew import Crew
    from odf.engine.worker.seats import Seats


class Quarantine:
    def __init__(self, machine: Machine) -> None:
        self._elapsed, self._lock = machine.elapsed, threading.Lock()
        self.active: set[Crew] = set()
        """The crews that run a suspect, or make way for one."""
        self._alone: Crew | None = None
        self._draining_until: dict[Crew, float] = {}

    def admits(self, crew: "Crew", crowd: float, seats: "Seats") -> bool:
        with self._lock:
            now, smallest = self._elapsed(), min(seats.suspects, default=math.inf)
            if crowd == math.inf:
                return smallest > 1 and now >= self._draining_until.get(crew, 0)
            self.active.add(crew)
            if crowd > 1:
                return seats.suspects.total() < min(crowd, smallest) and now >= self._draining_until.get(crew, 0)
            if self._alone not in (None, crew) or crew.batches or seats.batches:
                self._draining_until[crew] = now + 0.5
                return False
            self._alone, self._draining_until[crew] = crew, 0.0
            return True

    def review(self, crew: "Crew") -> None:
        """After each of a crew's commits."""
        if crew in self.active and all(batch.crowd == math.inf for batch in crew.batches.values()):
            with self._lock:
                self._alone = None if self._alone is crew else self._alone
                if self._elapsed() >= self._draining_until.get(crew, 0):
                    self.active.remove(crew)
