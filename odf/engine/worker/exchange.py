"""The commit that saves what a process's slots have finished, and claims what they run next."""

from functools import partial
from typing import TYPE_CHECKING

from odf.core import Failure
from odf.engine.attempt.attempt import Outcome
from odf.engine.commit.changes import Changes
from odf.engine.commit.mishaps import give_back, reject, settle_late
from odf.engine.commit.rows import READY, Token
from odf.engine.commit.settling import settle
from odf.engine.seams import StaleWrite
from odf.engine.worker.batch import Batch, Held, Returns
from odf.engine.worker.seats import Seats
from odf.store import Contention, Outage

if TYPE_CHECKING:
    from odf.engine.worker.crew import Crew, Offer


class Exchange:
    def __init__(self, crew: "Crew", returns: Returns, wary: bool = False) -> None:
        self._crew, self._worker, self._returns = crew, crew.worker, returns
        self.batches: list[Batch] = []
        self.again = self.denied = False
        """Whether it is worth asking again at once, and whether other workers have the slots."""
        self.put_off, self._wary = Returns(), wary
        """Claims whose family another writer holds. It looks for those if it is `wary`, or has had to wait."""
        self._claimed_for: set[int] = set()
        """The owners in tries that seemed to fail."""

    def make(self, offer: "Offer | None") -> None:
        """With no offer, nothing is claimed."""
        try:
            self._commit(self._returns, offer)
        except (Contention, Outage):
            raise
        except Exception as error:
            self.put_off = Returns()
            if self._returns.done:
                self._single_out(self._returns.done, error)
            self._commit(Returns([], self._returns.unstarted), None)
            if not self._returns.done and not self._blame_claims():
                raise
            self.batches, self.again = [], True
            if isinstance(error, StaleWrite):
                machine = self._worker.engine.machine
                machine.sleep(machine.random.uniform(0, 0.002))  # so that workers who want one row take turns

    def _single_out(self, done: list[tuple[Held, Outcome]], error: Exception | None = None) -> None:
        """Commit them in halves, down to those that can't be committed."""
        if len(done) > 1 and error:
            self._single_out(done[: len(done) // 2])
            self._single_out(done[len(done) // 2 :])
            return
        try:
            self._commit(Returns(done), None)
        except (Contention, Outage):
            raise
        except Exception as error:
            if len(done) > 1:
                self._single_out(done, error)
                return
            self._worker.commit(partial(_reject, *done[0], error))

    def _blame_claims(self) -> bool:
        """Send each token that can't be claimed to the chain, and say whether there was one."""
        admission, engine, found = self._crew.admission, self._worker.engine, False
        for number in list(admission.gated):
            try:
                engine.rehearse(partial(admission.try_alone, number))
            except (Contention, Outage):
                raise
            except Exception as error:
                self._worker.commit(partial(_blame, number, Failure.of(error, engine.mask)))
                found = True
        return found

    def _commit(self, returns: Returns, offer: "Offer | None") -> None:
        claims, tries = returns.claims, 0

        def work(changes: Changes) -> None:
            nonlocal tries
            if tries:
                distrust(claims)
            free = returns
            if offer and claims and (tries or self._wary):
                locked = changes.link.locked_families(sorted({held.token.root_id for held in claims}))
                free, self.put_off = returns.part(locked)
            tries += 1
            owners = self._save(changes, free)
            if offer:
                kept = sum(batch.owner in owners for batch in returns.ended)
                self._claim(changes, offer, kept)

        try:
            self._worker.commit(work)
        except Exception:
            distrust(claims)
            raise
        self._claimed_for.clear()

    def _save(self, changes: Changes, returns: Returns) -> set[int]:
        """Returns the owners whose claims still stood."""
        changes.adopt([held.token for held in returns.claims])
        if self._claimed_for:
            self._release_strays(changes)
        owners = set[int]()
        for held, outcome in returns.done:
            if token := _standing(changes, held):
                owners.add(held.owner)
                settle(changes, token, outcome)
            else:
                settle_late(changes, held.token, held.version, outcome)
                _free_slot(changes, held)
        for held in returns.unstarted:
            if token := _standing(changes, held):
                give_back(changes, token)
            else:
                _free_slot(changes, held)
        changes.settle()
        if any(outcome.move.passes for _, outcome in returns.done):
            self._worker.last_progress = changes.now
        return owners

    def _claim(self, changes: Changes, offer: "Offer", kept: int) -> None:
        seats = Seats(self._crew, changes, kept, offer.slots - kept if offer.slots > kept else 0, offer.packs)
        try:
            self.again = self._crew.admission.fill(changes, seats, offer.keeps)
        finally:
            self._claimed_for.update(batch.owner for batch in seats.batches)
        changes.settle()
        for batch in seats.batches if changes.abandons else ():
            for held in [held for held in batch.queue if not _standing(changes, held)]:
                batch.queue.remove(held)
                _free_slot(changes, held)
        self.batches, self.denied = seats.batches, seats.denied

    def _release_strays(self, changes: Changes) -> None:
        """A commit that seemed to fail may have gone through, with claims that nobody runs."""
        known, owners = {(held.token.id, held.version) for held in self._returns.claims}, sorted(self._claimed_for)
        owned = changes.link.all("SELECT id, version FROM {token} WHERE owner {in}", owners)
        if strays := [number for number, version in owned if (number, version) not in known]:
            for token in changes.tokens("t.id {in} AND t.owner {in}", strays, owners):
                give_back(changes, token)
        changes.query("DELETE FROM {abandoned} WHERE owner {in}", owners)


def _standing(changes: Changes, held: Held) -> Token | None:
    """The token, if the claim on it still stands. A result for any other is late."""
    token = changes.loaded(held.token.id)
    return token if token and token.version == held.version and token.owner == held.owner else None


def _free_slot(changes: Changes, held: Held) -> None:
    changes.query("DELETE FROM {abandoned} WHERE owner = ? AND token_id = ?", held.owner, held.token.id)


def _reject(held: Held, outcome: Outcome, error: Exception, changes: Changes) -> None:
    changes.adopt([held.token])
    if token := _standing(changes, held):
        reject(changes, token, outcome, error)
    _free_slot(changes, held)


def _blame(number: int, failure: Failure, changes: Changes) -> None:
    if (token := changes.token(number)) and token.state == READY:
        changes.fail(token, failure, "module")


def distrust(claims: list[Held]) -> None:
    """Have commits read these tokens' families again, and leave the objects in memory alone."""
    for held in claims:
        held.token.record.txn.root.version = -2


def keep_apart(batches: list[Batch]) -> None:
    """A commit changes the objects that it takes up, so it can't take up those that another batch still reads."""
    first: dict[int, Batch] = {}
    for batch in batches:
        for held in batch.queue:
            if first.setdefault(held.token.root_id, batch) is not batch:
                distrust([held])
