"""Catch events: in a flow, on a boundary, behind an event-based gateway, or at the start of an event sub-process."""

import zlib
from dataclasses import dataclass
from typing import Any

from odf.bpmn.model import Element, Then, locals_of, stir
from odf.bpmn.state import Fired, LastValue
from odf.bpmn.triggers import Condition, Thrown, Trigger
from odf.bpmn.variables import share
from odf.core import TaskOutput, values
from odf.engine import Attempt, Changes, Move, Outcome, Token, seeds, stopping


class Catch(Element):
    """An intermediate catch event or a receive task: the token that came here waits."""

    kind = "catch"

    def __init__(self, id: str, name: str, trigger: Trigger, interrupts: bool = True) -> None:
        super().__init__(id, name)
        self.trigger, self.interrupts, self.works = trigger, interrupts, trigger.script is not None

    def enter(self, changes: Changes, token: Token) -> None:
        self.arm(changes, token, None)

    def execute(self, attempt: Attempt) -> TaskOutput:
        return Arm(self.trigger.evaluate(attempt), digest(attempt.token))

    def arm(self, changes: Changes, token: Token, value: Any) -> None:
        if self.trigger.arm(changes, token, value):
            self.fire(changes, token, {})

    def resume(self, changes: Changes, token: Token) -> None:
        self.fire(changes, token, {})

    def fire(self, changes: Changes, token: Token, payload: values.Variables) -> None:
        """What the token waited for has come."""
        self.receive(changes, token, payload)
        self.finish(changes, token)

    def receive(self, changes: Changes, token: Token, payload: values.Variables) -> None:
        share(changes, token, payload)
        self.passed(changes, token)


@dataclass(slots=True)
class Arm(Move):
    value: Any
    seen: int
    event = None
    urgent = True  # it may interrupt a step that is already claimed

    def apply(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        node = changes.node(token)
        assert isinstance(node, Catch)
        if isinstance(node.trigger, Condition) and not self.value and self.seen != digest(token):
            token.data.put(LastValue(False))
            changes.ready(token)
        else:
            node.arm(changes, token, self.value)


def digest(token: Token) -> int:
    """Tells whether the variables have changed since a condition was evaluated."""
    return zlib.crc32(token.record.variables.encode())


class Watcher(Catch):
    """A catch event that acts on another token, its owner. A child of the owner waits for it, unless it is thrown."""

    def fire(self, changes: Changes, token: Token, payload: values.Variables) -> None:
        owner = changes.parent(token)
        assert owner
        goes_on = self.interrupts or self.trigger.rearm(changes, token)
        self.react(changes, owner, payload)
        if not goes_on:
            changes.end(token)

    def proceed(self, changes: Changes, token: Token) -> None:
        """An operator skips a condition that failed: it is no longer watched."""
        changes.end(token)

    def catches(self, kind: str, code: str | None) -> bool:
        caught = self.trigger
        return isinstance(caught, Thrown) and caught.kind == kind and code in (caught.code, caught.code or caught.name)

    def react(self, changes: Changes, owner: Token, payload: values.Variables) -> None:
        raise NotImplementedError

    def set_out(self, changes: Changes, token: Token, payload: values.Variables) -> None:
        """Send a token down this event's flow."""
        token.node = self.id
        self.receive(changes, token, payload)
        self.take(changes, token, [0])

    def next_seed(self, changes: Changes, scope: Token, base: str) -> str:
        """For a branch that this event starts in `scope`."""
        counts = scope.data.need(Fired).counts
        counts[self.id] = counts.get(self.id, 0) + 1
        return seeds.derive(base, self.id, counts[self.id])


class Boundary(Watcher):
    """A boundary event. The events behind an event-based gateway are interrupting boundaries of the gateway."""

    def react(self, changes: Changes, owner: Token, payload: values.Variables) -> None:
        if self.interrupts:
            stopping.stop_below(changes, owner, Then(self.id, payload), "caught")
        else:
            scope = changes.parent(owner)
            assert scope
            stir(changes, scope)
            seed = self.next_seed(changes, scope, owner.seed)
            self.set_out(changes, changes.spawn(scope, self.id, *locals_of(owner), seed=seed), payload)

    def stopped(self, changes: Changes, token: Token, payload: values.Variables) -> None:
        self.set_out(changes, token, payload)
