"""Finished steps that can still be undone: keeping one, and finding the next."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from odf.core import values
from odf.engine import families
from odf.engine.rows import Token
from odf.engine.seams import Write

if TYPE_CHECKING:
    from odf.engine.changes import Changes

MARK = "mark"
"""The scope of a split or a fan-out, which undoes nothing. It is where to start again if steps after it were undone."""
_COLUMNS = "id, txn_id, record_id, definition, node, scope, input, result"


@dataclass(frozen=True, slots=True)
class Undo:
    """`input` is the variables that the step got. `result` is JSON: its `result`, and the `status` that it found."""

    id: int
    txn_id: int
    record_id: int
    definition: str
    node: str
    scope: str
    input: str
    result: str

    def noted(self, key: str) -> Any:
        return values.decode(self.result).get(key)


@dataclass(slots=True)
class KeepUndo(Write):
    input: str
    result: str = "{}"
    scope: str = ""

    def apply(self, changes: "Changes", token: Token) -> None:
        record, root = token.record, token.record.txn.root
        if record.txn.data.get("starts_over"):  # a step that runs again under one key has one effect to undo
            same = "record_id IN (SELECT id FROM {record} WHERE txn_id = ?) AND seed = ? AND node = ? AND scope = ?"
            changes.query(f"DELETE FROM {{undo}} WHERE {same}", record.txn_id, token.seed, token.node, self.scope)
        changes.add(
            "undo", id=changes.number(), seed=token.seed, root_id=root.id, txn_id=record.txn_id, record_id=record.id,
            definition=record.definition, node=token.node, scope=self.scope, input=self.input, result=self.result,
        )  # fmt: skip
        if not root.data.get("undos"):
            root.data["undos"] = True
            changes.save(root)


def mark(changes: "Changes", token: Token, fans_out: bool = False) -> None:
    txn, nodes = token.record.txn, changes.graph(token).nodes.values()
    if txn.root.data.get("undos") or any(getattr(node, "undoes", False) for node in nodes):
        noted = values.dump({"status": txn.own_status, "fans_out": fans_out})
        KeepUndo(token.record.variables, noted, MARK).apply(changes, token)


def newest(changes: "Changes", token: Token) -> Undo | None:
    """Of the undos that this token is for, and that no other is at work on."""
    txn, where, order, parameters = token.record.txn, "root_id = ?", "id", list[object]([token.root_id])
    is_row = token.process in txn.data.get("fanned_out", ()) and "aborts" not in token.data
    if "scope" in token.data:
        where += " AND substr(scope, 1, ?) = ?"
        parameters += [len(token.data["scope"]), token.data["scope"]]
    elif is_row or txn.root is not txn:
        where, order = "record_id {in}", "id + 0"  # or the database may go through all undos by id
        parameters = [_records(changes, token, is_row)]
    free = "(taken_by IS NULL OR taken_by = ? OR NOT EXISTS (SELECT 1 FROM {token} t WHERE t.id = taken_by))"
    sql = f"SELECT {_COLUMNS} FROM {{undo}} WHERE {where} AND {free} ORDER BY {order} DESC LIMIT 1"
    undo = next((Undo(*row) for row in changes.query(sql, *parameters, token.id)), None)
    is_shared = undo and is_row and undo.record_id == token.record_id and undo.noted("fans_out")
    return None if is_shared else undo


def _records(changes: "Changes", token: Token, is_row: bool) -> list[int]:
    """Those of its transaction and all below it. One row of a fan-out leaves the others' alone, since they go on."""
    txn = token.record.txn
    txns = families.members(changes, txn)
    if is_row:
        children = [child for child in txns if child.data.get("parent_token") == token.record_id]
        txns = [member for child in children for member in families.members(changes, child)]
    own = [member.id for member in txns if member.root is txn.root]
    return [token.record_id, *(row[0] for row in changes.query("SELECT id FROM {record} WHERE txn_id {in}", own))]
