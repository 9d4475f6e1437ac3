"""`When` and `Switch`."""

from collections.abc import Iterator, Mapping
from enum import Enum
from operator import itemgetter
from typing import Any

from odf.core import Switch, TaskError, TaskOutput, UsageError, When
from odf.engine import Attempt, Builder, Changes, Exit, Node, Token
from odf.flow.branches import Branch, Take
from odf.flow.functions import Formula
from odf.flow.node import FlowNode
from odf.flow.steps.building import name_of

OTHERWISE = "otherwise"
_UNSKIPPABLE = "'{}' chooses the way, so it can't be skipped; retry it, with corrected data if need be, or abort"


class _When(Branch):
    kind = "when"

    def take(self, changes: Changes, token: Token, exits: list[int]) -> None:
        self.went(changes, token, ["yes" if exits[0] else "no"])
        super().take(changes, token, exits)


def add_when(builder: Builder, when: When, later: Iterator[Any]) -> tuple[str, list[Exit]]:
    id, formula = builder.unique(name_of(when)), Formula(when.predicate, builder.engine.container)
    node = _When(id, id, {1: formula.holds}, default=0)
    node.unskippable, node.traits = _UNSKIPPABLE.format(id), {"mark": formula.mark, "named": bool(when.name)}
    builder.fallible(node, exits=2)
    return id, builder.sequence(when.steps, [(id, 1)]) + builder.sequence(when.otherwise, [(id, 0)])


class _Case(Node):
    """Where a case's steps begin. It is named for its value, so a record finds it when the cases are reordered."""

    kind = "case"


class _Switch(FlowNode):
    kind = "switch"
    works = True

    def __init__(self, id: str, switch: Switch, formula: Formula) -> None:
        super().__init__(id)
        self.unskippable, self._formula, self._on = _UNSKIPPABLE.format(id), formula, switch.on
        self._values, self._has_otherwise = [*map(_plain, switch.cases)], switch.otherwise is not None
        self.cases: list[str] = []
        self.labels: list[str] = []
        self.traits = {"mark": switch.on if isinstance(switch.on, str) else formula.mark, "named": bool(switch.name)}

    def execute(self, attempt: Attempt) -> TaskOutput:
        if isinstance(self._on, str) and self._on not in attempt.input():
            raise TaskError("NO_MATCHING_CASE", f"the record has no variable '{self._on}'", retryable=False)
        if (value := _plain(self._formula.evaluate(attempt))) in self._values:
            return Take([self._values.index(value)])
        if not self._has_otherwise:
            message = f"'{self.id}' has no case for {value!r:.80}, only for {', '.join(map(repr, self._values))}"
            raise TaskError("NO_MATCHING_CASE", message, retryable=False)
        return Take([len(self._values)])

    def take(self, changes: Changes, token: Token, exits: list[int]) -> None:
        self.went(changes, token, [self.labels[exits[0]]])
        changes.move(token, self.cases[exits[0]])


def _plain(value: object) -> object:
    """As a record holds it."""
    return value.value if isinstance(value, Enum) else value


def add_switch(builder: Builder, switch: Switch, later: Iterator[Any]) -> tuple[str, list[Exit]]:
    if not isinstance(switch.cases, Mapping) or not switch.cases:
        raise UsageError(f"its cases are a dict from a value to a list of steps, not {switch.cases!r}")
    if odd := [value for value in switch.cases if isinstance(value, tuple | frozenset)]:
        raise UsageError(f"a case is one value, and no variable can equal {odd[0]!r}; give each value its steps")
    formula = Formula(itemgetter(switch.on) if isinstance(switch.on, str) else switch.on, builder.engine.container)
    ways = [(str(_plain(value)), steps) for value, steps in switch.cases.items()]
    ways += [] if switch.otherwise is None else [(OTHERWISE, switch.otherwise)]
    node, loose = _Switch(builder.unique(name_of(switch)), switch, formula), list[Exit]()
    builder.fallible(node, exits=len(ways))
    for place, (label, steps) in enumerate(ways):
        node.cases.append(case := builder.add(_Case(builder.numbered(f"{node.id} {label}"), label)))
        node.labels.append(label)
        builder.connect([(node.id, place)], case)
        loose += builder.sequence(steps, [(case, 0)])
    return node.id, loose
