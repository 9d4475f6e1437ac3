"""The worker: looks for ready work, offers it to each process's crew, fires timers and takes over from the dead."""

import itertools
import math
import os
import socket
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from odf.core import Failure, UsageError
from odf.engine.commit import timers
from odf.engine.commit.changes import Changes
from odf.engine.commit.rows import READY
from odf.engine.definition.catalog import unknown
from odf.engine.engine import Engine
from odf.engine.family.errors import read_halts
from odf.engine.worker import upkeep
from odf.engine.worker.batch import BUDGET
from odf.engine.worker.crew import Crew
from odf.engine.worker.leaving import Leaving
from odf.engine.worker.quarantine import Quarantine
from odf.engine.worker.watchdog import Watchdog
from odf.store import Contention, Link, Outage
from odf.store.database import Row

T = TypeVar("T")
POLL = 0.1
ROLL_CALL = 0.5
DOZE_AFTER, DOZE = 10.0, 3
"""A worker that has been alone and idle for so many seconds looks around this many times less often."""
REVIEW = 60.0
MAX_SLOTS = 30_000
"""Of one process in one worker."""
_HOLDERS = f"""
    SELECT owner >> {upkeep.SLOT_BITS} FROM {{token}} WHERE owner > 0 AND owner < ?
    UNION SELECT owner >> {upkeep.SLOT_BITS} FROM {{token}} WHERE owner >= ?"""
_OWN = "SELECT owner FROM {token} WHERE owner >= ? AND owner < ?"
_ANY_READY = f"SELECT 1 FROM {{token}} t WHERE state = {READY} AND process = ? AND queue = ?"


@dataclass(frozen=True)
class Shift:
    """How long to work, and on what.

    With `wait` set, work until nothing is ready or due within that many seconds: of the start, or of the present if
    `rolling`. Steps that put themselves off are then stayed for until that long after any step last finished.
    `limit` ends the shift after that many real seconds. `slots` caps the steps that run at once.
    Of each process's `concurrency`, it takes one part in `shares`, for as many workers that are started together.
    With `poll`, input monitors look at once, whatever their interval.
    """

    wait: float | None = None
    rolling: bool = False
    limit: float = math.inf
    queues: Sequence[str] = ("default",)
    slots: int | None = None
    stop: threading.Event | None = None
    poll: bool = True
    shares: int = 1


class Worker:
    """Runs steps: it looks for ready work, fires timers, and takes back the tokens of dead workers."""

    def __init__(self, engine: Engine) -> None:
        self.engine, self._elapsed = engine, engine.machine.elapsed
        self.id = 0
        self.crews: dict[str, Crew] = {}
        self.queues: Sequence[str] = ()
        self.broken: BaseException | None = None
        self.quarantine, self.watchdog = Quarantine(engine.machine), Watchdog(self)
        self.leaving = Leaving()
        self._presence = engine.database.presence()
        self._bell = engine.machine.bell()
        self._working = threading.Lock()
        self._stop = threading.Event()
        self._stopping = self._interrupted = self._crowded = False
        self._shift, self._owners = Shift(), itertools.count()
        self._turn, self._colleagues = 0, set[int]()
        self.last_progress = 0.0
        self._next_review = self._latest = -math.inf

    def work(self, shift: Shift) -> None:
        with self._working:
            self._stopping, self._interrupted, self._stop = False, False, shift.stop or threading.Event()
            self._shift, first = shift, not self.id
            self._report(tuple(shift.queues))
            if (shift.poll or first) and self._has_standing():
                self.commit(upkeep.post_standing)
            try:
                self._dispatch(shift)
            except BaseException:
                self._interrupted = True
                raise
            finally:
                self._stopping = True
                while self._busy():
                    self._pause(POLL)
            if self.broken:
                broken, self.broken = self.broken, None
                self.close()
                raise broken

    def close(self) -> None:
        if not self.id:
            return
        self._interrupted = True
        while self.crews:
            self.crews.popitem()[1].retire()
        self.watchdog.close()
        self.engine.on_news.remove(self._bell.set)
        self._stop_listening()
        try:
            self.commit(partial(upkeep.bury, worker=self.id))
        finally:
            self.id, self.queues, self.watchdog = 0, (), Watchdog(self)
            self.quarantine, self._owners = Quarantine(self.engine.machine), itertools.count()
            self._presence.leave()

    # For crews

    def commit(self, work: Callable[[Changes], T]) -> T:
        return self.engine.commit(work, keep_trying=self._keep_trying)

    def concurrency(self, process: str) -> int:
        graph = self.engine.catalog.graphs.get(process)
        return (graph and graph.concurrency) or self.engine.concurrency

    def share_of(self, crew: Crew) -> int:
        """The most slots that it takes."""
        return min(-(-crew.concurrency // self._shift.shares), MAX_SLOTS)

    @property
    def is_capped(self) -> bool:
        """Whether its processes compete for the shift's `slots`."""
        return bool(self._shift.slots)

    def lets_work(self, since: float) -> bool:
        """A crew goes on unless the shift is over, or it has had its turn on a slot that others want."""
        is_over = self._stopping or self._stop.is_set() or self.broken
        return not (is_over or (self._crowded and self._elapsed() > since + 0.25))

    def new_owner(self) -> int:
        first, end = upkeep.owners_of(self.id)
        if (owner := first + next(self._owners)) >= end:
            raise UsageError(f"one worker has at most {end - first:,} slots over all its processes; lower concurrency")
        return owner

    def ring(self) -> None:
        self._bell.set()

    # The loop

    def _keep_trying(self, error: Exception, waited: float) -> bool:
        return not (self._interrupted or self._stop.is_set()) or waited < 10

    def _report(self, queues: tuple[str, ...]) -> None:
        if not self.id:
            self.id = self.commit(Changes.number)
            self.engine.persist(partial(self._presence.join, self.id), self._keep_trying)
            self.watchdog.start()
            self.engine.on_news.append(self._bell.set)
            self._stop_listening = self.engine.database.listen(self._bell.set)
        if queues != self.queues:
            self.queues = queues
            self.commit(self._sign)
            used = {node.queue for graph in self.engine.catalog.graphs.values() for node in graph.nodes.values()}
            for queue in sorted(set(queues) - used - {"default"}):
                self.engine.log.warning("This worker may stay idle: {}", unknown("queue", queue, sorted(used)))

    def _sign(self, changes: Changes) -> None:
        definitions = ",".join(graph.hash for graph in self.engine.catalog.graphs.values())
        row = (self.id, socket.gethostname(), os.getpid(), ",".join(self.queues), changes.now, definitions)
        update = "ON CONFLICT (id) DO UPDATE SET queues = excluded.queues"
        changes.link.insert("worker", ("id", "host", "pid", "queues", "started", "definitions"), [row], update)

    def _has_standing(self) -> bool:
        if any(graph.standing for graph in self.engine.catalog.graphs.values()):
            return True
        return bool(self._read("SELECT 1 FROM {cell} WHERE name = ?", upkeep.STANDING_CELL))

    def _dispatch(self, shift: Shift) -> None:
        clock = self.engine.clock
        horizon, end, next_roll_call = clock.time() + (shift.wait or 0), self._elapsed() + shift.limit, 0.0
        self.last_progress, awake, pace = clock.time(), self._elapsed(), 1
        while not (self._stop.is_set() or self.broken or self._elapsed() > end):
            self._bell.clear()
            was_busy = self._busy()
            if self._elapsed() >= next_roll_call:
                self._call_roll()
                for chore in self.engine.chores:
                    chore()
                next_roll_call = self._elapsed() + ROLL_CALL * pace
            self._review(clock.time())
            for crew in self.crews.values():
                crew.find_blocker()
            patience = self.last_progress + (shift.wait or 0) if shift.rolling else timers.FOR_EVER
            ready, due = self._look(partial(self._survey, patience=patience))
            self._assign(ready)
            awake = self._elapsed() if ready or was_busy or len(self._colleagues) > 1 else awake
            pace = DOZE if self._elapsed() > awake + DOZE_AFTER else 1
            if due <= clock.time():
                self._fire_timers(patience)
                continue
            if shift.wait is not None and not ready and not was_busy:
                worth = self._look(partial(timers.worth_waiting, horizon=horizon, patience=patience))
                if worth > (clock.time() + shift.wait if shift.rolling else horizon):
                    return
                clock.skip_to(worth)
            if any(crew.is_streaming for crew in self.crews.values()):
                self.engine.machine.sleep(2 * BUDGET)  # else each of its commits would wake this thread
            self._bell.wait(max(0, min(0.02 if ready and not self._busy() else POLL * pace, due - clock.time())))

    def _review(self, now: float) -> None:
        """At the start, each minute, and whenever the clock has gone back."""
        if self._elapsed() >= self._next_review or now < self._latest - 1:
            self._next_review = self._elapsed() + REVIEW
            for review in self.engine.reviews:
                if failure := self._try(review):
                    self.engine.log.warning("A review of the stored limits failed: {}", failure.message)
        self._latest = now

    def _fire_timers(self, patience: float) -> None:
        """All in one commit or, if that fails, each in its own."""

        def fire_all(changes: Changes) -> None:
            timers.fire_all(changes, patience)
            self.leaving.note_timers(changes, self.id)

        if self._try(fire_all):
            for timer in self.commit(lambda changes: timers.due(changes.link, changes.now)):
                if failure := self._try(partial(timers.fire, timer=timer)):
                    self.commit(partial(timers.blame, timer=timer, failure=failure))

    def _try(self, work: Callable[[Changes], None]) -> Failure | None:
        try:
            self.commit(work)
        except (Contention, Outage):
            raise
        except Exception as error:
            return Failure.of(error, self.engine.mask)
        return None

    def _pause(self, seconds: float) -> None:
        self._bell.wait(seconds)
        self._bell.clear()

    def _busy(self) -> bool:
        return any(crew.is_busy for crew in self.crews.values())

    def _survey(self, link: Link, patience: float) -> tuple[list[str], float]:
        """The processes that have ready work, and the time of the next timer."""
        due, ready = timers.next_due(link, patience), self._ready(link)
        halted = read_halts(link, ready)
        return [name for name in ready if name not in halted], due

    def _ready(self, link: Link) -> list[str]:
        """One statement asks of many processes and queues."""
        pairs, ready = itertools.product(self.engine.catalog.names, self.queues), list[str]()
        while some := list(itertools.islice(pairs, 200)):
            tests = [self.leaving.but(_ANY_READY, *pair) for pair in some]
            sql = "SELECT " + ", ".join(f"({test} LIMIT 1)" for test, _ in tests)
            [found] = link.all(sql, *(value for _, values in tests for value in values))
            ready += [name for name, _ in itertools.compress(some, found)]
        return list(dict.fromkeys(ready))

    def _assign(self, ready: list[str]) -> None:
        for name in ready:
            if name not in self.crews:
                self.crews[name] = Crew(self, name)
        taken, slots = {crew: crew.taken for crew in self.crews.values()}, self._shift.slots
        free = max(slots - sum(taken.values()), 0) if slots else len(ready)
        wanting = [self.crews[name] for name in ready if self.crews[name].wants_work]
        if wanting and free > 0:
            self._turn += 1
            first = self._turn % len(wanting)
            wanting = sorted(wanting[first:] + wanting[:first], key=taken.__getitem__)
        self._crowded = any(not taken[crew] for crew in wanting[free:])
        for crew in wanting[:free]:
            crew.offer_work(max(free // len(wanting), 1) if slots else 1)

    def _call_roll(self) -> None:
        running = [(batch, batch.running) for crew in self.crews.values() for batch in crew.running()]
        holding = {row[0] for row in self._read(_HOLDERS, *upkeep.owners_of(self.id))}
        signed = {row[0] for row in self._read("SELECT id FROM {worker}")}
        if running and (self.id not in signed or self._read("SELECT 1 FROM {abandoned} LIMIT 1")):
            owners = {row[0] for row in self._read(_OWN, *upkeep.owners_of(self.id))}
            for batch, claim in running:
                if batch.owner not in owners:
                    batch.abandoned = claim
        if self.id not in signed:
            self.commit(self._sign)  # it was taken for dead, and is not
        others = sorted((signed | holding) - {self.id})
        for worker in self.engine.persist(partial(self._presence.dead, others), self._keep_trying) if others else ():
            self.commit(partial(upkeep.bury, worker=worker))
        if self.leaving.places and signed != self._colleagues:
            self.commit(partial(self.leaving.review, worker=self.id))
        self._colleagues = signed

    def _read(self, sql: str, *parameters: object) -> list[Row]:
        return self._look(lambda link: link.all(sql, *parameters))

    def _look(self, query: Callable[[Link], T]) -> T:
        def read() -> T:
            with self.engine.database.read() as link:
                return query(link)

        return self.engine.persist(read, self._keep_trying)
