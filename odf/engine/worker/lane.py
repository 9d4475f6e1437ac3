"""A thread that fills one of a process's concurrency slots.

It alternates between one commit (save what finished, claim what is next) and a few milliseconds of steps. Quick steps
so share a sync to disk, and no step starts on a claim that is older than that.
"""

from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING

from odf.engine.attempt.attempt import Attempt, Outcome, Slot
from odf.engine.commit.changes import Changes
from odf.engine.commit.mishaps import give_back, reject, settle_late
from odf.engine.commit.rows import RUNNING, Token
from odf.engine.commit.settling import settle
from odf.engine.seams import StaleWrite
from odf.engine.worker.admission import BUDGET, Admission
from odf.store import Contention, Outage

if TYPE_CHECKING:
    from odf.engine.worker.worker import Worker

MAX_BATCH = 128
MAX_BATCH_BYTES = 4_000_000

Held = tuple[Token, int]
"""A token, and the version that fences this claim on it."""


class Lane(Slot):
    def __init__(self, worker: "Worker", process: str, owner: int) -> None:
        super().__init__()
        self.worker, self.engine, self.process, self.owner = worker, worker.engine, process, owner
        self.awake = False
        self.seeking = False
        """Awake, and has yet to claim anything."""
        self.abandoned: Held | None = None
        """Its running step, if nobody waits for that any more."""
        self.running: Held | None = None
        self.deadline = 0.0
        self.admission = Admission(worker, process, owner)
        self._queue: deque[Held] = deque()
        self._done: list[tuple[Held, Outcome]] = []
        self._settling: set[int] = set()
        self._touched: set[object] = set()
        self._machine = machine = self.engine.machine
        self._lock, self._bell = machine.lock(), machine.bell()
        self._retired = False
        self._join = machine.start(self._live, f"odf-{process}")

    def wake(self) -> None:
        self.awake = self.seeking = True
        self._bell.set()

    def retire(self) -> None:
        self._retired = True
        self._bell.set()
        if not self.awake:
            self._join()

    def see(self, keys: Iterable[object] | None) -> None:
        if self._touched and (keys is None or not self._touched.isdisjoint(keys)):
            self.flush()

    def flush(self) -> None:
        """During a slow step: save what has finished, and give back what has not started."""
        with self._lock:
            if self.running and (self._done or self._queue):
                self._exchange(0, keep=False)

    @property
    def keeps_others_waiting(self) -> bool:
        return bool(self._done or self._queue)

    def _live(self) -> None:
        while not self._retired and self._bell.wait() and self.awake:
            self._bell.clear()
            try:
                self._work()
            except BaseException as error:
                self.worker.broken = error
            self.worker.quarantine.leave(self.admission)
            self.worker.rest(self)
        self.close(self.engine)

    def _work(self) -> None:
        run, size, quick, began = self.engine.runner(), 1, True, self._machine.elapsed()
        while True:
            with self._lock:
                more = self._exchange(size if self.worker.lets_work(began) else 0, keep=quick)
            if not more:
                return
            if self.seeking:
                self.worker.found_work(self)
            self.deadline = end = self._machine.elapsed() + BUDGET
            if len(self._queue) > 1:
                self.worker.watchdog.watch()
            weight = self._run_batch(run)
            quick = self._machine.elapsed() < end
            could_do_more = quick and not self._queue and weight < MAX_BATCH_BYTES
            size = min(size * 2, MAX_BATCH) if could_do_more else len(self._done) or 1

    def _run_batch(self, run: Callable[[Attempt], Outcome]) -> int:
        clock, engine, weight = self._machine.elapsed, self.engine, 0
        with self._lock:
            claim = self.running = self._queue.popleft() if self._queue else None
        while claim:
            attempt = Attempt(engine, claim[0], self)
            started = clock()
            outcome = run(attempt)
            ended = clock()
            outcome.seconds = ended - started
            weight += len(attempt.variables)
            with self._lock:
                self._done.append((claim, outcome))
                for write in outcome.writes:
                    self._touched |= write.touches
                if _is_urgent(attempt, outcome):
                    self.worker.cut_batches(self.process)
                go_on = self._queue and ended < self.deadline
                claim = self.running = self._queue.popleft() if go_on else None
        return weight

    def _exchange(self, room: int, keep: bool) -> bool:
        """Commit, and claim up to `room` tokens. False if there was nothing to claim."""
        done, self._done, unstarted = self._done, [], list(self._queue)
        self._queue.clear()
        self._touched.clear()
        if not self.running:
            self.worker.quarantine.leave(self.admission)
        try:
            return self._commit(done, unstarted, room, keep)
        except (Contention, Outage):
            raise
        except Exception:
            if not done:
                raise
        self._settling = {token.id for token, _ in [claim for claim, _ in done] + unstarted}
        for claim, outcome in done:
            self._commit_alone(claim, outcome)
        self._settling = set()
        self._commit([], unstarted, 0, keep)
        return room > 0

    def _commit_alone(self, claim: Held, outcome: Outcome) -> None:
        try:
            self._commit([(claim, outcome)], [], 0, keep=False)
        except (Contention, Outage):
            raise
        except Exception as error:
            self.worker.commit(partial(self._reject, claim, outcome, error))
            if isinstance(error, StaleWrite):
                self._machine.sleep(self._machine.random.uniform(0, 0.005))  # so that rivals for one row take turns

    def _reject(self, claim: Held, outcome: Outcome, error: Exception, changes: Changes) -> None:
        for token in self._own(changes, [claim]):
            reject(changes, token, outcome, error)
        self._free_slot(changes)

    def _commit(self, done: list[tuple[Held, Outcome]], unstarted: list[Held], room: int, keep: bool) -> bool:
        claims = [claim for claim, _ in done] + unstarted + ([self.running] if self.running else [])
        tries = 0

        def work(changes: Changes) -> tuple[list[Token], bool]:
            nonlocal tries
            if tries:
                _distrust(claims)
                self._release_strays(changes, claims)
            tries += 1
            own = {token.id for token in self._own(changes, claims)}
            for (held, version), outcome in done:
                if held.id in own and (token := changes.loaded(held.id)) and token.owner:
                    settle(changes, token, outcome)
                else:
                    settle_late(changes, held, version, outcome)
            for held, _ in unstarted:
                if held.id in own and (token := changes.loaded(held.id)) and token.owner:
                    give_back(changes, token)
            changes.settle()
            if any(outcome.move.passes for _, outcome in done):
                self.worker.last_progress = changes.now
            if len(own) < len(claims) or changes.abandons:
                self._free_slot(changes)
            return self.admission.fill(changes, room, keep, has_slot=bool(own)) if room else ([], False)

        try:
            batch, more = self.worker.commit(work)
        except Exception:
            _distrust(claims)
            raise
        self._queue.extend([(token, token.version) for token in batch if token.state == RUNNING])
        self.admission.holding = bool(self._queue or self.running)
        return more

    def _free_slot(self, changes: Changes) -> None:
        """Its abandoned steps have returned, or never started."""
        running = self.running[0].id if self.running else 0
        changes.query("DELETE FROM {abandoned} WHERE owner = ? AND token_id <> ?", self.owner, running)

    def _own(self, changes: Changes, claims: list[Held]) -> list[Token]:
        """The claims that still stand. A result for any other is late."""
        changes.adopt([token for token, _ in claims])
        loaded = ((changes.loaded(token.id), version) for token, version in claims)
        return [token for token, version in loaded if token and token.version == version and token.owner == self.owner]

    def _release_strays(self, changes: Changes, claims: list[Held]) -> None:
        """A commit that seemed to fail may have gone through, with claims that this lane never heard of."""
        known = {token.id: version for token, version in claims}
        owned = changes.link.all("SELECT id, version FROM {token} WHERE owner = ?", self.owner)
        strays = [number for number, version in owned if known.get(number) != version and number not in self._settling]
        for token in changes.tokens("t.id {in} AND t.owner = ?", strays, self.owner) if strays else ():
            give_back(changes, token)
        self._free_slot(changes)


def _is_urgent(attempt: Attempt, outcome: Outcome) -> bool:
    """Whether this outcome may forbid a step that is already claimed."""
    if outcome.move.urgent:
        return True
    token, txn = attempt.token, attempt.token.record.txn
    return bool(outcome.failure and (attempt.node.gates or token.parent_id or txn.live > 1 or txn.root is not txn))


def _distrust(claims: list[Held]) -> None:
    """A commit that was rolled back has left its changes on these objects, so the next must read them again."""
    for token, _ in claims:
        token.record.txn.root.version = -2
