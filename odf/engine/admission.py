"""Chooses, inside a commit, which ready tokens a lane runs next."""

from typing import TYPE_CHECKING

from odf.engine.changes import Changes
from odf.engine.errors import state_cell
from odf.engine.rows import READY, RUNNING, Token
from odf.engine.seams import Gate

if TYPE_CHECKING:
    from odf.engine.worker import Worker

BUDGET = 0.004
"""Seconds for which a lane acts on what it saw in its last commit."""
_READY = f"t.state = {READY} AND t.process = ? AND t.queue = ?"
_ORDER = "ORDER BY t.priority DESC, t.record_id, t.id"


class Admission:
    def __init__(self, worker: "Worker", process: str, owner: int) -> None:
        self._worker, self._process, self._owner = worker, process, owner
        self.holding = False
        """Whether the lane has tokens, or is about to."""
        self._drained = 0.0

    def fill(self, changes: Changes, room: int, keep: bool, has_slot: bool) -> tuple[list[Token], bool]:
        """Up to `room` tokens, now running, and whether it is worth asking again.

        With `keep`, those that this commit made ready come first, which saves writing them as ready and reading them.
        """
        if changes.peek(state_cell(self._process)) or not (has_slot or self._take_slot(changes)):
            return [], False
        batch: list[Token] = []
        queues = self._worker.queues
        at_hand = [token for token in changes.readied if token.process == self._process and token.queue in queues]
        if keep and not self._admit(changes, at_hand, batch, room):
            return batch, bool(batch)
        if batch and changes.engine.machine.elapsed() < self._drained + BUDGET:
            return batch, True
        wanted = room - len(batch)
        tail = f"{_ORDER} LIMIT {1 << (wanted - 1).bit_length()} {{skip_locked}}"  # few sizes, so few statements
        stored = [token for queue in queues for token in changes.tokens(_READY, self._process, queue, tail=tail)]
        self._drained = changes.engine.machine.elapsed() if len(stored) < wanted else 0.0
        went_through = self._admit(changes, stored, batch, room)
        return batch, bool(batch) or (went_through and bool(stored))

    def _take_slot(self, changes: Changes) -> bool:
        changes.link.lock_name(f"slots:{self._process}")
        sql = "SELECT count(DISTINCT owner) FROM {token} WHERE owner > 0 AND process = ? AND owner <> ?"
        return bool(changes.link.value(sql, self._process, self._owner) < self._worker.concurrency(self._process))

    def _admit(self, changes: Changes, tokens: list[Token], batch: list[Token], room: int) -> bool:
        """Move ready tokens into the batch, oldest first. False once it must take no more."""
        quarantine = self._worker.quarantine
        self.holding = True
        for token in sorted(tokens, key=lambda token: (-token.priority, token.record_id, token.id)):
            if token.state != READY or (token.record.txn.root.hold and changes.holds(token)):
                continue
            node, lost = changes.node(token), token.data.get("lost", 0)
            # A step that can't be repeated is claimed alone, so that its claim is the record of its start.
            alone = lost or not node.repeatable
            if (alone and batch) or ((lost or quarantine.active) and not quarantine.admits(self, lost)):
                return False
            if node.gates and not _passes(changes, token, node.gates):
                continue
            token.state, token.owner = RUNNING, self._owner
            token.version += 1
            changes.changed_tokens[token.id] = token
            batch.append(token)
            if alone or len(batch) == room:
                return False
        return True


def _passes(changes: Changes, token: Token, gates: list[Gate]) -> bool:
    """A token that only carries a failure to the chain calls nothing, so no gate stops it."""
    return all("failure" in token.data or gate.admit(changes, token) for gate in gates)
