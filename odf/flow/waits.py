"""Waiting for something: in a token's own way, or beside the work that it may interrupt."""

from dataclasses import dataclass
from typing import Any, ClassVar

from odf.core import TaskOutput, values
from odf.engine import Attempt, Changes, Move, Outcome, Token, stopping
from odf.flow.node import FlowNode, Then, digest


class Trigger:
    """What is waited for."""

    watched: ClassVar[bool] = True
    """Whether a token waits for it. The others are found by what is thrown."""

    @property
    def is_computed(self) -> bool:
        """If so, a worker must `evaluate` it before a token can wait."""
        return False

    def evaluate(self, attempt: Attempt) -> Any:
        return None

    def arm(self, changes: Changes, token: Token, value: Any) -> bool:
        """Have the token wait. True if what it waits for is so already."""
        raise NotImplementedError

    def rearm(self, changes: Changes, token: Token) -> bool:
        """It has come, and interrupted nothing: wait for the next time. False if there is none."""
        self.arm(changes, token, True)
        return True

    def came_before(self, changes: Changes, token: Token) -> values.Variables | None:
        """What it brought to this step before the record started over, if that stands."""
        return None

    def came(self, changes: Changes, token: Token, payload: values.Variables) -> None:
        """Keep what `came_before` needs."""


class WaitNode(FlowNode):
    """The token that came here waits."""

    kind = "catch"

    def __init__(self, id: str, name: str, trigger: Trigger, interrupts: bool = True) -> None:
        super().__init__(id, name)
        self.trigger, self.interrupts, self.works = trigger, interrupts, trigger.is_computed

    def layout(self) -> object:
        return type(self.trigger), getattr(self.trigger, "key", None), self.interrupts

    def enter(self, changes: Changes, token: Token) -> None:
        self.arm(changes, token, None)

    def execute(self, attempt: Attempt) -> TaskOutput:
        return Arm(self.trigger.evaluate(attempt), digest(attempt.token))

    def arm(self, changes: Changes, token: Token, value: Any, is_stale: bool = False) -> None:
        if (payload := self.trigger.came_before(changes, token)) is not None:
            self.fire(changes, token, payload)
        elif self.trigger.arm(changes, token, value):
            self.fire(changes, token, {})

    def resume(self, changes: Changes, token: Token) -> None:
        self.fire(changes, token, {})

    def fire(self, changes: Changes, token: Token, payload: values.Variables) -> None:
        """What the token waited for has come."""
        self.trigger.came(changes, token, payload)
        self.receive(changes, token, payload)
        self.finish(changes, token)

    def receive(self, changes: Changes, token: Token, payload: values.Variables) -> None:
        changes.assign(token, payload)
        self.passed(changes, token)


@dataclass(slots=True)
class Arm(Move):
    value: Any
    seen: int
    event = None
    urgent = True  # it may interrupt a step that is already claimed

    def apply(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        node = changes.node(token)
        assert isinstance(node, WaitNode)
        node.arm(changes, token, self.value, is_stale=self.seen != digest(token))


class Watcher(WaitNode):
    """Acts on another token, its owner: by default it stops the owner's work, and sends the owner down its own exit."""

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

    def react(self, changes: Changes, owner: Token, payload: values.Variables) -> None:
        stopping.stop_below(changes, owner, Then(self.id, payload), "caught")

    def stopped(self, changes: Changes, token: Token, payload: values.Variables) -> None:
        self.set_out(changes, token, payload)

    def set_out(self, changes: Changes, token: Token, payload: values.Variables) -> None:
        token.node = self.id
        self.receive(changes, token, payload)
        self.take(changes, token, [0])
