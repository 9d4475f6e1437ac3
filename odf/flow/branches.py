"""Choosing a way by conditions."""

from collections.abc import Iterator
from dataclasses import dataclass

from odf.core import TaskError, TaskOutput
from odf.engine import ENTER, Attempt, Changes, Move, Outcome, Token
from odf.flow.node import FlowNode, Test


class Branch(FlowNode):
    """Takes the exits whose conditions hold, or only the first if it is `exclusive`; failing any, the default.

    An exit without a condition is always taken. With `default_beside`, that doesn't keep the default from being taken.
    """

    default_beside = False

    def __init__(
        self, id: str, name: str, conditions: dict[int, Test | None], default: int | None, exclusive: bool = True
    ) -> None:
        super().__init__(id, name)
        self._conditions, self._exclusive = conditions, exclusive
        self.default = [] if default is None else [default]
        self.works = any(conditions.values())

    def enter(self, changes: Changes, token: Token) -> None:
        self.passed(changes, token)
        self.take(changes, token, self.fixed_exits())

    def fixed_exits(self) -> list[int]:
        """Those that it takes if it has no conditions."""
        return self._with_default(list(self._conditions)[: 1 if self._exclusive else None])

    def execute(self, attempt: Attempt) -> TaskOutput:
        if not self.works:
            return ENTER
        if not (exits := self._with_default(list(self._holding(attempt)))):
            message = f"no condition after '{self.name}' holds, and it has no default flow"
            raise TaskError("NO_MATCHING_FLOW", message, retryable=False)
        return Take(exits)

    def _holding(self, attempt: Attempt) -> Iterator[int]:
        for place, condition in self._conditions.items():
            if condition is None or condition(attempt):
                yield place
                if self._exclusive:
                    return

    def _with_default(self, exits: list[int]) -> list[int]:
        return exits if any(self._conditions[one] or not self.default_beside for one in exits) else exits + self.default


@dataclass(slots=True)
class Take(Move):
    exits: list[int]

    def apply(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        node = changes.node(token)
        assert isinstance(node, FlowNode)
        node.take(changes, token, self.exits)
