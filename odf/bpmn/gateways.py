"""Splits and joins."""

from dataclasses import dataclass

from odf.bpmn.model import Element, locals_of, stir
from odf.bpmn.sandbox import Script
from odf.bpmn.scopes import detours
from odf.bpmn.scripts import Scripts
from odf.bpmn.state import Arrived, Joining
from odf.core import TaskError, TaskOutput
from odf.engine import ENTER, Attempt, Changes, Move, Outcome, State, Token


class Split(Element):
    """Takes the flows whose conditions hold, or only the first if it is `exclusive`; failing any, the default."""

    kind = "gateway"

    def __init__(
        self, id: str, name: str, conditions: dict[int, Script | None], default: int | None, exclusive: bool,
        scripts: Scripts,
    ) -> None:  # fmt: skip
        super().__init__(id, name)
        self._conditions, self._exclusive, self._scripts = conditions, exclusive, scripts
        self._default = [] if default is None else [default]
        self.works = any(conditions.values())
        if default is None:
            self.unskippable = f"'{id}' has no default flow to go on by; retry it with corrected data, or abort"

    def enter(self, changes: Changes, token: Token) -> None:
        self.passed(changes, token)
        self.take(changes, token, self.fixed_exits())

    def fixed_exits(self) -> list[int]:
        """Those that it takes if it has no conditions."""
        return list(self._conditions)[: 1 if self._exclusive else None] or self._default

    def execute(self, attempt: Attempt) -> TaskOutput:
        if not self.works:
            return ENTER
        exits = []
        for place, condition in self._conditions.items():
            if condition is None or self._scripts.holds(attempt, condition):
                exits.append(place)
                if self._exclusive:
                    break
        if not exits and not self._default:
            message = f"no condition after '{self.name}' holds, and it has no default flow"
            raise TaskError("NO_MATCHING_FLOW", message, retryable=False)
        return Take(exits or self._default)

    def proceed(self, changes: Changes, token: Token) -> None:
        self.take(changes, token, self._default)


@dataclass(slots=True)
class Take(Move):
    exits: list[int]

    def apply(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        node = changes.node(token)
        assert isinstance(node, Element)
        node.take(changes, token, self.exits)


class Join(Element):
    """A parallel join. Tokens wait at it with the flow that they came by."""

    kind = "gateway"
    flows = 0

    def look(self, changes: Changes, scope: Token) -> bool:
        """Go on if all that it waits for has come."""
        tokens = changes.children(scope)
        arrived = {
            one.data[Arrived].via: one for one in reversed(tokens) if one.node == self.id and Arrived in one.data
        }
        if not arrived or not self.is_complete(set(arrived), tokens):
            return False
        token, *others = sorted(arrived.values(), key=lambda one: one.id)
        for other in others:
            changes.remove(other)
        token.seed, token.data = arrived[min(arrived)].seed, State()
        for own in locals_of(scope):
            token.data.put(own)
        self.passed(changes, token)
        self.proceed(changes, token)
        return True

    def is_complete(self, filled: set[int], tokens: list[Token]) -> bool:
        return len(filled) == self.flows


class InclusiveJoin(Join):
    """Waits while a token can still reach one of its empty flows, and none of its filled ones."""

    reach: dict[str, set[int]]
    """For each node, the flows that can be reached from it without passing this gateway."""

    def is_complete(self, filled: set[int], tokens: list[Token]) -> bool:
        # A bot task's fallbacks are named `task>fallback`.
        reaches = (self.reach.get(one.node.partition(">")[0]) for one in tokens if one.node != self.id)
        return not any(reach and reach.isdisjoint(filled) for reach in reaches)


class Arrival(Element):
    """The end of one flow into a join."""

    kind = "passage"

    def __init__(self, id: str, join: Join) -> None:
        super().__init__(id, join.name)
        self.join, self.via = join, join.flows
        join.flows += 1

    def enter(self, changes: Changes, token: Token) -> None:
        guards = detours(changes, token)
        scope = changes.parent(guards[-1] if guards else token)
        assert scope
        if guards:  # an error path ends where it meets other flows
            changes.spawn(scope, self.id, *locals_of(token), seed=guards[-1].seed)
            changes.end(token)
            return
        token.node = self.join.id
        token.data.put(Arrived(self.via))
        changes.wait(token, "join")
        if isinstance(self.join, InclusiveJoin):
            scope.data.put(Joining(sorted({*scope.data.need(Joining).joins, self.join.id})))
            changes.save(scope)
            stir(changes, scope)
        elif not self.join.look(changes, scope):
            stir(changes, scope)


def look_again(changes: Changes, scope: Token) -> None:
    """Tokens have moved in a scope where some wait at inclusive joins."""
    for join_id in scope.data[Joining].joins if Joining in scope.data else ():
        join = changes.graph(scope).nodes[join_id]
        if isinstance(join, Join) and join.look(changes, scope):
            return  # that stirs the scope again
