"""Nodes whose token waits while its children do the work and watch for events."""

from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from odf.bpmn.catching import Boundary, Watcher, digest
from odf.bpmn.model import Element, ancestors, locals_of, stir
from odf.bpmn.variables import reconsider
from odf.core import TaskOutput, values
from odf.engine import Attempt, Changes, Move, Outcome, Token
from odf.engine.rows import GONE


class Host(Element):
    """Starts a child at each of `entries`, and one for each watcher. It is done when only watchers are left."""

    entries: tuple[str, ...] = ()
    watchers: tuple[Watcher, ...] = ()

    def watch(self, watchers: list[Watcher]) -> None:
        self.watchers = tuple(one for one in watchers if one.trigger.watched)
        self.works = any(one.trigger.script for one in self.watchers)

    def enter(self, changes: Changes, token: Token) -> None:
        self.open(changes, token, [None] * len(self.watchers))

    def execute(self, attempt: Attempt) -> TaskOutput:
        """Timers and conditions are evaluated first, so that one that holds already comes before any work."""
        return Open([one.trigger.evaluate(attempt) for one in self.watchers], digest(attempt.token))

    def open(self, changes: Changes, token: Token, evaluated: list[Any]) -> None:
        changes.wait(token)
        token.data["watchers"], come = len(self.watchers), []
        for watcher, value in zip(self.watchers, evaluated, strict=True):
            child = changes.spawn(token, watcher.id, {"watching": True})
            if watcher.trigger.arm(changes, child, value):
                come.append((watcher, child))
        for entry in self.entries:
            changes.spawn(token, entry)
        for watcher, child in come:
            if child.state != GONE:
                watcher.fire(changes, child, {})

    def child_ended(self, changes: Changes, token: Token, child: Token) -> None:
        token.data["watchers"] -= "watching" in child.data
        if token.pending == token.data["watchers"]:
            self.close(changes, token)
        else:
            stir(changes, token)

    def clear(self, changes: Changes, token: Token) -> None:
        """Cancel all of its children."""
        if token.pending:
            changes.release(token, "cancelled")
        token.data["watchers"] = 0

    def close(self, changes: Changes, token: Token) -> None:
        self.clear(changes, token)
        self.proceed(changes, token)


@dataclass(slots=True)
class Open(Move):
    evaluated: list[Any]
    seen: int
    event = None

    def apply(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        node = changes.node(token)
        assert isinstance(node, Host)
        stale = self.seen != digest(token)
        node.open(changes, token, self.evaluated)
        if stale:
            reconsider(changes, token)


class Choice(Host):
    """An event-based gateway."""

    kind = "gateway"

    def open(self, changes: Changes, token: Token, evaluated: list[Any]) -> None:
        self.passed(changes, token)
        super().open(changes, token, evaluated)

    def child_ended(self, changes: Changes, token: Token, child: Token) -> None:
        if not token.pending:
            self.take(changes, token, [])


class Guard(Host):
    """Around an activity whose boundary events wait for something, or leave it open after an error."""

    kind = "boundaries"

    def open(self, changes: Changes, token: Token, evaluated: list[Any]) -> None:
        below = token
        for guard in detours(changes, token):
            if guard.node == self.id:
                changes.cancel(below)
                del guard.data["detour"]
                changes.spawn(guard, self.entries[0])
                return
            below = guard
        super().open(changes, token, evaluated)

    def handlers(self, token: Token, below: Token | None) -> list[tuple[Watcher, ...]]:
        return [tuple(one for one in self.catchers if one.id != token.data.get("detour"))]

    def close(self, changes: Changes, token: Token) -> None:
        self.clear(changes, token)
        self.take(changes, token, [] if "detour" in token.data else [0])


class Detour(Boundary):
    """BankLingo's non-interrupting error boundary. Its path runs inside the guard, which stays open meanwhile."""

    def react(self, changes: Changes, owner: Token, payload: values.Variables) -> None:
        for child in changes.children(owner):
            if "watching" not in child.data:
                changes.cancel(child)
        owner.data = {"watchers": 0, **owner.data, "detour": self.id}
        changes.wait(owner)
        self.branch(changes, owner, owner, payload)


def detours(changes: Changes, token: Token) -> list[Token]:
    """The guards whose error paths this token is on, the nearest first."""
    return list(takewhile(lambda above: "detour" in above.data, ancestors(changes, token)))


class Scope(Host):
    """A process that needs more than one token. Its steps' undos are kept under its `path`."""

    kind = "process"
    starters: tuple[Watcher, ...] = ()
    """The start events of its event sub-processes."""

    def open(self, changes: Changes, token: Token, evaluated: list[Any]) -> None:
        token.data["path"] = self.path(changes, token)
        super().open(changes, token, evaluated)

    def path(self, changes: Changes, token: Token) -> int:
        return token.record_id

    def handlers(self, token: Token, below: Token | None) -> list[tuple[Watcher, ...]]:
        if below is None or "interrupted" in token.data:
            return [self.catchers]
        return [tuple(one for one in self.starters if one.id != below.data.get("starter")), self.catchers]


class EventScope(Scope):
    """An event sub-process. It compensates, and is compensated, as a part of the scope around it."""

    kind = "subprocess"

    def path(self, changes: Changes, token: Token) -> int:
        return path_of(changes, token)

    def open(self, changes: Changes, token: Token, evaluated: list[Any]) -> None:
        self.passed(changes, token)
        super().open(changes, token, evaluated)


class Starter(Watcher):
    """The start event of an event sub-process."""

    scope: str

    def react(self, changes: Changes, owner: Token, payload: values.Variables) -> None:
        if self.interrupts:
            host = changes.node(owner)
            assert isinstance(host, Host)
            host.clear(changes, owner)
            owner.data["interrupted"] = True
        token = changes.spawn(owner, self.scope, {"starter": self.id, **locals_of(owner)})
        self.receive(changes, token, payload)


def scopes_of(changes: Changes, token: Token) -> list[Token]:
    """The scopes around a token in its own record, the nearest first."""
    above = takewhile(lambda one: one.record_id == token.record_id, ancestors(changes, token))
    return [one for one in above if "path" in one.data]


def path_of(changes: Changes, token: Token) -> int:
    scopes = scopes_of(changes, token)
    return scopes[0].data["path"] if scopes else token.record_id
