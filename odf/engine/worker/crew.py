"""One worker's share of one process: the batches that are running, and whose turn it is to commit for them all.

Whatever finishes while a commit is under way goes into the next. So steps share a sync to disk and a connection, be
they quick, blocking or `async`.
"""

import math
import threading
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

from odf.engine.attempt.attempt import Attempt, Outcome, Slot
from odf.engine.machine import Job, Loop
from odf.engine.worker.admission import Admission
from odf.engine.worker.batch import BUDGET, MAX_STEPS, Batch, Paces, Returns
from odf.engine.worker.collector import be_patient
from odf.engine.worker.exchange import Exchange, distrust, keep_apart
from odf.engine.worker.lane import Lane, Lanes

if TYPE_CHECKING:
    from odf.engine.worker.worker import Worker

BACKOFF = 0.02
"""Seconds for which it doesn't ask again for work or slots that it did not get."""
STALE = 0.25
"""Seconds after which a claim that a blocked event loop has not started is given back."""


class Offer(NamedTuple):
    """What a commit may claim. With `keeps`, the tokens that it has made ready go first."""

    slots: int
    packs: bool
    keeps: bool


class Crew:
    def __init__(self, worker: "Worker", process: str) -> None:
        self.worker, self.worker_id, self.process, self._engine = worker, worker.id, process, worker.engine
        self.concurrency, self.admission, self.paces = worker.concurrency(process), Admission(self), Paces()
        self.batches: dict[int, Batch] = {}
        """By owner, until the commit that saves their last step."""
        self.granted = 0
        """Slots that it may add, of a worker that has only so many."""
        self.backs_off_until = 0.0
        self._run, self._elapsed = self._engine.runner(), self._engine.machine.elapsed
        self._state, self._committing = threading.Lock(), self._engine.machine.lock()
        self._returns, self._owners = Returns(), list[int]()
        self._lanes = Lanes(self, self._engine, self._state)
        self._due = self._attended = self._retired = False
        self._quick: Batch | None = None
        self._began, self._retry_at = 0.0, math.inf
        """When it last had nothing to do, and when it tries again to commit what it had to put off."""

    # For the worker

    @property
    def is_busy(self) -> bool:
        """Whether it is worth staying for."""
        with self._state:
            waited_for = (
                batch.running is None or batch.abandoned is not batch.running for batch in self.batches.values()
            )
            return self._attended or self._retry_at < math.inf or any(waited_for)

    @property
    def taken(self) -> int:
        with self._state:
            return len(self.batches) + self.granted

    @property
    def wants_work(self) -> bool:
        has_room = self.taken < self.worker.share_of(self) and not (self._attended or self.is_packed)
        return has_room and self._elapsed() >= self.backs_off_until

    def running(self) -> list[Batch]:
        with self._state:
            return [batch for batch in self.batches.values() if batch.running]

    def offer_work(self, slots: int) -> None:
        with self._state:
            self.granted += slots
            self._began = self._began if self.batches else self._elapsed()
            self._summon()

    def hurry(self) -> bool:
        """Don't let a step that has turned out slow hold others up. Says whether one still could."""
        with self._state:
            watched = [batch for batch in self._lanes.batches() if batch.keeps_others_waiting]
            for batch in watched:
                if batch.running and self._elapsed() > batch.deadline + 0.001:
                    self.paces.learn(batch.running.node, BUDGET)
                    self._cut_short(batch)
                    self._summon()
            if self._elapsed() > self._retry_at:
                self._summon()
        return bool(watched) or self._retry_at < math.inf

    def find_blocker(self) -> None:
        if "_loop" in vars(self):
            self._loop.find_blocker()

    def retire(self) -> None:
        """Steps that nobody waits for may still be running. The last of them then ends the threads."""
        with self._state:
            self._retired, is_idle = True, not (self.batches or self._attended)
        self._lanes.retire_idle(wait=not self._attended)
        if is_idle:
            self._disband(wait=True)

    # For its lanes, loop and commits

    def owner(self, place: int) -> int:
        """The name in the database for a commit's new batch."""
        while len(self._owners) <= place:
            self._owners.insert(0, self.worker.new_owner())
        return self._owners[-1 - place]

    def work(self, batch: Batch, slot: Slot) -> None:
        """Run a batch, and have it committed."""
        try:
            if not batch.awaits or self._elapsed() < batch.deadline:
                self._run_steps(batch, slot)
        except BaseException as error:
            self.worker.broken = error
        with self._state:
            if isinstance(slot, Lane):
                self._lanes.employ(slot)
            self._hand_in(batch)

    def flush(self, batch: Batch) -> None:
        """During a step: commit those of its batch that have finished."""
        with self._state:
            self._cut_short(batch)
        with self._committing:
            with self._state:
                returns, self._returns = self._returns, Returns(ended=self._returns.ended)
            try:
                if returns.done or returns.unstarted:
                    Exchange(self, returns).make(None)
            except Exception as error:
                self.worker.broken = error
                raise

    def attend(self) -> None:
        """Make one commit. Only the thread that was summoned does."""
        with self._committing:
            with self._state:
                returns, self._returns, self._due = self._returns, Returns(), False
                for batch in returns.ended:
                    self._owners.append(self.batches.pop(batch.owner).owner)
                self.granted += len(returns.ended)
                offer, exchange = self._offer(returns), Exchange(self, returns, wary=self._retry_at < math.inf)
            self.paces.learn_from(returns.done)
            try:
                if offer or returns.done or returns.unstarted:
                    exchange.make(offer)
            except BaseException as error:
                self.worker.broken, exchange.batches, exchange.again = error, [], False
            self._put_off(exchange.put_off)
        if exchange.denied or not (exchange.batches or exchange.again or returns.ended):
            self.backs_off_until = self._elapsed() + BACKOFF
        self._start(exchange.batches, again=exchange.again and not exchange.denied)

    # Inside

    @cached_property
    def _loop(self) -> Loop:
        return self._engine.machine.loop(self._engine, self.process, self.concurrency)

    @property
    def is_packed(self) -> bool:
        """Whether a batch of quick steps is under way, which ends in a commit soon."""
        batch = self._quick
        return batch is not None and batch.quick and self.batches.get(batch.owner) is batch

    @property
    def is_streaming(self) -> bool:
        """Whether that batch is a large one, so that commit follows commit."""
        batch = self._quick
        return batch is not None and self.is_packed and len(batch.queue) + len(batch.done) > MAX_STEPS // 8

    def _summon(self) -> None:
        self._due = True
        if not self._attended:
            self._attended = True
            self._lanes.summon()

    def _hand_in(self, batch: Batch) -> None:
        batch.running = None
        self._returns.take_from(batch)
        self._returns.ended.append(batch)
        self._summon()

    def _put_off(self, returns: Returns) -> None:
        with self._state:
            self._returns.done += returns.done
            self._returns.unstarted += returns.unstarted
            self._retry_at = self._elapsed() + BACKOFF if returns.claims else math.inf
        if returns.claims:
            self.worker.watchdog.watch()

    def _cut_short(self, batch: Batch) -> None:
        assert batch.running
        distrust([batch.running])
        self._returns.take_from(batch)
        batch.quick = False

    def _offer(self, returns: Returns) -> Offer | None:
        if self._retired or not self.worker.lets_work(self._began):
            return None
        slots, now = self.granted, self._elapsed()
        if not self.worker.is_capped and now >= self.backs_off_until:
            slots = max(1, len(self.batches) + 2 * slots)  # by doubling, so that other workers get their share
        slots = min(slots, self.worker.share_of(self) - len(self.batches))
        in_time = all(batch.quick and now < batch.deadline + BUDGET for batch in returns.ended)
        return Offer(slots, not self.is_packed, in_time) if slots > 0 else None

    def _start(self, batches: list[Batch], again: bool) -> None:
        if len(batches) > 1:
            keep_apart(batches)
        try:
            self._hand_out(batches)
        except (RuntimeError, OSError) as error:  # the machine has no thread or descriptor to spare
            self.worker.broken = error
        with self._state:
            while self._lanes.waiting:
                self._hand_in(self._lanes.waiting.popleft())
            self.worker.quarantine.review(self)
            has_room = not (self.worker.is_capped and self.batches) and len(self.batches) < self.worker.share_of(self)
            again = again and has_room and not self.is_packed
            self.granted, self._attended = int(again), False
            if self._due or again:
                self._summon()
            is_over = self._retired and not (self.batches or self._attended)
        be_patient(self.is_streaming)
        if is_over:
            self._disband(wait=False)
        if not batches or self.worker.is_capped:
            self.worker.ring()

    def _hand_out(self, batches: list[Batch]) -> None:
        loop = self._loop if any(batch.awaits for batch in batches) else None
        jobs, stale = list[Job](), self._elapsed() + STALE
        with self._state:
            for batch in batches:
                batch.queue.reverse()
                if batch.awaits:
                    batch.deadline = stale if self.batches else math.inf
                    jobs.append(partial(self.work, batch))
                else:
                    self._lanes.waiting.append(batch)
                self.batches[batch.owner], self._quick = batch, batch if batch.quick else self._quick
            while self._owners and self._owners[-1] in self.batches:
                self._owners.pop()
            self._lanes.employ_idle()
        if loop:
            loop.start(jobs)
        self._lanes.grow()

    def _run_steps(self, batch: Batch, slot: Slot) -> None:
        clock, engine, run = self._elapsed, self._engine, self._run
        with self._state:
            held = batch.running = batch.queue.pop() if batch.queue else None
            batch.deadline = clock() + BUDGET
        while held:
            attempt = Attempt(engine, held.token, slot)
            started = clock()
            outcome = run(attempt)
            ended = clock()
            outcome.seconds, attempt.task = ended - started, None  # a cycle would keep its input until a collection
            if outcome.writes:
                slot.wrote(outcome.writes)
            with self._state:
                batch.done.append((held, outcome))
                if _is_urgent(attempt, outcome):
                    for one in self._lanes.batches():
                        one.deadline = 0.0  # so that it starts no other step before the next commit
                held = batch.running = batch.queue.pop() if batch.queue and ended < batch.deadline else None

    def _disband(self, wait: bool) -> None:
        self._lanes.retire(wait)
        if "_loop" in vars(self):
            self._loop.close(wait)


def _is_urgent(attempt: Attempt, outcome: Outcome) -> bool:
    """Whether this outcome may forbid a step that is already claimed."""
    if outcome.move.urgent:
        return True
    token, txn = attempt.token, attempt.token.record.txn
    return bool(outcome.failure and (attempt.node.gates or token.parent_id or txn.live > 1 or txn.root is not txn))
