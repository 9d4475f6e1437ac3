"""A node whose token waits while its children do the work and watch for events."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from odf.core import TaskOutput
from odf.engine import GONE, Attempt, Changes, Move, Outcome, Piece, Token, stopping
from odf.flow.node import FlowNode, Then, digest
from odf.flow.waits import Watcher


@dataclass(slots=True)
class Hosting(Piece):
    """How many of the token's children only watch for an event."""

    stored_as = "flow.hosting"
    watchers: int = 0


@dataclass(slots=True)
class Watching(Piece):
    stored_as = "flow.watching"


class Host(FlowNode):
    """Starts a child for each watcher, and those that work. It is done when only watchers are left."""

    watchers: tuple[Watcher, ...] = ()

    def watch(self, watchers: Sequence[Watcher]) -> None:
        self.watchers = tuple(one for one in watchers if one.trigger.watched)
        self.works = any(one.trigger.is_computed for one in self.watchers)

    def layout(self) -> object:
        return len(self.watchers)

    def enter(self, changes: Changes, token: Token) -> None:
        self.open(changes, token, [None] * len(self.watchers))

    def execute(self, attempt: Attempt) -> TaskOutput:
        """Timers and conditions are evaluated first, so that one that holds already comes before any work."""
        return Open([one.trigger.evaluate(attempt) for one in self.watchers], digest(attempt.token))

    def open(self, changes: Changes, token: Token, evaluated: list[Any]) -> None:
        self.wait_for_children(changes, token)
        token.data.put(Hosting(len(self.watchers)))
        come = []
        for watcher, value in zip(self.watchers, evaluated, strict=True):
            child = changes.spawn(token, watcher.id, Watching())
            if watcher.trigger.arm(changes, child, value):
                come.append((watcher, child))
        self.start_work(changes, token)
        for watcher, child in come:
            if child.state != GONE:
                watcher.fire(changes, child, {})

    def start_work(self, changes: Changes, token: Token) -> None:
        raise NotImplementedError

    def look_again(self, changes: Changes, token: Token) -> None:
        """The variables changed while its watchers were being evaluated."""

    def child_ended(self, changes: Changes, token: Token, child: Token) -> None:
        hosting = token.data[Hosting]
        hosting.watchers -= Watching in child.data
        if token.pending == hosting.watchers:
            self.close(changes, token)

    def cut_short(self, changes: Changes, token: Token) -> None:
        token.data.put(Hosting())

    def close(self, changes: Changes, token: Token) -> None:
        token.data.put(Hosting())
        stopping.stop_below(changes, token, Then(self.id), "cancelled")


@dataclass(slots=True)
class Open(Move):
    evaluated: list[Any]
    seen: int
    event = None

    def apply(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        node = changes.node(token)
        assert isinstance(node, Host)
        is_stale = self.seen != digest(token)
        node.open(changes, token, self.evaluated)
        if is_stale:
            node.look_again(changes, token)
