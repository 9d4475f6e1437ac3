"""Errors and escalations climb from where they are thrown to the nearest event that catches them."""

from dataclasses import dataclass, replace
from itertools import chain

from odf.bpmn.catching import WatchingEvent
from odf.bpmn.model import Element, scopes_of
from odf.bpmn.scopes import Scope
from odf.core import Failure, InDoubt
from odf.engine import GONE, UNDO, Attempt, Changes, Course, Doubt, Move, Outcome, Token, doubts, kin


def find_catcher(
    changes: Changes, token: Token, kind: str, code: str | None, catch_all: bool = True
) -> tuple[WatchingEvent, Token] | None:
    """The event, and the token that it acts on. Nothing gets out of a compensation handler."""
    below = None
    for one in chain([token], kin.ancestors(changes, token)):
        node = changes.node(one)
        if one.node == UNDO:
            break
        for handlers in node.handlers(one, below) if isinstance(node, Element) else ():
            for wanted in (code, None) if catch_all else (code,):
                if found := next((handler for handler in handlers if handler.catches(kind, wanted)), None):
                    return found, one
        below = one
    return None


def throw_error(changes: Changes, token: Token, failure: Failure, counts: bool) -> None:
    """An event that catches waives any doubt. That of a step that can't be repeated is caught only by its code."""
    doubt, asks = token.data.get(Doubt), failure.is_a(InDoubt)
    may_catch = asks or not doubt or doubt.repeatable
    if may_catch and (found := find_catcher(changes, token, "error", failure.code, catch_all=not asks)):
        doubts.waive(changes, token)
        doubts.leave(changes, token)
        error = {"errorCode": failure.code, "errorMessage": failure.message}
        changes.log("error.caught", token, code=failure.code, message=f"caught by '{found[0].id}'")
        found[0].react(changes, found[1], {"_lastError": error})
        return
    calls = [f"{one.process}/{one.node}" for one in kin.ancestors(changes, token) if changes.node(one).kind == "call"]
    if calls:
        failure = replace(failure, message=f"{failure.message} (called from {' > '.join(reversed(calls))})")
    changes.fail(token, failure, "module", counts)


class Throw(Move):
    course = Course.ASKS

    def apply(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        assert outcome.failure
        throw_error(changes, token, outcome.failure, counts=False)


@dataclass(frozen=True)
class Catchable:
    """A node's last recovery. `codes` are what the events around it catch, with `None` for all."""

    codes: frozenset[str | None] = frozenset()

    def __call__(self, attempt: Attempt, failure: Failure) -> Move | None:
        token = attempt.token
        may_be_called = token.parent_id is not None and token.record_id != token.record.txn_id
        return Throw() if may_be_called or None in self.codes or failure.code in self.codes else None


class ErrorEnd(Element):
    kind = "throw"

    def __init__(self, id: str, name: str, failure: Failure) -> None:
        super().__init__(id, name)
        self._failure = failure

    def enter(self, changes: Changes, token: Token) -> None:
        self.passed(changes, token)
        throw_error(changes, token, self._failure, counts=True)


class EscalationEvent(Element):
    """An event that throws an escalation. One that nothing catches has no effect."""

    kind = "throw"
    code: str | None = None

    def enter(self, changes: Changes, token: Token) -> None:
        self.passed(changes, token)
        if found := find_catcher(changes, token, "escalation", self.code):
            found[0].react(changes, found[1], {})
        if token.state != GONE:
            self.proceed(changes, token)


class Terminate(Element):
    """Ends the process or sub-process that it stands in."""

    kind = "throw"

    def enter(self, changes: Changes, token: Token) -> None:
        self.passed(changes, token)
        for scope in scopes_of(changes, token)[:1]:
            node = changes.node(scope)
            assert isinstance(node, Scope)
            node.close(changes, scope)
        if token.state != GONE:
            self.proceed(changes, token)
