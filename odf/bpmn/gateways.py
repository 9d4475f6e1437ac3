"""Splits and joins."""

from odf.bpmn.model import Element, stir
from odf.bpmn.scopes import detours
from odf.bpmn.state import Arrived, Joining
from odf.bpmn.variables import given_to_all
from odf.engine import Changes, State, Token
from odf.flow.branches import Branch


class Split(Branch, Element):
    """A gateway's flows, or an activity's."""

    kind = "gateway"
    forks = False
    """Whether it can take several flows at once."""

    unskippable = (
        "a gateway chooses the way, so it can't be skipped; retry it, with corrected data if need be, or abort"
    )


class Join(Element):
    """A parallel join. Tokens wait at it with the flow that they came by."""

    kind = "gateway"
    flows = 0
    sources: tuple[str, ...] = ()
    """Where each flow comes from."""
    reach: dict[str, set[int]]
    """For each node, the flows that can be reached from it without passing this gateway."""

    def layout(self) -> object:
        return self.flows, self.sources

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
        kept = given_to_all(scope, [token, *others])
        token.seed, token.data = arrived[min(arrived)].seed, State()
        for own in kept:
            token.data.put(own)
        self.passed(changes, token)
        self.proceed(changes, token)
        return True

    def is_complete(self, filled: set[int], tokens: list[Token]) -> bool:
        return len(filled) == self.flows


class InclusiveJoin(Join):
    """Waits while a token can still reach one of its empty flows, and none of its filled ones."""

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
            changes.spawn(scope, self.id, *token.data.inherited(), seed=guards[-1].seed)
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
