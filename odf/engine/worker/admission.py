"""Chooses, inside a commit, which ready tokens a process runs next."""

import math
from typing import TYPE_CHECKING

from odf.core import Failure
from odf.engine.commit.changes import Changes
from odf.engine.commit.rows import READY, RUNNING, Routed, Token
from odf.engine.commit.seeds import LOOPED
from odf.engine.commit.settling import Mishaps, gates_of
from odf.engine.definition.graph import Node
from odf.engine.family import doubts, effects, errors, holds, stopping
from odf.engine.family.effects import UNDO, Claim, Doubt, Revisits
from odf.engine.worker.batch import BUDGET
from odf.engine.worker.seats import MAX_NEW, Seats

if TYPE_CHECKING:
    from odf.engine.worker.crew import Crew

_READY = f"t.state = {READY} AND t.process = ? AND t.queue = ?"
_ORDER = "ORDER BY t.priority DESC, t.record_id, t.id"


def _rank(token: Token) -> tuple[int, int, int]:
    return -token.priority, token.record_id, token.id


class Admission:
    def __init__(self, crew: "Crew") -> None:
        self._crew, self._worker, self._process = crew, crew.worker, crew.process
        self._drained = -math.inf
        self._typical: tuple[Node | None, bool] = (None, False)
        """The step that the last search ended on, and whether it was `async`. It says how many to read next time."""
        self._appetite = MAX_NEW
        """The most that a search reads. It falls when one has read more than found a place."""
        self._put_aside = 0
        """How many of the last search needed no place, such as a held family's. There may be many more of those."""
        self.gated: list[int] = []
        """The tokens that the last commit brought to a gate, which may have set off more."""

    def fill(self, changes: Changes, seats: Seats, keeps: bool) -> bool:
        """Claim tokens for the seats, and say whether it is worth asking again.

        Those that this commit made ready go first, which saves writing them as ready and reading them. Unless it
        `keeps` them, that holds only for those that rank before all others.
        """
        self.gated = []
        if errors.halt_of(changes, self._process):
            return False
        queues, elapsed = self._worker.queues, changes.engine.machine.elapsed
        searches = [self._worker.leaving.but(_READY, self._process, queue) for queue in queues]
        at_hand = [token for token in changes.readied if token.process == self._process and token.queue in queues]
        if at_hand and not keeps and (first := _first_rank(changes, searches)):
            at_hand = [token for token in at_hand if _rank(token) <= first]
        elif at_hand and not keeps:
            self._drained = elapsed()
        if not self._admit(changes, at_hand, seats):
            return False
        if (seats.batches and elapsed() < self._drained + BUDGET) or not (wanted := seats.room(*self._typical)):
            return False
        wanted = min(max(wanted, 2 * self._put_aside), self._appetite)
        tail = f"{_ORDER} LIMIT {1 << (wanted - 1).bit_length()} {{skip_locked}}"  # few sizes, so few statements
        stored = [token for where, values in searches for token in changes.some_tokens(where, *values, tail=tail)]
        self._drained = elapsed() if len(stored) < wanted else -math.inf
        before = len(seats.batches)
        went_through = self._admit(changes, stored, seats, learns=True)
        self._put_aside = sum(token.state not in (READY, RUNNING) for token in stored)
        placed = sum(token.state != READY for token in stored)
        self._appetite = max(placed, 1) if 2 * placed < len(stored) else min(4 * self._appetite, MAX_NEW)
        return bool(stored) and (went_through or len(seats.batches) > before)

    def try_alone(self, number: int, changes: Changes) -> None:
        """For a rehearsal, which shows whether it is this token's claim that fails a commit."""
        if (token := changes.token(number)) and Routed not in token.data:
            self._admit(changes, [token], Seats(self._crew, changes, 1, 0, True))
            changes.settle()

    def _admit(self, changes: Changes, tokens: list[Token], seats: Seats, learns: bool = False) -> bool:
        """Seat ready tokens, oldest first. False at the first that has to wait."""
        quarantine = self._worker.quarantine
        for token in sorted(tokens, key=_rank):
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
            claim, acts, lost, crowd, awaits = None, True, 0, math.inf, "run" in node.awaits
            if not is_plain or token.seed[0] == LOOPED or Revisits in txn.data:
                acts = _prepare(changes, token, node)
                if (mishaps := data.get(Mishaps)) and (lost := mishaps.lost):
                    crowd = mishaps.crowd or math.inf
                changes.save(token)
                node = changes.acting(token)
                claim = _claim(token, node) if acts else None
                awaits = _method(token, acts) in node.awaits
                if token.queue not in self._worker.queues:
                    continue
            awaits = awaits and self._crew.concurrency > 1
            self._typical = (node, awaits) if learns else self._typical
            # A step that can't be repeated is claimed alone, so that its claim is the record of its start.
            alone = bool(lost) or not node.repeatable
            at = changes.node(token) if has_data else node
            if not (pace := seats.find(at, awaits, alone)):
                return False
            if (lost or quarantine.active) and not quarantine.admits(self._crew, crowd, seats):
                return False
            if node.gates and (acts or _reconciles(token)):
                self.gated.append(token.id)
                if not _passes(changes, token):
                    continue
            if claim and Routed not in data:
                data.put(claim)
            token.version += 1
            token.state, token.owner = RUNNING, seats.put(token, at, pace, awaits, alone, crowd)
            changes.changed_tokens[token.id] = token
        return True


def _first_rank(changes: Changes, searches: list[tuple[str, tuple[object, ...]]]) -> tuple[int, ...] | None:
    sql = f"SELECT -t.priority, t.record_id, t.id FROM {{{{token}}}} t WHERE {{}} {_ORDER} LIMIT 1"
    return min(
        (row for where, values in searches for row in changes.link.all(sql.format(where), *values)), default=None
    )


def _method(token: Token, acts: bool) -> str | None:
    """Which of its task's methods the attempt calls."""
    if acts:
        return "compensate" if token.node == UNDO else "run"
    return "reconcile" if _reconciles(token) else None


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
