"""The one node that undoes finished steps, newest first."""

from collections.abc import Awaitable

from odf.core import Failure, TaskOutput
from odf.engine import errors, families
from odf.engine.attempt import Attempt, Outcome
from odf.engine.changes import Changes
from odf.engine.families import UNDO
from odf.engine.graph import Node
from odf.engine.rows import EXEMPT, Token
from odf.engine.seams import Move
from odf.engine.undo_log import MARK, Undo, newest

RETRIES = 5


def start_undoing(changes: Changes, token: Token, scope: str | None = None) -> None:
    """Undo the transaction's finished steps, or those whose scope starts with `scope`, while `token` waits.

    Afterwards `token.data["undone"]` says where to start again, if anything was undone.
    """
    changes.wait(token)
    changes.spawn(token, UNDO, {} if scope is None else {"scope": scope}).role = EXEMPT


class UndoNode(Node):
    """Every graph has it. Its token takes one undo at a time, and ends when none is left."""

    kind = "undo"

    def __init__(self) -> None:
        super().__init__(UNDO)
        self.recoveries.append(_retry_then_give_up)

    def enter(self, changes: Changes, token: Token) -> None:
        if "undo" in token.data:
            return  # ready for a worker
        while undo := newest(changes, token):
            if undo.scope != MARK:
                self._take(changes, token, undo)
                return
            self._drop(changes, token, undo)
        changes.end(token, "aborted")
        if token.data.get("aborts"):
            families.conclude(changes, token.record.txn, "ABORTED")

    def _take(self, changes: Changes, token: Token, undo: Undo) -> None:
        changes.query("UPDATE {undo} SET taken_by = ? WHERE id = ?", token.id, undo.id)
        node = changes.engine.catalog.by_hash[undo.definition].nodes[undo.node]
        token.data["undo"] = [getattr(undo, name) for name in Undo.__slots__]
        token.seed, token.queue = undo.id, node.queue
        node.start_undo(changes, token, undo)

    def _drop(self, changes: Changes, token: Token, undo: Undo) -> None:
        changes.query("DELETE FROM {undo} WHERE id = ?", undo.id)
        if not (parent := changes.parent(token)):
            return
        if undo.scope != MARK:
            parent.data.setdefault("undone", {})["below"] = undo.txn_id != token.record.txn_id
        undone = parent.data.get("undone")
        is_start = undone and (undo.scope != MARK or undone["below"] or undo.noted("fans_out"))
        if undone and is_start and undo.txn_id == token.record.txn_id:
            undone |= {"below": False, "definition": undo.definition, "node": undo.node, "input": undo.input}
            undone["status"] = undo.noted("status")
        changes.save(parent)

    def proceed(self, changes: Changes, token: Token) -> None:
        """This undo is done, or an operator says so."""
        undo = Undo(*token.data["undo"])
        changes.log("step.undone", token, undone=undo.node)
        self._drop(changes, token, undo)
        changes.move(token, UNDO, {key: token.data[key] for key in ("scope", "aborts") if key in token.data})

    def acting(self, attempt: Attempt) -> Node:
        if "undo" not in attempt.data:
            return self
        undo = Undo(*attempt.data["undo"])
        return attempt.engine.catalog.by_hash[undo.definition].nodes[undo.node]

    def execute(self, attempt: Attempt) -> TaskOutput | Awaitable[TaskOutput]:
        if "undo" not in attempt.data:
            return super().execute(attempt)
        undo = Undo(*attempt.data["undo"])
        attempt.variables = undo.input
        attempt.resolve(self.acting(attempt).undo(attempt, undo))
        return Undone()


class Undone(Move):
    event = None

    def apply(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        changes.node(token).proceed(changes, token)


class UndoFailed(Move):
    """Tried again with a growing wait; then an open error, whatever the module."""

    def apply(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        assert outcome.failure
        tries = token.data["recovery"] = token.data.get("recovery", 0) + 1
        if tries <= RETRIES:
            changes.delay(token, changes.now + 2**tries)
            return
        undo = Undo(*token.data["undo"])
        task = changes.engine.catalog.by_hash[undo.definition].nodes[undo.node].name
        errors.open_error(changes, token, outcome.failure, f"{task}.compensate")
        message = f"Undoing '{undo.node}' failed: {outcome.failure.message}"
        changes.alert("undo_failed", message, token, once_per=outcome.failure.group(task))


def _retry_then_give_up(attempt: Attempt, failure: Failure) -> Move:
    return UndoFailed()
