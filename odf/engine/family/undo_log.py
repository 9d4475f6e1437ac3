"""Effects that can still be undone: finding the next, and where a record starts again after that."""

from dataclasses import dataclass, fields
from functools import partial
from typing import TYPE_CHECKING, Any

import orjson

from odf.core import values
from odf.core.transaction import FINAL
from odf.engine.commit.rows import Token, Txn
from odf.engine.commit.state import Piece
from odf.engine.family import effects, kin
from odf.engine.family.effects import Effect, Kind, Revisits, Stage

if TYPE_CHECKING:
    from odf.engine.commit.changes import Changes


@dataclass(frozen=True, slots=True)
class Undo:
    """An effect that can be undone, as its row has it.

    `anchor` is its topmost token's id, if it had any above it, and `status` the transaction's status before the step.
    """

    id: int
    kind: str
    txn_id: int
    record_id: int
    definition: str
    node: str
    seed: str
    turn: int
    times: int
    anchor: int | None
    status: str
    input: str
    result: str | None
    nested: int = 0
    """Whether its token was below its record's main one."""

    @property
    def is_mark(self) -> bool:
        return self.kind not in (Kind.STEP, Kind.HANDLER)

    @property
    def returned(self) -> Any:
        """What a step's `run` returned, if that was variables."""
        return values.unpack(orjson.loads(self.result or "{}").get("fields", {}).get("patch"))


@dataclass(slots=True)
class Undoing(Piece):
    """On a token that undoes: all of its transaction's effects, or those whose scope starts with `scope`."""

    stored_as = "undoing"
    scope: str | None = None
    aborts: bool = False
    effect: Undo | None = None
    tries: int = 0


@dataclass(slots=True)
class Rewind(Piece):
    """A piece on a token for which steps were undone. `start` is the first of them, or the split that led to it."""

    stored_as = "rewind"
    start: Undo | None = None
    mark: int | None = None
    """The oldest split from which a child was undone."""
    cut: bool = False
    """Whether the record's other branches were stopped for it."""


@dataclass(slots=True)
class _Marked(Piece):
    """On a main token with work below it: the row that says how its record stood before that."""

    stored_as = "marked"
    row: int


_COLUMNS = ", ".join(field.name for field in fields(Undo))
_FREE = "(holder IS NULL OR holder = ? OR NOT EXISTS (SELECT 1 FROM {token} t WHERE t.id = holder))"
_UNDER = "scope <> '' AND scope >= ? AND scope < ? AND undoable = 1 AND root_id + 0 = ?"
"""Goes by the index of scopes, and not through all of a wide family's effects."""
_FEW = 64
_FINALIZE = (
    f"UPDATE {{effect}} SET undoable = 0, stage = '{Stage.FINAL}', input = NULL WHERE root_id {{in}} AND undoable = 1"
)


def newest(changes: "Changes", token: Token) -> Undo | None:
    """Of the undos that this token is for, and that no other is at work on."""
    where, parameters = _reach(changes, token)
    order = "id" if where.startswith("root_id") else "id + 0"  # or the database may go through all effects by id
    sql = f"SELECT {_COLUMNS} FROM {{effect}} WHERE undoable = 1 AND {where} AND {_FREE} ORDER BY {order} DESC LIMIT 1"
    return next((Undo(*row) for row in changes.query(sql, *parameters, token.id)), None)


def mark_scope(changes: "Changes", token: Token) -> None:
    """The token is about to start work below it. If it is a main one, that is where a start over begins."""
    if token.id == token.record_id and _Marked not in token.data:
        columns = {"step": f"{effects.step_name(changes, token)} (scope)", "input": token.record.variables}
        effects.add(
            changes, token, token.data.put(_Marked(changes.number())).row, Kind.SCOPE, Stage.DONE, undoable=1, **columns
        )


def open_scope(changes: "Changes", main: Token) -> Undo | None:
    marked = main.data.get(_Marked)
    return Undo(*changes.query(f"SELECT {_COLUMNS} FROM {{effect}} WHERE id = ?", marked.row)[0]) if marked else None


def is_enclosed(changes: "Changes", undo: Undo, asker: Token) -> bool:
    """Whether it was done below a main token, so that the asker's record can't start over just there."""
    is_own_call = undo.record_id == asker.record_id and kin.main_of(changes, asker).parent_id is not None
    return bool(undo.nested) or (undo.anchor is not None and not is_own_call)


def has_more(changes: "Changes", token: Token) -> bool:
    """Whether this token has yet to undo a step."""
    where, parameters = _reach(changes, token)
    sql = (
        f"SELECT 1 FROM {{effect}} WHERE undoable = 1 AND {where} AND kind IN ('{Kind.STEP}', '{Kind.HANDLER}') LIMIT 1"
    )
    return effects.HasUndos in token.record.txn.root.data and bool(changes.query(sql, *parameters))


def has_doubts(changes: "Changes", token: Token) -> bool:
    """Whether a step beside those that this token undoes is in doubt, and has not merely lost its worker."""
    undoing = token.data[Undoing]
    if undoing.aborts or (undoing.scope or "").startswith(LATE):
        return False
    where, parameters = ("root_id = ?", [token.root_id]) if undoing.scope else _reach(changes, token)
    sql = f"SELECT 1 FROM {{effect}} WHERE stage = '{Stage.DOUBT}' AND note IS NOT NULL AND {where} LIMIT 1"
    return bool(changes.query(sql, *parameters))


def _reach(changes: "Changes", token: Token) -> tuple[str, list[Any]]:
    txn, undoing, asker = token.record.txn, token.data[Undoing], changes.parent(token)
    if undoing.scope is not None:
        few = changes.query(f"SELECT id FROM {{effect}} WHERE {_UNDER} LIMIT {_FEW}", *_under(token, undoing.scope))
        if undoing.scope and len(few) < _FEW:
            return "id {in}", [[row[0] for row in few]]
        return "root_id = ? AND substr(scope, 1, ?) = ?", [token.root_id, len(undoing.scope), undoing.scope]
    if asker and kin.is_apart(changes, asker):
        row, records = asker.data.get(kin.Row), kin.records_under(changes, asker)
        return "record_id {in} AND id > ?", [records, row.mark if row and row.has_siblings else 0]
    if txn.root is txn:
        return "root_id = ?", [txn.id]
    family = [one for one in kin.members(changes, txn) if one.root is txn.root or is_undone_with(one, txn)]
    return "record_id {in}", [kin.records_of(changes, family)]


def is_undone_with(member: Txn, txn: Txn) -> bool:
    """Whether an abort of `txn` undoes this one's effects too."""
    ending = member.data.get(kin.Ending)
    return ending is not None and ending.by == txn.id and member.root.status not in FINAL


def gather(changes: "Changes", root: Txn, others: list[int]) -> None:
    """Bring the undos of independent children under their root, so that one index gives the newest of them all."""
    changes.query("UPDATE {effect} SET root_id = ? WHERE root_id {in} AND undoable = 1", root.id, others)


def drop(changes: "Changes", token: Token, undo: Undo) -> None:
    is_undone = not undo.is_mark or (undo.kind == Kind.GIVEN and has_more(changes, token))
    stage, kept = Stage.UNDONE if is_undone else Stage.DONE, undo.input if undo.kind == Kind.SCOPE else None
    changes.query("UPDATE {effect} SET undoable = 0, stage = ?, input = ? WHERE id = ?", stage.value, kept, undo.id)


class _Finalized(list[int]):
    """The roots that have completed together, and so share one statement."""


def finalize(changes: "Changes", root: Txn) -> None:
    """The family has completed, so nothing of it is undone any more."""
    has_rows = any([root.data.pop(effects.HasUndos), root.data.pop(effects.HasMarks)])
    if kin.HasChildren in root.data:  # at once, since a child without a join may add effects in this very commit
        changes.query(_FINALIZE, [root.id])
    elif has_rows:
        if not (roots := changes.notes.setdefault(_Finalized, _Finalized())):
            changes.later.append(partial(_finalize_together, changes))
        roots.append(root.id)


def _finalize_together(changes: "Changes") -> None:
    changes.query(_FINALIZE, list(changes.notes.pop(_Finalized)))


# Scopes, for BPMN's compensation events

LATE = "late:"
"""Starts the scope of an effect that came after its step was stopped."""


def keep_handled(changes: "Changes", token: Token, given: str, note: Piece) -> None:
    """The token's activity has completed, and a handler undoes it. That gets `note` as the undo's `result`."""
    node, effect = changes.node(token), effects.identify(changes, token)
    if Revisits in token.record.txn.data:
        same = f"top_id = ? AND step = ? AND kind = '{Kind.HANDLER}' AND turn = ? AND times = ?"
        names = (kin.top_of(token.record.txn), effects.step_name(changes, token), effect.turn, effect.times)
        if changes.query(f"SELECT 1 FROM {{effect}} WHERE {same} AND stage = '{Stage.FINAL}'", *names):
            return  # it is a completed transaction's, which this one runs again
        changes.query(f"DELETE FROM {{effect}} WHERE {same} AND undoable = 1", *names)  # one key, one effect to undo
    scope = node.undo_scope(changes, token, number := changes.number())
    columns = {"passed": 1, "undoable": 1, "scope": scope, "input": given, "result": orjson.dumps(note).decode()}
    effects.add(changes, token, number, Kind.HANDLER, Stage.DONE, **columns)


def _under(token: Token, scope: str) -> tuple[object, ...]:
    """A scope ends in `/`, and `0` is the character after that."""
    return scope, f"{scope[:-1]}0", token.root_id


def move_scope(changes: "Changes", token: Token, scope: str, into: str) -> None:
    """Put the undos under `scope` inside another."""
    changes.query(f"UPDATE {{effect}} SET scope = ? || scope WHERE {_UNDER}", into, *_under(token, scope))


def move_record(changes: "Changes", called: Token, into: str) -> None:
    """The same for those of a Python process's record, and of all below it."""
    sql = "UPDATE {effect} SET scope = ? WHERE record_id {in} AND undoable = 1"
    changes.query(sql, into, kin.records_under(changes, called))


def drop_scope(changes: "Changes", token: Token, scope: str) -> None:
    """A handler has undone all of these at once."""
    sql = f"UPDATE {{effect}} SET undoable = 0, stage = '{Stage.UNDONE}', input = NULL WHERE {_UNDER}"
    changes.query(sql, *_under(token, scope))


def set_apart(changes: "Changes", token: Token, first: int) -> str | None:
    """Give what the token's step has just done a scope of its own, if it can be undone."""
    scope, effect = f"{LATE}{token.id}/", token.data.get(Effect)
    sql = "UPDATE {effect} SET scope = ? WHERE record_id = ? AND undoable = 1 AND (id >= ? OR id = ?) RETURNING id"
    return scope if changes.query(sql, scope, token.record_id, first, (effect and effect.row) or 0) else None
