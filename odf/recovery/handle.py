"""Run some last steps with the error at hand, then give the record up."""

from dataclasses import dataclass

from odf.core import ErrorEntity, Failure, InDoubt, OdfFrameworkException, TaskInput, TaskOutput, TaskVariable
from odf.core.process import StepLike
from odf.core.rung import On
from odf.engine import (
    Attempt,
    Builder,
    Changes,
    Course,
    Engine,
    Finish,
    Gate,
    Move,
    Node,
    Outcome,
    Token,
    errors,
    lookups,
    stopping,
)
from odf.recovery.ladder import BuiltInRung, PlacedRung


class Handle(BuiltInRung):
    """A rung that runs some steps, such as telling the customer, and then aborts the transaction.

    The steps can inject `ErrorEntity`, or read `_sys_error`.
    """

    not_for = ("poll",)

    def __init__(self, *steps: StepLike, on: On = None) -> None:
        super().__init__(on=on)
        self.steps = steps

    def install(self, builder: Builder, place: PlacedRung) -> None:
        known = len(builder.nodes)
        with builder.serving(place.ladder.node):
            entry = builder.add(Node(builder.unique("(handle)")))
            loose = builder.sequence(self.steps, [(entry, 0)])
            builder.connect(loose, builder.add(_GiveUp(builder.unique("(abort)"))))
        for node in list(builder.nodes.values())[known:]:
            node.gates.append(_EarlyEnd())
        place.nodes.append(entry)

    def takes_unnamed(self, failure: Failure) -> bool:
        return not failure.is_a(InDoubt)

    def climb(self, attempt: Attempt, failure: Failure, place: PlacedRung, used: int) -> TaskOutput:
        return _Hand(place.nodes[0])


@dataclass(slots=True)
class _Hand(Move):
    entry: str
    opens_error = is_final = True
    course = Course.GIVES_UP

    def __str__(self) -> str:
        return "running its handlers, then aborting"

    def apply(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        assert outcome.failure
        number = errors.open_error(changes, token, outcome.failure)
        errors.close(changes, token, "handled")
        stopping.stop_beside(changes, token)
        changes.assign(token, {TaskVariable.ERROR.value: errors.summaries(changes, [number])[number]})
        changes.move(token, self.entry)


class _GiveUp(Node):
    kind = "abort"

    def enter(self, changes: Changes, token: Token) -> None:
        changes.wait(token)
        changes.abort(token.record.txn)


class _EarlyEnd(Gate):
    """A handler that ends the record skips the later handlers, but not the abort."""

    def settled(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        if isinstance(outcome.move, Finish):
            changes.abort(token.record.txn)


def error_at_hand(variables: TaskInput, engine: Engine) -> ErrorEntity:
    summary = variables.get(TaskVariable.ERROR)
    if summary is None:
        raise OdfFrameworkException("only a step of Handle, or of an error-handling process, has an ErrorEntity")
    return lookups.errors.by_id(engine, [engine.ids.number(summary["id"])])[0]
