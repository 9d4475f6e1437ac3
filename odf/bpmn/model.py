"""A BPMN process as a graph, and what all of its nodes have in common."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from odf.bpmn.state import Joining, Journal, Run
from odf.core import bulky, values
from odf.engine import Attempt, Changes, Graph, Locals, Token, effects, keeping, kin, seeds
from odf.flow.node import FlowNode

if TYPE_CHECKING:
    from odf.bpmn.catching import WatchingEvent
    from odf.bpmn.compensation import Compensator
    from odf.bpmn.reader.document import Tag
    from odf.engine import Undo


@dataclass(eq=False)
class Model(Graph):
    concurrent: bool = False
    """Whether a record can have several steps under way."""
    conditional: bool = False
    """Whether it has conditional events."""
    calls: "list[tuple[Tag, str]]" = field(default_factory=list)

    def scope_of(self, id: str) -> str | None:
        return self._scopes.get(id.partition(">")[0])

    def onward_from(self, id: str) -> set[str]:
        ahead, around = set[str](), id.partition(">")[0]
        while around:
            ahead, around = ahead | self.after(around), self._scopes.get(around) or ""
        entered = ahead - set(self._around(id))
        return ahead | {one for one in self._scopes if not entered.isdisjoint(self._around(one))}

    def _around(self, id: str) -> list[str]:
        return [scope, *self._around(scope)] if (scope := self.scope_of(id)) else []

    @cached_property
    def _scopes(self) -> dict[str, str | None]:
        scopes, todo = dict[str, str | None](), list[tuple[str | None, str | None]]()
        todo += [(id, None) for id in (self.start, *self.starts.values())]
        while todo:
            id, scope = todo.pop()
            if id and id not in scopes and isinstance(node := self.nodes[id], Element):
                scopes[id] = scope
                watchers = getattr(self.nodes[scope], "watchers", ()) if scope else ()
                onward = scopes[scope] if scope and node in watchers else scope  # a watcher's exit is its owner's way
                todo += [(one, onward) for one in (*self.next.get(id, ()), *(one.id for one in node.catchers))]
                todo += [(one, id) for one in node.below()]
        return scopes


def model_of(changes: Changes, token: Token) -> Model:
    model = changes.graph(token)
    assert isinstance(model, Model)
    return model


class Element(FlowNode):
    """The node of one BPMN element.

    Its id is the BPMN element's. Wrappers and inner parts add a word after a space.
    """

    marks = False
    instanced = False
    """Inside a multi-instance activity."""
    racing = False
    """Inside a sub-process whose instances run side by side."""
    hidden: frozenset[str] = frozenset()
    """The collections of multi-instance activities around it, which are not read for each item unless asked for."""
    feeds_inclusive = False
    """Beside an inclusive join, which must look again whenever a token moves."""
    catchers: "tuple[WatchingEvent, ...]" = ()
    """Its error, escalation and cancel boundary events."""
    compensator: "Compensator | None" = None
    ways: tuple[str, ...] = ()
    """The sequence flow of each exit, where the history would not show otherwise that it was taken."""

    def below(self) -> tuple[str, ...]:
        """Where its token's children start."""
        return ()

    def variables(self, token: Token) -> str:
        text = bulky.without(token.record.variables, self.hidden) if self.hidden else token.record.variables
        return values.merge(text, token.locals) if Locals in token.data else text

    def read(self, attempt: Attempt) -> values.Variables:
        variables = values.decode(attempt.variables)
        return _OnDemand(variables, self.hidden, attempt.token.record.variables) if self.hidden else variables

    def handlers(self, token: Token, below: Token | None) -> "list[tuple[WatchingEvent, ...]]":
        """What may catch something that is thrown here or comes from the child `below`, the nearest first."""
        return [self.catchers]

    def finish(self, changes: Changes, token: Token, results: values.Variables | None = None) -> None:
        """The activity has done its work, which an operator's skip doesn't claim."""
        if self.compensator:
            self.compensator.keep(changes, token, results or {})
            keeping.pass_over(changes, token)
        self.proceed(changes, token)

    def seed_below(self, changes: Changes, token: Token) -> str:
        """Once a handler has undone a sub-process or a call, all inside it is to be done anew."""
        seed = super().seed_below(changes, token)
        effect = effects.identify(changes, token) if self.compensator else effects.Effect()
        return seeds.derive(seed, self.id, effect.turn, effect.times) if effect.turn or effect.times else seed

    def completed_late(self, changes: Changes, token: Token, patch: values.Variables) -> None:
        if self.compensator:
            self.compensator.keep(changes, token, patch)
        token.data.pop(Journal)

    def undo_scope(self, changes: Changes, token: Token, effect: int) -> str:
        """The scopes around it remember the oldest undo, to find them all quickly."""
        for scope in scopes_of(changes, token):
            if effect < ((run := scope.data[Run]).first_undo or effect + 1):
                run.first_undo = effect
                changes.save(scope)
        return f"{path_of(changes, token)}/{self.id}/"

    def start_undo(self, changes: Changes, token: Token, undo: "Undo") -> None:
        if self.compensator and undo.kind == effects.Kind.HANDLER:
            self.compensator.start(changes, token, undo)
        else:
            super().start_undo(changes, token, undo)

    def proceed(self, changes: Changes, token: Token) -> None:
        self.take(changes, token, [0])

    def take(self, changes: Changes, token: Token, exits: list[int]) -> None:
        """Leave by these exits: the token by the first, and a new one by each other."""
        targets = changes.graph(token).next[self.id]
        if self.ways and exits:
            self.went(changes, token, [self.ways[one] for one in exits])
        if (self.feeds_inclusive or len(exits) > 1) and (scope := changes.parent(token)):
            stir(changes, scope)
            for other in exits[1:]:
                if target := targets[other]:
                    changes.spawn(scope, target, *token.data.inherited(), seed=token.seed)
        changes.move(token, targets[exits[0]] if exits else None)


class Passage(Element):
    """Does nothing: a plain task, a merge, a link, or a start or end event without a trigger."""

    kind = "passage"

    def enter(self, changes: Changes, token: Token) -> None:
        self.passed(changes, token)
        self.finish(changes, token)


class Merge(Element):
    """Where several flows meet."""

    kind = "passage"


class Stirred:
    """In a commit's notes: the scopes whose inclusive joins must look again."""


def stir(changes: Changes, scope: Token) -> None:
    if Joining in scope.data:
        changes.notes.setdefault(Stirred, {})[scope.id] = scope


class _OnDemand(dict[str, Any]):
    """Variables, of which some are read only when they are asked for by name."""

    def __init__(self, variables: values.Variables, names: frozenset[str], text: str) -> None:
        super().__init__(variables)
        self._names, self._text = names, text

    def __missing__(self, name: str) -> Any:
        if name not in self._names:
            raise KeyError(name)
        return self.setdefault(name, values.decode(self._text)[name])

    def __contains__(self, name: object) -> bool:
        return name in self._names or super().__contains__(name)

    def get(self, name: str, default: Any = None) -> Any:
        try:
            return self[name]
        except KeyError:
            return default


def scopes_of(changes: Changes, token: Token) -> list[Token]:
    """The scopes around a token in its own record, the nearest first."""
    return [one for one in kin.around(changes, token) if Run in one.data]


def path_of(changes: Changes, token: Token) -> int:
    scopes = scopes_of(changes, token)
    return scopes[0].data[Run].path if scopes else token.record_id
