"""Repeating steps. Each turn is a child token."""

from dataclasses import dataclass
from typing import Any

from odf.engine import Attempt, Changes, Move, Outcome, Piece, Token
from odf.flow.node import FlowNode, Test


@dataclass(slots=True)
class Rounds(Piece):
    stored_as = "flow.rounds"
    count: int = 0


class Repeater(FlowNode):
    kind = "loop"
    works = True

    def decided(self, changes: Changes, token: Token, decision: Any) -> None:
        raise NotImplementedError


@dataclass(slots=True)
class Decided(Move):
    decision: Any
    event = None

    def apply(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        node = changes.node(token)
        assert isinstance(node, Repeater)
        node.decided(changes, token, self.decision)


class Loop(Repeater):
    looped = True
    condition: Test | None = None
    maximum: int | None = None
    tests_before = True

    def execute(self, attempt: Attempt) -> Decided:
        rounds = rounds_of(attempt.token)
        if self.maximum is not None and rounds >= self.maximum:
            return Decided(False)
        if self.condition is None or not (rounds or self.tests_before):
            return Decided(True)
        return Decided(self.condition(attempt))

    def decided(self, changes: Changes, token: Token, decision: Any) -> None:
        if not decision:
            self.proceed(changes, token)
            return
        self.wait_for_children(changes, token)
        self.start_turn(changes, token)
        token.data.put(Rounds(rounds_of(token) + 1))

    def start_turn(self, changes: Changes, token: Token) -> None:
        raise NotImplementedError


def rounds_of(token: Token) -> int:
    return token.data[Rounds].count if Rounds in token.data else 0
