"""Finished steps that can be undone, and the one node that undoes them, newest first."""

from collections.abc import Awaitable
from dataclasses import dataclass

from odf.core import Failure, TaskOutput, values
from odf.engine import errors, families
from odf.engine.attempt import Attempt, Outcome
from odf.engine.changes import Changes
from odf.engine.families import UNDO
from odf.engine.graph import Node
from odf.engine.rows import EXEMPT, Token
from odf.engine.seams import Move, Write

RETRIES = 5
_COLUMNS = "id, txn_id, record_id, definition, node, scope, input, result"


@dataclass(frozen=True, slots=True)
class Undo:
    """`input` is the variables that the step got, and `result` holds what it returned under the key `result`."""

    id: int
    txn_id: int
    record_id: int
    definition: str
    node: str
    scope: str
    input: str
    result: str


@dataclass(slots=True)
class KeepUndo(Write):
    """The scope `mark` undoes nothing: it remembers where to start again."""

    input: str
    result: str = "{}"
    scope: str = ""

    def apply(self, changes: Changes, token: Token) -> None:
        record, root = token.record, token.record.txn.root
        if record.txn.data.get("starts_over"):  # a step that runs again under one key has one effect to undo
            same = "txn_id = ? AND seed = ? AND node = ? AND scope = ?"
            changes.query(f"DELETE FROM {{undo}} WHERE {same}", record.txn_id, token.seed, token.node, self.scope)
        changes.add(
            "undo", id=changes.number(), seed=token.seed, root_id=root.id, txn_id=record.txn_id, record_id=record.id,
            definition=record.definition, node=token.node, scope=self.scope, input=self.input, result=self.result,
        )  # fmt: skip
        if not root.data.get("undos"):
            root.data["undos"] = True
            changes.save(root)


def _newest(changes: Changes, token: Token) -> Undo | None:
    """Of the undos that this token is for, and that no other is at work on."""
    txn, where, order, parameters = token.record.txn, "root_id = ?", "id", list[object]([token.root_id])
    if "scope" in token.data:
        where += " AND substr(scope, 1, ?) = ?"
        parameters += [len(token.data["scope"]), token.data["scope"]]
    elif txn.root is not txn:
        where, order = "txn_id {in}", "id + 0"  # or the database may go through all undos by id
        parameters = [[member.id for member in families.members(changes, txn) if member.root is txn.root]]
    free = "(taken_by IS NULL OR taken_by = ? OR NOT EXISTS (SELECT 1 FROM {token} t WHERE t.id = taken_by))"
    sql = f"SELECT {_COLUMNS} FROM {{undo}} WHERE {where} AND {free} ORDER BY {order} DESC LIMIT 1"
    return next((Undo(*row) for row in changes.query(sql, *parameters, token.id)), None)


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
        while undo := _newest(changes, token):
            if undo.scope != "mark":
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
        if undo.scope != "mark":
            parent.data.setdefault("undone", {})["below"] = undo.txn_id != token.record.txn_id
        undone = parent.data.get("undone")
        if undone and undo.txn_id == token.record.txn_id and (undo.scope != "mark" or undone["below"]):
            undone |= {"below": False, "definition": undo.definition, "node": undo.node, "input": undo.input}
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


def result_of(undo: Undo) -> object:
    return values.decode(undo.result).get("result")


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
