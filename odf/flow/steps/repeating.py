"""`While`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from odf.core import TaskError, UsageError, While
from odf.engine import Attempt, Builder, Changes, Exit, Lifetime, Piece, Token
from odf.flow.functions import Formula
from odf.flow.loops import Decided, Loop
from odf.flow.steps.building import enclose, name_of


@dataclass(slots=True)
class _Unasked(Piece):
    """The turns since the loop began, or since an operator let it go on."""

    stored_as = "flow.turns"
    lifetime = Lifetime.FAILURE
    turns: int = 0


def _turns(token: Token) -> int:
    return (token.data.get(_Unasked) or _Unasked()).turns


class _While(Loop):
    limit: int

    def execute(self, attempt: Attempt) -> Decided:
        if (decided := super().execute(attempt)).decision and _turns(attempt.token) >= self.limit:
            advice = "a retry allows as many more, and a skip leaves the loop"
            raise TaskError("LOOP_LIMIT", f"'{self.id}' has made {self.limit:,} turns; {advice}", retryable=False)
        return decided

    def decided(self, changes: Changes, token: Token, decision: Any) -> None:
        if not (turns := _turns(token)) or not decision:
            self.passed(changes, token)
        if decision and not turns:
            self.went(changes, token, ["yes"])
        token.data, token.attempt = token.data.without(Lifetime.FAILURE), 0  # each turn has its own retries
        token.data.put(_Unasked(turns + 1))
        super().decided(changes, token, decision)

    def start_turn(self, changes: Changes, token: Token) -> None:
        changes.spawn(token, changes.graph(token).next[self.id][1] or "")


def add_while(builder: Builder, step: While, later: Iterator[Any]) -> tuple[str, list[Exit]]:
    if type(step.limit) is not int or step.limit < 1:
        raise UsageError(f"limit is a whole number from 1, not {step.limit!r}")
    node = _While(builder.unique(name_of(step)))
    formula = Formula(step.condition, builder.engine.container)
    node.condition, node.limit, node.traits = (
        formula.holds,
        step.limit,
        {"mark": formula.mark, "named": bool(step.name)},
    )
    enclose(builder, builder.fallible(node, exits=2), 1, step.steps)
    return node.id, [(node.id, 0)]
