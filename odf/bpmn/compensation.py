"""Compensation, on the engine's undos, so that an operator's abort runs the handlers too.

An undo's scope is `path/activity/`, where the path numbers one run of a process or sub-process. When a sub-process
completes, its undos move under its own activity in the scope around it, and only then can they be reached from there.
"""

import orjson

from odf.bpmn.model import Element
from odf.bpmn.scopes import Scope, path_of, scopes_of
from odf.bpmn.throwing import find_catcher
from odf.core import values
from odf.engine import Changes, Token
from odf.engine.undo import start_undoing
from odf.engine.undo_log import KeepUndo, Undo

_UNDER = "root_id = ? AND id >= ? AND substr(scope, 1, ?) = ?"


def _under(token: Token, path: int, first: int) -> tuple[object, ...]:
    return token.root_id, first, len(f"{path}/"), f"{path}/"


def _place(changes: Changes, token: Token, first: int) -> str:
    """The scope for undos of the token's activity. The scopes around it remember the oldest, to find them quickly."""
    for scope in scopes_of(changes, token):
        if first < scope.data.get("first_undo", first + 1):
            scope.data["first_undo"] = first
            changes.save(scope)
    return f"{path_of(changes, token)}/{token.node}/"


def hand_up(changes: Changes, token: Token, path: int, first: int) -> None:
    """The activity at `token` has completed, and the undos under `path` are now its own."""
    sql = f"UPDATE {{undo}} SET scope = ? || scope WHERE {_UNDER}"
    changes.query(sql, _place(changes, token, first), *_under(token, path, first))


def place_newest(changes: Changes, token: Token) -> None:
    """Give a scope to the undo that a bot task with a `compensate` method has just left."""
    sql = "SELECT id, scope, record_id FROM {undo} WHERE root_id = ? ORDER BY id DESC LIMIT 1"
    for number, scope, record in changes.query(sql, token.root_id):
        if not scope and record == token.record_id:
            changes.query("UPDATE {undo} SET scope = ? WHERE id = ?", _place(changes, token, number), number)


class Compensator(Scope):
    """Runs an activity's compensation handler, which sees that activity's own results and loop variables."""

    kind = "compensation"

    def keep(self, changes: Changes, token: Token, results: values.Variables) -> None:
        own = {name: value for name, value in token.data.get("locals", {}).items() if name != "_lastError"}
        kept = {"locals": own | results, "inner": token.data.get("path")}
        scope = _place(changes, token, changes.number())
        KeepUndo(changes.node(token).variables(token), values.dump(kept), scope).apply(changes, token)

    def start(self, changes: Changes, token: Token, undo: Undo) -> None:
        changes.wait(token)
        if undo.record_id == token.record_id:
            child = changes.spawn(token, self.id)
        else:  # a called process's, whose record has ended
            graph = changes.engine.catalog.by_hash[undo.definition]
            child = changes.start_record(token.record.txn, graph, undo.input, self.id, token.role, parent=token)
        kept = orjson.loads(undo.result)
        child.data |= {"locals": child.data.get("locals", {}) | kept["locals"], "inner": kept["inner"]}

    def path(self, changes: Changes, token: Token) -> int:
        return token.data["inner"] or changes.number()

    def close(self, changes: Changes, token: Token) -> None:
        """A handler stands for all that its activity did, so what it left uncompensated inside is dropped."""
        path = token.data["path"]
        changes.query(f"DELETE FROM {{undo}} WHERE {_UNDER}", *_under(token, path, path))
        super().close(changes, token)


class SubProcess(Scope):
    """A sub-process or a transaction."""

    kind = "subprocess"

    def path(self, changes: Changes, token: Token) -> int:
        return changes.number()

    def close(self, changes: Changes, token: Token) -> None:
        self.clear(changes, token)
        if "cancelled" in token.data:
            self._leave_cancelled(changes, token)
            return
        if "first_undo" in token.data and not self.compensator:
            hand_up(changes, token, token.data["path"], token.data["first_undo"])
        self.passed(changes, token)
        self.finish(changes, token)

    def cancel(self, changes: Changes, token: Token) -> None:
        """Stop the transaction and compensate it. Then it leaves by its cancel boundary."""
        self.clear(changes, token)
        token.data |= {"cancelled": True, "interrupted": True}
        start_undoing(changes, token, f"{token.data['path']}/")

    def _leave_cancelled(self, changes: Changes, token: Token) -> None:
        found = find_catcher(changes, token, "cancel", None)
        assert found
        found[0].react(changes, found[1], {})


class Compensate(Element):
    """A compensation throw or end event, for one `activity` or for its whole scope."""

    kind = "throw"
    activity = ""

    def enter(self, changes: Changes, token: Token) -> None:
        self.passed(changes, token)
        start_undoing(changes, token, f"{path_of(changes, token)}/" + (self.activity and f"{self.activity}/"))


class Cancel(Element):
    """A cancel end event."""

    kind = "throw"

    def enter(self, changes: Changes, token: Token) -> None:
        self.passed(changes, token)
        scope = scopes_of(changes, token)[0]
        transaction = changes.node(scope)
        assert isinstance(transaction, SubProcess)
        transaction.cancel(changes, scope)
