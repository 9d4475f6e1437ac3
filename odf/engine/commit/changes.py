"""What can be done inside a commit. Workers, timers and operators all go through here."""

from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from odf.core import Failure, values
from odf.core.failure import masked
from odf.engine.commit import seeds, views, vouched
from odf.engine.commit.ledger import Ledger
from odf.engine.commit.rows import (
    GONE,
    NORMAL,
    PASSING,
    READY,
    RUNNING,
    STANDING,
    WAITING,
    Delayed,
    Record,
    Routed,
    Token,
    Txn,
    data_text,
)
from odf.engine.commit.state import Lifetime, Piece, State
from odf.engine.definition.graph import Graph, Node
from odf.engine.family import doubts, errors, holds, lifecycle, names, stopping
from odf.engine.family.effects import UNDO, Revisits
from odf.store import Link

if TYPE_CHECKING:
    from odf.engine.engine import Engine

_ROUTINE = {
    "record.started",
    "step.completed",
    "step.skipped",
    "step.passed",
    "step.postponed",
    "command.completed",
    "record.completed",
    "status.changed",
}
_FUEL = 20_000  # nodes entered in one commit; the rest wait for the next, so a loop can't keep the lock
BURST = 256
"""The most tokens that one commit wakes."""
RECHECK = 2.0
"""Seconds after which those who wait at a gate try it again unasked, in case its holder is gone."""


class Changes(Ledger):
    """All that one commit reads and changes. It loads each row once, and writes the changed ones at the end."""

    def __init__(self, engine: "Engine", link: Link, by: str | None = None) -> None:
        super().__init__(link, engine.clock.time())
        self.engine, self.by = engine, by
        self.readied: list[Token] = []
        self.timed = self.abandons = False
        self.watched: dict[int, Txn] = {}
        """Held families to look at before the commit."""
        self.later: deque[Callable[[], None]] = deque()
        """Called in this commit, once the moves under way are made, and before any node is entered."""
        self.notes: dict[type, Any] = {}
        """What features remember for the length of this commit, by their own types."""
        self.afterwards: list[Callable[[], None]] = []
        """Called once the commit has gone through."""
        self._graphs = engine.catalog.by_hash
        self._agenda: deque[Token] = deque()
        self._fuel = _FUEL
        self._seeds = seeds.fresh(engine.machine.random)

    def graph(self, token: Token) -> Graph:
        return self._graphs[token.record.definition]

    def node(self, token: Token) -> Node:
        return self._graphs[token.record.definition].nodes[token.node]

    def acting(self, token: Token) -> Node:
        """The node whose code runs for the token: its own, or that of the step that it undoes."""
        return self.node(token).acting(self.engine, token)

    # Starting

    def start_transaction(
        self, status: str, reference: str | None = None, parent: Txn | None = None, independent: bool = False,
        standing: bool = False, seed: str | None = None,
    ) -> Txn:  # fmt: skip
        """A transaction without a record yet. Its first record shares its id."""
        number, seed = self.number(), seed or next(self._seeds)
        root = None if independent or not parent else parent.root
        batch = parent.batch_id if parent else None
        place = (root.id if root else number, parent.id if parent else None)
        txn = Txn(
            number, status, None, reference, None, 0, 0, None, State(), *place, int(standing), self.now, 0, seed, batch
        )
        txn.root = root or txn
        self.save(txn)
        if not standing:
            self.tally[0, "status", status] += 1
        return txn

    def start_record(
        self, txn: Txn, graph: Graph, variables: str, at: str | None = None, role: int = NORMAL, priority: int = 0,
        parent: Token | None = None, seed: str | None = None,
    ) -> Token:  # fmt: skip
        """A record with its main token, at the graph's start or the node `at`. `parent` waits for its end."""
        number = self.number() if txn.stored or txn.id in self._records else txn.id
        if Revisits in txn.data:
            self._carry_names(txn, graph)
        elif number == txn.id and txn.parent_id is None:
            variables = vouched.carried(variables)
        record = Record(number, None, None, None, variables, graph.name, graph.hash, txn.id, self.now, txn)
        txn.live, txn.stranded = txn.live + 1, 0
        self.save(txn)
        self.save(record)
        if parent:
            self.update("record", number, caller=parent.record_id)
        if role != STANDING:
            self.log_record("record.started", record, variables)
        return self._token(number, record, at or graph.start, role, priority, parent, seed or txn.seed)

    def _carry_names(self, txn: Txn, graph: Graph) -> None:
        """Its business may have been through this process before, when steps had other names."""
        sql = "SELECT definition FROM {record} WHERE txn_id {in} AND process || '' = ? ORDER BY id DESC LIMIT 1"
        past = txn.data[Revisits]
        if earlier := past.left.pop(graph.name, "") or self.link.value(sql, [*past.earlier, txn.id], graph.name):
            names.follow(self, txn, self._graphs[earlier], graph)

    def spawn(self, parent: Token, node: str, *pieces: Piece, seed: str | None = None) -> Token:
        """A child token in the same record. The parent's node hears of its end."""
        terms = (parent.role, parent.priority, parent, seed or self.seed_below(parent))
        return self._token(self.number(), parent.record, node, *terms, *parent.data.inherited(), *pieces)

    def seed_below(self, parent: Token) -> str:
        return self.node(parent).seed_below(self, parent)

    def _token(
        self, number: int, record: Record, node: str | None, role: int, priority: int, parent: Token | None, seed: str,
        *pieces: Piece,
    ) -> Token:  # fmt: skip
        token = Token(
            number, record.process, "", "", READY, None, None, None, 0, 0, seed, 0, role, priority, State(),
            record.id, record.txn.root_id, parent.id if parent else None, record,
        )  # fmt: skip
        self._tokens[number] = token
        if parent:
            parent.pending += 1
            self.save(parent)
        self.move(token, node, *pieces)
        return token

    # Moving

    def move(self, token: Token, node_id: str | None, *pieces: Piece) -> None:
        """Bring the token to a node, or end it. A node that does no work is entered later in this commit."""
        if token.data:
            doubts.leave(self, token)
            lifecycle.close_children(self, token)
            token.data = token.data.without(Lifetime.STEP, Lifetime.FAILURE)
        if token.role == PASSING:
            token.role = NORMAL
        if node_id is None:
            self.end(token)
            return
        node = self._graphs[token.record.definition].nodes[node_id]
        token.node, token.queue, token.attempt = node_id, node.queue, 0
        for piece in pieces:
            token.data.put(piece)
        self.ready(token)
        if not node.works:
            self._agenda.append(token)

    def redefine(self, token: Token, graph: Graph) -> None:
        """A step's own write leaves these columns out, which spares their index."""
        token.process = token.record.process = graph.name
        token.record.definition = graph.hash
        self.update("record", token.record_id, process=graph.name, definition=graph.hash)

    def assign(self, token: Token, patch: values.Variables, replace: bool = False) -> None:
        """Set variables for the token's next steps: in the record, or in its branch's view."""
        if token.parent_id is not None and views.BranchView in token.data:
            views.write(self, token, patch, replace)
        else:
            self.set_variables(token.record, patch, replace)

    def set_variables(self, record: Record, patch: values.Variables, replace: bool = False) -> None:
        if patch or replace:
            before, patch = record.variables, vouched.without(patch)
            record.variables = vouched.carried(values.dump(patch), before) if replace else values.merge(before, patch)
            self.changed_records[record.id] = record

    def ready(self, token: Token) -> None:
        self.place(token, READY)
        self.readied.append(token)

    def place(self, token: Token, state: int, due: float | None = None, key: str | None = None) -> None:
        token.state, token.due, token.wait_key, token.owner = state, due, key, None
        self.changed_tokens[token.id] = token
        root = token.record.txn.root
        if root.hold:
            self.watched[root.id] = root

    def fail(self, token: Token, failure: Failure, stage: str = "task", counts: bool = True) -> None:
        """Send a failure that no attempt raised through the chain, from the `task`, the `logic` or the `module`."""
        token.data.put(Routed(failure, stage, counts))
        self.ready(token)

    # Waiting

    def wait(self, token: Token, key: str | None = None, due: float | None = None) -> None:
        """Rest until a signal of `key`, the time `due` or the end of its children; then its node resumes it."""
        self.place(token, WAITING, due, key)
        self.timed |= due is not None

    def delay(self, token: Token, due: float | None, key: str | None = None, not_before: float = 0) -> None:
        """Put off a token that is about to run or enter its node, until `due` or a signal of `key`."""
        if due is not None and due <= self.now:
            self.ready(token)
        else:
            token.data.put(Delayed(not_before))
            self.wait(token, key, due)

    def wake(self, token: Token) -> None:
        if delayed := token.data.pop(Delayed):
            self.delay(token, delayed.not_before)
        elif stopping.Stopped in token.data:
            stopping.review(self, token)
        elif stopping.Stopping in token.data and not token.data[stopping.Stopping].left:
            stopping.go_on(self, token)
        else:
            self.node(token).resume(self, token)

    def waiting_for(self, key: str, limit: int, unlocked: bool = False) -> list[Token]:
        """With `unlocked`, those whose family another commit holds are passed over."""
        tail = f"ORDER BY t.priority DESC, t.id LIMIT {limit}" + " {skip_locked}" * unlocked
        return self.tokens("t.wait_key = ?", key, tail=tail)

    def is_awaited(self, key: str) -> bool:
        return bool(self.query("SELECT 1 FROM {token} WHERE wait_key = ? LIMIT 1", key))

    def offer(self, key: str) -> bool:
        """Wake one token that waits for a turn at `key`, and say whether it can use it. One that can't passes it on.

        The caller holds the limit's cell, for which a family's holder may be waiting, so this waits for no family.
        """
        for _ in range(BURST):
            if not (found := self.waiting_for(key, 1, unlocked=True)):
                break
            self.wake(token := found[0])
            if not (holds.applies(self, token) or errors.halt_of(self, token.process)):
                return True
        return False

    def signal(self, key: str, limit: int, unlocked: bool = False) -> int:
        """Wake up to `limit` tokens that wait for `key`, and say how many there were."""
        waiting = self.waiting_for(key, limit, unlocked)
        for token in waiting:
            if token.wait_key == key:
                self.wake(token)
        return len(waiting)

    def running(self, ids: list[int]) -> list[int]:
        """Those of these tokens whose step is running, even if nobody waits for it any more. It locks none."""
        sql = f"SELECT id FROM {{token}} WHERE id {{in}} AND state = {RUNNING} UNION SELECT token_id FROM {{abandoned}}"
        running = {row[0] for row in self.query(sql, ids)}
        return [number for number in ids if number in running]

    # Ending

    def end(self, token: Token, outcome: str = "completed") -> None:
        """The token is done. Its parent's node hears of it."""
        if parent := self.remove(token, outcome):
            if stopping.Stopped in parent.data and parent.node != UNDO:
                stopping.review(self, parent)
            else:
                self.node(parent).child_ended(self, parent, token)

    def remove(self, token: Token, outcome: str = "aborted") -> Token | None:
        """Remove a token that is at rest and has no children, unheard by its parent, which is returned."""
        if token.data:
            doubts.leave(self, token)
        self.place(token, GONE)
        if token.id == token.record_id:
            lifecycle.end_record(self, token, outcome)
        if parent := self.parent(token):
            parent.pending -= 1
            if views.BranchView in token.data:
                views.hand_in(token, parent)
            self.save(parent)
        return parent

    def release(self, token: Token, reason: str) -> None:
        """Free the token from its error and its manual task, to be moved or removed."""
        self.withdraw(token)
        errors.close(self, token, reason)

    def withdraw(self, token: Token) -> None:
        for listener in self.engine.listeners:
            listener.released(self, token)

    def abort(self, txn: Txn) -> None:
        """End a transaction and all below it: after its running steps and its doubts, and after undoing what stands."""
        lifecycle.end(self, txn, "ABORTED")

    def children(self, token: Token) -> list[Token]:
        return self.tokens("t.parent_id = ?", token.id) if token.pending else []

    def parent(self, token: Token) -> Token | None:
        return None if token.parent_id is None else self.token(token.parent_id)

    # Telling

    def log(
        self, kind: str, token: Token | None, /, *, process: str | None = None, record: int | None = None, **detail: Any
    ) -> None:
        """Add a line to the history. `detail` is in JSON form."""
        place = (token.process, token.node, token.record_id) if token else (process, None, record)
        actor = self.by if kind.startswith("operator.") else None
        text = data_text(masked(detail, self.engine.mask))
        self.history.append((self.now, kind, *place, None, None, actor, text, int(kind not in _ROUTINE)))

    def log_record(self, kind: str, record: Record, text: str | None = None) -> None:
        notable = int(kind not in _ROUTINE)
        self.history.append((self.now, kind, record.process, None, record.id, None, None, None, text, notable))

    def alert(
        self, kind: str, message: str, token: Token | None = None, once_per: str | None = None, *,
        process: str | None = None, **detail: Any,
    ) -> None:  # fmt: skip
        """Tell people. Alerts with one `once_per` make a single one, until an hour passes without any."""
        if once_per is not None:
            cell = self.cell(f"alert:{kind}:{once_per}")
            last, cell.value["last"] = cell.value.get("last"), self.now
            if last is not None and abs(self.now - last) < 3600:
                return
        detail = masked({"message": message, **detail}, self.engine.mask)
        self.log(f"alert.{kind}", token, process=process, **detail)
        record = token and self.engine.ids.public(token.record_id)
        place = {"process": token.process if token else process, "step": token and token.node, "record": record}
        for listener in self.engine.listeners:
            listener.alerted(self, kind, place | detail)

    # Committing

    def settle(self) -> None:
        """Follow every move made so far until all tokens rest or are ready for a worker."""
        while True:
            while self.later or self._agenda:
                if self.later:
                    self.later.popleft()()
                    continue
                token = self._agenda.popleft()
                node = self.node(token)
                if token.state == READY and not node.works and Routed not in token.data and self._fuel:
                    self._fuel -= 1
                    if not holds.applies(self, token):
                        node.enter(self, token)
            if self.watched:
                holds.look_at_watched(self)
                continue
            for listener in self.engine.listeners:
                listener.settling(self)
            if not (self.later or self._agenda or self.watched):
                return

    def finish(self) -> None:
        self.settle()
        self.write_all()
        if self.has_news():
            self.link.announce()

    def has_news(self) -> bool:
        """Whether this commit leaves work or a timer that no worker knows of."""
        return self.timed or any(token.state == READY for token in self.readied)
