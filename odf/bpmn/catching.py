"""Catch events: in a flow, on a boundary, behind an event-based gateway, or at the start of an event sub-process."""

from typing import Any

from odf.bpmn.model import Element, stir
from odf.bpmn.state import Fired, LastValue
from odf.bpmn.triggers import Condition, Thrown
from odf.bpmn.variables import share
from odf.core import values
from odf.engine import Changes, Token, seeds
from odf.flow import waits


class Catch(waits.WaitNode, Element):
    """An intermediate catch event or a receive task."""

    def arm(self, changes: Changes, token: Token, value: Any, is_stale: bool = False) -> None:
        if isinstance(self.trigger, Condition) and not value and is_stale:
            token.data.put(LastValue(False))
            changes.ready(token)
        else:
            super().arm(changes, token, value)

    def receive(self, changes: Changes, token: Token, payload: values.Variables) -> None:
        share(changes, token, payload)
        self.passed(changes, token)


class WatchingEvent(waits.Watcher, Catch):
    """A child of its owner waits for it, unless it is thrown."""

    def catches(self, kind: str, code: str | None) -> bool:
        caught = self.trigger
        return isinstance(caught, Thrown) and caught.kind == kind and code in (caught.code, caught.code or caught.name)

    def next_seed(self, changes: Changes, scope: Token, base: str) -> str:
        """For a branch that this event starts in `scope`."""
        counts = scope.data.need(Fired).counts
        counts[self.id] = counts.get(self.id, 0) + 1
        return seeds.derive(base, self.id, counts[self.id])


class Boundary(WatchingEvent):
    """A boundary event. The events behind an event-based gateway are interrupting boundaries of the gateway."""

    def react(self, changes: Changes, owner: Token, payload: values.Variables) -> None:
        if self.interrupts:
            super().react(changes, owner, payload)
        else:
            scope = changes.parent(owner)
            assert scope
            stir(changes, scope)
            seed = self.next_seed(changes, scope, owner.seed)
            self.set_out(changes, changes.spawn(scope, self.id, *owner.data.inherited(), seed=seed), payload)
