"""Chooses, inside a commit, which ready tokens a lane runs next."""

from typing import TYPE_CHECKING

from odf.core import Failure
from odf.engine.commit.changes import Changes
from odf.engine.commit.rows import READY, RUNNING, Routed, Token
from odf.engine.commit.seeds import LOOPED
from odf.engine.commit.settling import Mishaps, gates_of
from odf.engine.definition.graph import Node
from odf.engine.family import doubts, effects, errors, holds, stopping
from odf.engine.family.effects import UNDO, Claim, Doubt, Revisits

if TYPE_CHECKING:
    from odf.engine.worker.worker import Worker

BUDGET = 0.004
"""Seconds for which a lane acts on what it saw in its last commit."""
_READY = f"t.state = {READY} AND t.process = ? AND t.queue = ?"
_SLOTS_TAKEN = """
    SELECT count(*) FROM (
        SELECT owner FROM {token} WHERE owner > 0 AND process = ? UNION SELECT owner FROM {abandoned} WHERE process = ?
    ) owners WHERE owner <> ?"""
_ORDER = "ORDER BY t.priority DESC, t.record_id, t.id"


class Admission:
    def __init__(self, worker: "Worker", process: str, owner: int) -> None:
        self._worker, self.process, self._owner = worker, process, owner
        self.holding = False
        """Whether the lane has tokens, or is about to."""
        self._drained = 0.0

    def fill(self, changes: Changes, room: int, keep: bool, has_slot: bool) -> tuple[list[Token], bool]:
        """Up to `room` tokens, now running, and whether it is worth asking again.

        With `keep`, those that this commit made ready come first, which saves writing them as ready and reading them.
        """
        if errors.halt_of(changes, self.process) or not (has_slot or self._take_slot(changes)):
            return [], False
        batch: list[Token] = []
        queues = self._worker.queues
        at_hand = [token for token in changes.readied if token.process == self.process and token.queue in queues]
        if keep and not self._admit(changes, at_hand, batch, room):
            return batch, bool(batch)
        if batch and changes.engine.machine.elapsed() < self._drained + BUDGET:
            return batch, True
        wanted = room - len(batch)
        tail = f"{_ORDER} LIMIT {1 << (wanted - 1).bit_length()} {{skip_locked}}"  # few sizes, so few statements
        searches = [self._worker.leaving.but(_READY, self.process, queue) for queue in queues]
        stored = [token for where, parameters in searches for token in changes.tokens(where, *parameters, tail=tail)]
        self._drained = changes.engine.machine.elapsed() if len(stored) < wanted else 0.0
        went_through = self._admit(changes, stored, batch, room)
        return batch, bool(batch) or (went_through and bool(stored))

    def _take_slot(self, changes: Changes) -> bool:
        changes.link.lock_name(f"slots:{self.process}")
        taken = changes.link.value(_SLOTS_TAKEN, self.process, self.process, self._owner)
        return bool(taken < self._worker.concurrency(self.process))

    def _admit(self, changes: Changes, tokens: list[Token], batch: list[Token], room: int) -> bool:
        """Move ready tokens into the batch, oldest first. False once it must take no more."""
        quarantine = self._worker.quarantine
        self.holding = True
        for token in sorted(tokens, key=lambda token: (-token.priority, token.record_id, token.id)):
            txn = token.record.txn
            if token.state != READY or (txn.root.hold and holds.applies(changes, token)):
                continue
            node, data = changes.node(token), token.data
            if node.kind == "missing" and self._worker.leaving.leaves(changes, token, self._worker.id):
                continue
            if (has_data := bool(data)) and stopping.has_nothing_to_run(token):
                stopping.review_soon(changes, token)
                continue
            is_plain = not (has_data or node.undoes or node.looped or node.stands_in_for) and node.repeatable
            claim, acts, lost = None, True, 0
            if not is_plain or token.seed[0] == LOOPED or Revisits in txn.data:
                acts, lost = _prepare(changes, token, node), data[Mishaps].lost if Mishaps in data else 0
                changes.save(token)
                node = changes.acting(token)
                claim = _claim(token, node) if acts else None
                if token.queue not in self._worker.queues:
                    continue
            # A step that can't be repeated is claimed alone, so that its claim is the record of its start.
            alone = lost or not node.repeatable
            if (alone and batch) or ((lost or quarantine.active) and not quarantine.admits(self, lost)):
                return False
            if node.gates and (acts or _reconciles(token)) and not _passes(changes, token):
                continue
            if claim and Routed not in data:
                data.put(claim)
            token.state, token.owner = RUNNING, self._owner
            token.version += 1
            changes.changed_tokens[token.id] = token
            batch.append(token)
            if alone or len(batch) == room:
                return False
        return True


def _prepare(changes: Changes, token: Token, node: Node) -> bool:
    """Find out which effect the token's step is, and say whether its task is to run."""
    data = token.data
    if Routed in data:
        return False
    effect = effects.identify(changes, token) if token.node != UNDO and (node.undoes or not node.read_only) else None
    doubt = data.get(Doubt)
    if (sole := doubt.node if doubt else effect and effect.done_by) and sole != token.node:
        token.node, token.queue = sole, changes.graph(token).nodes[sole].queue
        changes.ready(token)
    if doubt and doubt.reconciling:
        return False
    if effect and effect.stands and not doubt:
        doubts.check_stored(changes, token)
        return False
    if doubt and not (doubt.repeatable and changes.acting(token).repeatable):
        doubt.repeatable = doubt.quiet = False
        data.put(Routed(doubt.cause, "logic", counts=False))
        return False
    return True


def _claim(token: Token, node: Node) -> Claim | None:
    undoes = node.undoes or (token.node == UNDO and node.works)
    return Claim(node.repeatable, undoes, node.timeout) if undoes or not node.repeatable else None


def _reconciles(token: Token) -> bool:
    return Doubt in token.data and token.data[Doubt].reconciling and Routed not in token.data


def _passes(changes: Changes, token: Token) -> bool:
    """A gate may also send the token to the chain. It then calls nothing, so no other gate stops it."""
    try:
        return all(Routed in token.data or gate.admit(changes, token) for gate in gates_of(changes, token))
    except Exception as error:
        if changes.engine.database.explain(error):
            raise
        changes.fail(token, Failure.of(error, changes.engine.mask), "module")
        return True
