"""Compensation, on the engine's undos, so that an operator's abort runs the handlers too.

An undo's scope is `path/activity/`, where the path numbers one run of a process or sub-process. When a sub-process
completes, its undos move under its own activity in the scope around it, and only then can they be reached from there.
"""

from dataclasses import dataclass

import orjson

from odf.bpmn.model import Element, path_of, scopes_of
from odf.bpmn.scopes import Scope
from odf.bpmn.state import Handled, Run
from odf.bpmn.throwing import find_catcher
from odf.core import values
from odf.engine import Changes, Locals, Sequel, Token, Undo, start_undoing, stopping, undo_log
from odf.flow.calls import Calling
from odf.flow.hosts import Hosting


def hand_up(changes: Changes, token: Token, path: int, first: int) -> None:
    """The activity at `token` has completed, and the undos under `path` are now its own."""
    undo_log.move_scope(changes, token, f"{path}/", changes.node(token).undo_scope(changes, token, first))


class Compensator(Scope):
    """Runs an activity's compensation handler, which sees that activity's own results and loop variables."""

    kind = "compensation"

    def keep(self, changes: Changes, token: Token, results: values.Variables) -> None:
        own, data = {name: value for name, value in token.locals.items() if name != "_lastError"}, token.data
        inner = data[Run].path if Run in data else data[Calling].record if Calling in data else None
        undo_log.keep_handled(changes, token, changes.node(token).variables(token), Handled(own | results, inner))

    def start(self, changes: Changes, token: Token, undo: Undo) -> None:
        changes.wait(token)
        if undo.record_id == token.record_id:
            child = changes.spawn(token, self.id)
        else:  # a called process's, whose record has ended
            graph, terms = changes.engine.catalog.by_hash[undo.definition], (token.role, 0, token, token.seed)
            child = changes.start_record(token.record.txn, graph, undo.input, self.id, *terms)
        handled = child.data.put(Handled(**orjson.loads(undo.result or "")))
        child.data.put(Locals(child.locals | handled.locals))

    def path(self, changes: Changes, token: Token) -> int:
        return token.data[Handled].inner or changes.number()

    def stopped(self, changes: Changes, token: Token, payload: values.Variables) -> None:
        """A handler stands for all that its activity did, so what it left uncompensated inside is dropped."""
        path = token.data[Run].path
        undo_log.drop_scope(changes, token, f"{path}/")
        super().stopped(changes, token, payload)


class SubProcess(Scope):
    """A sub-process or a transaction."""

    kind = "subprocess"

    def path(self, changes: Changes, token: Token) -> int:
        return changes.number()

    def stopped(self, changes: Changes, token: Token, payload: values.Variables) -> None:
        run = token.data[Run]
        if run.cancelled:
            found = find_catcher(changes, token, "cancel", None)
            assert found
            found[0].react(changes, found[1], {})
            return
        if run.first_undo and not self.compensator:
            hand_up(changes, token, run.path, run.first_undo)
        self.passed(changes, token)
        self.finish(changes, token)

    def cancel(self, changes: Changes, token: Token) -> None:
        """Stop the transaction and compensate it. Then it leaves by its cancel boundary."""
        run = token.data[Run]
        run.cancelled = run.interrupted = True
        token.data.put(Hosting())
        stopping.stop_below(changes, token, _CompensateAll(), "cancelled")


@dataclass(slots=True)
class _CompensateAll(Sequel):
    stored_as = "bpmn.cancel"

    def follow(self, changes: Changes, token: Token) -> None:
        start_undoing(changes, token, f"{token.data[Run].path}/")


class CompensationEvent(Element):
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
