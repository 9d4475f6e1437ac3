"""Nodes whose token waits while its children do the work and watch for events."""

from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from operator import is_not
from typing import Any

from odf.bpmn.catching import Boundary, WatchingEvent
from odf.bpmn.model import Element, path_of, stir
from odf.bpmn.state import Detoured, Run, StartedBy
from odf.bpmn.variables import reconsider
from odf.core import values
from odf.engine import Changes, Sequel, Token, kin, stopping
from odf.flow import hosts
from odf.flow.hosts import Hosting, Watching
from odf.flow.node import Then


class HostElement(hosts.Host, Element):
    """Starts a child at each of `entries`."""

    entries: tuple[str, ...] = ()

    def below(self) -> tuple[str, ...]:
        return (*self.entries, *(one.id for one in self.watchers))

    def start_work(self, changes: Changes, token: Token) -> None:
        for entry in self.entries:
            changes.spawn(token, entry)

    def look_again(self, changes: Changes, token: Token) -> None:
        reconsider(changes, token)

    def child_ended(self, changes: Changes, token: Token, child: Token) -> None:
        stir(changes, token)
        super().child_ended(changes, token, child)


class Choice(HostElement):
    """An event-based gateway."""

    kind = "gateway"

    def open(self, changes: Changes, token: Token, evaluated: list[Any]) -> None:
        self.passed(changes, token)
        super().open(changes, token, evaluated)

    def child_ended(self, changes: Changes, token: Token, child: Token) -> None:
        if not token.pending:
            self.take(changes, token, [])


class Guard(HostElement):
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

    def handlers(self, token: Token, below: Token | None) -> list[tuple[WatchingEvent, ...]]:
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


class Scope(HostElement):
    """A process that needs more than one token. Its steps' undos are kept under its `path`."""

    kind = "process"
    starters: tuple[WatchingEvent, ...] = ()
    """The start events of its event sub-processes."""

    def open(self, changes: Changes, token: Token, evaluated: list[Any]) -> None:
        token.data.put(Run(self.path(changes, token)))
        super().open(changes, token, evaluated)

    def below(self) -> tuple[str, ...]:
        return (*super().below(), *(one.scope for one in self.starters if isinstance(one, Starter)))

    def path(self, changes: Changes, token: Token) -> int:
        return token.record_id

    def handlers(self, token: Token, below: Token | None) -> list[tuple[WatchingEvent, ...]]:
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


class Starter(WatchingEvent):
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
