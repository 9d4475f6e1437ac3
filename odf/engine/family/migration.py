"""Moving live records to today's definition, each whole or not at all."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from odf.core import Failure
from odf.engine.commit.changes import Changes
from odf.engine.commit.rows import READY, WAITING, Routed, Token
from odf.engine.definition.graph import Graph, Missing, Node
from odf.engine.family import actions, errors, kin, names
from odf.engine.family.effects import UNDO, Doubt, Effect
from odf.engine.family.errors import OpenError
from odf.engine.family.stopping import Stopped, Stopping
from odf.engine.family.undo_log import Rewind

RUNNING = "a step is running"
_ACTS = ("task", "manual", "split", "join", "call", "wait", "sleep", "catch", "throw")


@dataclass(eq=False)
class Way:
    """From an earlier definition to today's. `told` is what a person has said of renamed steps."""

    old: Graph
    new: Graph
    told: Mapping[str, str]
    _obstacles: dict[str, str | None] = field(default_factory=dict)

    @cached_property
    def successors(self) -> dict[str, str]:
        old, new, pairs = self.old, self.new, dict[str, str]()
        found = old.successors_in(new)
        for was, id in self.told.items():  # with their parts, such as fallbacks, cases and boundaries
            parts = (one for one in old.own_steps() if one == was or one.startswith((f"{was}>", f"{was} ")))
            pairs |= {one: id + one[len(was) :] for one in parts if one == was or one not in found}
        pairs = {was: id for was, id in pairs.items() if id in new.nodes and _is_alike(old.nodes[was], new.nodes[id])}
        return {was: id for was, id in found.items() if was not in self.told and id not in pairs.values()} | pairs

    @cached_property
    def added(self) -> dict[str, set[str]]:
        """Each new step that does something, with all that comes after it."""
        kept, new = set(self.successors.values()), self.new
        steps = (id for id in new.own_steps() if id not in kept and new.nodes[id].kind in _ACTS and ">" not in id)
        return {id: new.onward_from(id) for id in steps}

    def obstacle(self, step: str) -> str | None:
        """Why a token at this step can't come along."""
        if step not in self._obstacles:
            self._obstacles[step] = self._unlike(step) or self._reordered(step)
        return self._obstacles[step]

    def _reordered(self, step: str) -> str | None:
        """It must neither pass a step that lay ahead of it, nor come to one again."""
        if getattr(self.old.nodes[step], "was", None) == "unknown":
            return None
        before, now = self.old.onward_from(step), self.new.onward_from(self.successors[step])
        for was, id in self.successors.items():
            if (was in before) != (id in now) and self.new.nodes[id].kind in _ACTS and ">" not in id:
                return f"'{id}' is {'ahead of' if id in now else 'no longer ahead of'} '{step}' now"
        return None

    def _unlike(self, step: str) -> str | None:
        if (id := self.successors.get(step)) is None:
            return f"'{step}' is gone; name its successor with --map"
        scope, old = self.old.scope_of(step), self.old.nodes[step]
        if (scope and self.successors.get(scope, scope)) != self.new.scope_of(id):
            return f"'{step}' is inside other steps or events now"
        if not isinstance(old, Missing) and old.layout() != self.new.nodes[id].layout():
            return f"'{step}' waits for something else now"
        return None

    def passed(self, steps: list[str]) -> list[str]:
        """The new steps that lie behind a record whose tokens are at these."""
        ids = [self.successors[step] for step in steps]
        inner = set(map(self.new.scope_of, ids))
        ahead = set[str]().union(*(self.new.onward_from(id) for id in ids if id not in inner))
        return [
            id
            for id, after in self.added.items()
            if id not in ahead and (self.new.scope_of(id) in ids or not after.isdisjoint(ids))
        ]


def _is_alike(old: Node, new: Node) -> bool:
    return (old.was if isinstance(old, Missing) else old.kind) in (new.kind, "unknown")


def obstacle(way: Way, tokens: list[Token]) -> str | None:
    """Why the record with these tokens stays as it is."""
    for token in tokens:
        data = token.data
        if token.node == UNDO or Stopped in data or Stopping in data or kin.Ending in token.record.txn.data:
            return "it is being stopped or undone"
        if Rewind in data:
            return "steps of it were undone; retry it first"
        if reason := next(filter(None, map(way.obstacle, _steps_of(token))), None):
            return reason
    return RUNNING if any(token.owner for token in tokens) else None


def _steps_of(token: Token) -> Iterator[str]:
    yield token.node
    if doubt := token.data.get(Doubt):
        yield doubt.node
    if (effect := token.data.get(Effect)) and effect.done_by:
        yield effect.done_by


def hold(changes: Changes, way: Way, tokens: list[Token]) -> None:
    """A record stays behind. If workers leave its step alone and none has the code, it becomes an error."""
    for token in tokens:
        node, catalog = changes.node(token), changes.engine.catalog
        is_due = token.state == WAITING and token.due is not None and token.due <= changes.now + Missing.PUT_OFF
        if (
            (token.state == READY or is_due)
            and isinstance(node, Missing)
            and not catalog.has_worker(changes.link, way.old)
        ):
            errors.open_error(changes, token, Failure.of(node.error(token)))


def migrate(changes: Changes, way: Way, records: list[list[Token]]) -> None:
    """Each record is given as its tokens, the main one first."""
    for tokens in records:
        _carry_record(changes, way, tokens)
    numbers = [tokens[0].record_id for tokens in records]
    tops = list({kin.top_of(tokens[0].record.txn) for tokens in records})
    sql = "SELECT id, node, scope, record_id FROM {effect} WHERE top_id {in} AND definition = ?"
    migrated = set(numbers)
    for number, was, scope, record in changes.query(sql, tops, way.old.hash):
        if record in migrated and (id := way.successors.get(was)):
            scope = "/".join(part if part.isdigit() else way.successors.get(part, part) for part in scope.split("/"))
            changes.update("effect", number, definition=way.new.hash, node=id, scope=scope)
    failed = {token.data[OpenError].id: token for tokens in records for token in tokens if OpenError in token.data}
    held = "SELECT id FROM {error} WHERE id {in} AND code = 'MISSING_STEP' AND in_doubt = 0"
    for (number,) in changes.query(held, list(failed)) if failed else ():
        actions.retry(changes, failed[number], named=False)


def _carry_record(changes: Changes, way: Way, tokens: list[Token]) -> None:
    txn, successors = tokens[0].record.txn, way.successors
    passed = way.passed([token.node for token in tokens]) if way.added else []
    names.carry(txn, way.old, way.new, successors)
    if tokens[0].id == txn.id:
        txn.data.rename(successors)
    changes.save(txn)
    changes.redefine(tokens[0], way.new)
    for token in tokens:
        was, token.node = token.node, successors[token.node]
        token.queue = changes.node(token).queue
        token.data.rename(successors)
        if (routed := token.data.get(Routed)) and routed.failure.code == "MISSING_STEP":
            token.data.pop(Routed)
        changes.save(token)
        if was != token.node and OpenError in token.data:
            changes.update("error", token.data[OpenError].id, step=token.node)
        for listener in changes.engine.listeners:
            listener.migrated(changes, token, was)
    changes.timed = True  # a step that was left alone may run now
    changes.log("operator.migrate", tokens[0], **{"passed": passed} if passed else {})  # type: ignore[arg-type]
