"""Puts the tokens that one commit claims into batches, as far as the process has slots for them."""

import math
from collections import Counter
from functools import cached_property
from typing import TYPE_CHECKING

from odf.engine.commit.changes import Changes
from odf.engine.commit.ledger import MAX_BYTES
from odf.engine.commit.rows import Token
from odf.engine.definition.graph import Node
from odf.engine.worker.batch import BUDGET, MAX_STEPS, Batch, Held
from odf.engine.worker.upkeep import owners_of

if TYPE_CHECKING:
    from odf.engine.worker.crew import Crew

QUICK = BUDGET / 16
"""A step that takes longer is worth a thread of its own."""
MAX_NEW = 512
"""Slots that one commit adds."""
_OTHERS = """
    SELECT count(*) FROM (
        SELECT owner FROM {token} WHERE owner > 0 AND owner < ? AND process = ?
        UNION SELECT owner FROM {token} WHERE owner >= ? AND process = ?
        UNION SELECT owner FROM {abandoned} WHERE (owner < ? OR owner >= ?) AND process = ?
    ) owners"""


class Seats:
    """`kept` slots were held until this commit. Up to `more` are added, if other workers don't have them."""

    def __init__(self, crew: "Crew", changes: Changes, kept: int, more: int, packs: bool) -> None:
        self._crew, self._changes, self._free, self._more = crew, changes, kept, more
        self.batches: list[Batch] = []
        self.denied = False
        """Whether other workers hold the slots that were wanted."""
        self._packs = packs
        """Whether a batch of quick steps may begin. Two at once would only fight for the interpreter."""
        self._open: Batch | None = None
        self._time_left = self._bytes = 0.0

    @cached_property
    def suspects(self) -> Counter[float]:
        """Those that are running or seated, by their `crowd`."""
        return Counter(batch.crowd for batch in self._crew.batches.values() if batch.crowd < math.inf)

    def find(self, node: Node, awaits: bool, alone: bool) -> float | None:
        """How long this step is expected to take, if there is a place for it."""
        if awaits or alone:
            return BUDGET if self._has_slot() else None
        if (pace := self._crew.paces[node]) > QUICK:
            return pace if self._has_slot() or self._fits(pace) else None
        return pace if self._fits(pace) or (self._packs and self._has_slot()) else None

    def put(self, token: Token, node: Node, pace: float, awaits: bool, alone: bool, crowd: float) -> int:
        """Seat a step for which there is a place, and return its owner."""
        shares = not (awaits or alone)
        batch = self._open if shares and (pace <= QUICK or not self._free) and self._fits(pace) else None
        if batch is None:
            self._free -= 1
            batch = Batch(self._crew.owner(len(self.batches)), awaits, shares and pace <= QUICK, crowd)
            self.batches.append(batch)
            if crowd < math.inf:
                self.suspects[crowd] += 1
            if shares and (batch.quick or not self._free):
                self._open, self._time_left, self._packs = batch, BUDGET * 1.001, self._packs and not batch.quick
        if batch is self._open:
            self._time_left -= pace
            self._bytes += len(token.record.variables)
        batch.queue.append(Held(token, node, token.version, batch.owner))
        return batch.owner

    def room(self, node: Node | None, awaits: bool) -> int:
        """About how many more steps like this one would find a place."""
        pace = self._crew.paces[node] if node and not awaits else BUDGET
        packed = int(self._time_left / pace) if self._fits(pace) and not awaits else 0
        if pace <= QUICK and (packed or not self._packs):
            return packed
        if not self._has_slot():
            return packed
        return min(int(BUDGET / pace), MAX_STEPS) + (self._free - 1) * (pace > QUICK)

    def _fits(self, pace: float) -> bool:
        return pace <= self._time_left and self._bytes < MAX_BYTES

    def _has_slot(self) -> bool:
        if not self._free and self._more:
            self._free, self._more = min(self._more, MAX_NEW, self._unheld()), 0
            self.denied = not self._free
        return self._free > 0

    def _unheld(self) -> int:
        """This commit may hold what the one that is counting waits for, so it doesn't wait for that."""
        crew, link = self._crew, self._changes.link
        if not link.try_name(f"slots:{crew.process}"):
            return 0
        (first, end), process = owners_of(crew.worker_id), crew.process
        others: int = link.value(_OTHERS, first, process, end, process, first, end, process)
        return max(0, crew.concurrency - others - len(crew.batches) - len(self.batches))
