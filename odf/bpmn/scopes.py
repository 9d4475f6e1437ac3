"""Nodes whose token waits while its children do the work and watch for events."""

from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from operator import is_not
from typing import Any

from odf.bpmn.catching import Boundary, Watcher, digest
from odf.bpmn.model import Element, Then, path_of, stir
from odf.bpmn.state import Detoured, Hosting, Run, StartedBy, Watching
from odf.bpmn.variables import reconsider
from odf.core import TaskOutput, values
from odf.engine import GONE, Attempt, Changes, Move, Outcome, Sequel, Token, kin, stopping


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
        token.data.put(Hosting(len(self.watchers)))
        come = []
        for watcher, value in zip(self.watchers, evaluated, strict=True):
            child = changes.spawn(token, watcher.id, Watching())
            if watcher.trigger.arm(changes, child, value):
                come.append((watcher, child))
        for entry in self.entries:
            changes.spawn(token, entry)
        for watcher, child in come:
            if child.state != GONE:
                watcher.fire(changes, child, {})

    def child_ended(self, changes: Changes, token: Token, child: Token) -> None:
        hosting = token.data[Hosting]
        hosting.watchers -= Watching in child.data
        if token.pending == hosting.watchers:
            self.close(changes, token)
        else:
            stir(changes, token)

    def close(self, changes: Changes, token: Token) -> None:
        token.data.put(Hosting())
        stopping.stop_below(changes, token, Then(self.id), "cancelled")

    def stopped(self, changes: Changes, token: Token, payload: values.Variables) -> None:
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
                guard.data.pop(Detoured)
                stopping.stop_below(changes, guard, _Reopen(), "cancelled", spare=partial(is_not, below))
                return
            below = guard
        super().open(changes, token, evaluated)

    def handlers(self, token: Token, below: Token | None) -> list[tuple[Watcher, ...]]:
        return [tuple(one for one in self.catchers if Detoured(one.id) != token.data.get(Detoured))]

    def stopped(self, changes: Changes, token: Token, payload: values.Variables) -> None:
        self.take(changes, token, [] if Detoured in token.data else [0])


@dataclass(slots=True)
class _Reopen(Sequel):
    """An error's path has come back to the guard's activity."""

    stored_as = "bpmn.reopen"

    def follow(self, changes: Changes, token: Token) -> None:
        guard = changes.node(token)
        assert isinstance(guard, Guard)
        changes.wait(token)
        changes.spawn(token, guard.entries[0])


class Detour(Boundary):
    """BankLingo's non-interrupting error boundary. Its path runs inside the guard, which stays open meanwhile."""

    def react(self, changes: Changes, owner: Token, payload: values.Variables) -> None:
        owner.data.need(Hosting)
        owner.data.put(Detoured(self.id))
        stopping.stop_below(changes, owner, Then(self.id, payload), "caught", spare=lambda one: Watching in one.data)

    def stopped(self, changes: Changes, token: Token, payload: values.Variables) -> None:
        changes.wait(token)
        self.set_out(changes, changes.spawn(token, self.id), payload)


def detours(changes: Changes, token: Token) -> list[Token]:
    """The guards whose error paths this token is on, the nearest first."""
    return list(takewhile(lambda above: Detoured in above.data, kin.ancestors(changes, token)))


class Scope(Host):
    """A process that needs more than one token. Its steps' undos are kept under its `path`."""

    kind = "process"
    starters: tuple[Watcher, ...] = ()
    """The start events of its event sub-processes."""

    def open(self, changes: Changes, token: Token, evaluated: list[Any]) -> None:
        token.data.put(Run(self.path(changes, token)))
        super().open(changes, token, evaluated)

    def path(self, changes: Changes, token: Token) -> int:
        return token.record_id

    def handlers(self, token: Token, below: Token | None) -> list[tuple[Watcher, ...]]:
        if below is None or token.data[Run].interrupted:
            return [self.catchers]
        return [tuple(one for one in self.starters if StartedBy(one.id) != below.data.get(StartedBy)), self.catchers]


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
            owner.data.put(Hosting())
            owner.data[Run].interrupted = True
            stopping.stop_below(changes, owner, Then(self.id, payload), "cancelled")
        else:
            self.stopped(changes, owner, payload)

    def stopped(self, changes: Changes, token: Token, payload: values.Variables) -> None:
        changes.wait(token)
        seed = self.next_seed(changes, token, changes.seed_below(token))
        self.receive(changes, changes.spawn(token, self.scope, StartedBy(self.id), seed=seed), payload)
