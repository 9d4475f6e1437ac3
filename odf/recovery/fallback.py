"""Pattern 2: let other tasks stand in, each in turn."""

from collections.abc import Awaitable
from dataclasses import dataclass
from functools import partial

from odf.core import BotTask, ErrorType, Failure, InDoubt, Step, TaskError, TaskOutput, TaskVariable, UsageError, values
from odf.core.errors import UnstorableValue
from odf.core.rung import On
from odf.engine import (
    Attempt,
    Builder,
    Changes,
    Container,
    Effect,
    Move,
    Outcome,
    Rewind,
    Skip,
    TaskNode,
    Token,
    add_task,
    as_step,
)
from odf.recovery.cache import CachedResult, Keeper
from odf.recovery.ladder import FLOW, BuiltInRung, Ladder, PlacedRung, switch

BREAKER_OPEN = "CIRCUIT_BREAKER_OPEN"


class Fallback(BuiltInRung):
    """A rung that lets other tasks stand in for the failed one, each in turn.

    Each runs with its own `recovery` and `compensate`. `_sys_served_by` names the one that served the record. None is
    tried while the step is in doubt, unless `on` names that doubt.
    """

    not_for = ("poll", "acknowledge", "split", FLOW)
    limited = True

    def __init__(self, *tasks: type[BotTask] | Step, on: On = None) -> None:
        super().__init__(on=on)
        self.tasks = tasks

    def install(self, builder: Builder, place: PlacedRung) -> None:
        origin, steps = place.ladder.node, [as_step(task) for task in self.tasks]
        if not steps or not all(isinstance(step, Step) and builder.kind_of(step) is add_task for step in steps):
            raise UsageError("Fallback takes one or more plain bot tasks")
        assert isinstance(origin, TaskNode)
        with builder.serving(origin):
            nodes = [builder.task(step, partial(_FallbackNode, origin=origin)) for step in steps]
        for position, node in enumerate(nodes):
            node.parts[Ladder].serves = place
            place.nodes.append(node.id)
            if issubclass(node.step.task, CachedResult):
                keeper = node.parts[Keeper] = Keeper(f"{builder.process.name}/{origin.id}", node.step.task)
                for source in (origin, *nodes[:position]):
                    source.gates.append(keeper)

    def takes(self, failure: Failure) -> bool:
        return failure.code == BREAKER_OPEN or super().takes(failure)

    def takes_unnamed(self, failure: Failure) -> bool:
        return failure.type is ErrorType.SYSTEM and not failure.is_a(InDoubt) and not failure.is_a(UnstorableValue)

    def climb(self, attempt: Attempt, failure: Failure, place: PlacedRung, used: int) -> TaskOutput:
        if not may_stand_in(attempt.token):
            return None
        return _Divert(place.nodes[used]) if used < len(place.nodes) else None


def may_stand_in(token: Token) -> bool:
    """Not once steps were undone, as if they still stood, nor for a step that was done before a start over."""
    return Rewind not in token.data and not (Effect in token.data and token.data[Effect].done_by)


@dataclass(slots=True)
class _Divert(Move):
    node: str

    def __str__(self) -> str:
        return f"trying {self.node.rpartition('>')[2]}"

    def apply(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        switch(changes, token, self.node)
        changes.ready(token)


class _FallbackNode(TaskNode):
    """Leaves by the exits of the step that it stands in for."""

    kind = "fallback"

    def __init__(self, id: str, step: Step, container: Container, origin: TaskNode) -> None:
        super().__init__(id, step, container)
        self._origin = self.stands_in_for = origin

    def execute(self, attempt: Attempt) -> TaskOutput | Awaitable[TaskOutput]:
        output = super().execute(attempt)
        if isinstance(output, Skip) and not attempt.doubt and may_stand_in(attempt.token):
            raise TaskError("NOT_APPLICABLE", f"the fallback {self.id} declined this record", retryable=False)
        return output

    def completed(self, changes: Changes, token: Token, patch: values.Variables, replace: bool) -> None:
        token.node = self._origin.id
        served = {TaskVariable.SERVED_BY.value: self.id.rpartition(">")[2]}
        self._origin.completed(changes, token, served | patch, replace)

    def completed_late(self, changes: Changes, token: Token, patch: values.Variables) -> None:
        token.node = self._origin.id
        self._origin.completed_late(changes, token, patch)

    def undo_scope(self, changes: Changes, token: Token, effect: int) -> str:
        return self._origin.undo_scope(changes, token, effect)

    def proceed(self, changes: Changes, token: Token) -> None:
        token.node = self._origin.id
        self._origin.proceed(changes, token)
