"""The nodes of plain Python steps."""

import inspect
from collections.abc import Awaitable
from contextlib import suppress
from types import UnionType
from typing import Any, get_args, get_type_hints

from pydantic import BaseModel

from odf.core import BotTask, Step, TaskOutput, UsageError
from odf.core.clock import seconds
from odf.core.failure import qualified
from odf.core.typed import is_model, read_model
from odf.engine.attempt.attempt import Attempt
from odf.engine.attempt.container import Container
from odf.engine.commit.moves import SKIP
from odf.engine.definition.graph import Node
from odf.engine.definition.marks import class_mark
from odf.engine.family.undo_log import Undo


class TaskNode(Node):
    """Builds a bot task, and has its runner run it."""

    kind = "task"
    works = True

    def __init__(self, id: str, step: Step, container: Container) -> None:
        super().__init__(id, qualified(step.task))
        self.step, self.plan = step, container.plan(step.task)
        self.runner = container.plan(step.task.runner).build
        self.queue, self.repeatable = step.option("queue"), step.option("repeatable")
        self.traits = {"mark": self.name, "code": class_mark(step.task)}
        self.timeout = None if step.option("timeout") is None else seconds(step.option("timeout"))
        self.read_only = step.option("read_only")
        self.undoes = self.compensates = step.task.compensate is not BotTask.compensate
        if step.task.reconcile is not BotTask.reconcile:
            self.reconcile_after = seconds(step.task.reconcile_after)
        self.isolated, awaited = step.option("isolated"), _async_methods(step.task)
        needs = self.plan.needs | container.plan(step.task.runner).needs
        if not (needs & container.resources or (self.isolated and self.timeout is not None)):
            self.awaits = awaited
        if not self.isolated and self.timeout is not None:
            _require_async(self, awaited)
        for option in ("repeatable", "read_only", "isolated"):
            if not isinstance(step.option(option), bool):
                raise UsageError(f"{option} is True or False, not {step.option(option)!r}")
        if self.read_only and (not self.repeatable or self.reconcile_after is not None):
            raise UsageError("a read_only task changes nothing outside, so it is repeatable and has no reconcile")

    def set_aside(self, read_only: bool) -> None:
        """Make it a side part of its task, such as a monitor's poll: the task's effect is another node's."""
        self.repeatable, self.read_only, self.reconcile_after = True, read_only, None
        self.undoes = self.compensates = False

    def execute(self, attempt: Attempt) -> TaskOutput | Awaitable[TaskOutput]:
        task = attempt.task = self.plan.build()
        if (wanted := task.should_run()) is not True and not attempt.resolve(wanted):
            return SKIP
        return self.runner().run(task)

    def reconcile(self, attempt: Attempt) -> TaskOutput | Awaitable[TaskOutput]:
        task: BotTask = self.plan.build()
        return task.reconcile()

    def handler(self) -> BotTask | None:
        if self.step.task.handle_exception is BotTask.handle_exception:
            return None
        try:
            task: BotTask = self.plan.build()
        except Exception:
            return None
        return task

    def undo(self, attempt: Attempt, undo: Undo) -> Awaitable[None] | None:
        if not self.compensates:
            return super().undo(attempt, undo)
        task: BotTask = self.plan.build()
        model, result = _result_model(self.step.task), undo.returned
        return task.compensate(read_model(model, result) if model and result else result)


def _async_methods(task: type[BotTask]) -> frozenset[str]:
    """A type of task that has no `run`, such as a split, does its work in methods of its own."""
    names = {name for name, _ in inspect.getmembers(task, inspect.iscoroutinefunction)}
    works = task.run is BotTask.run and any(not hasattr(BotTask, name) and name[0] != "_" for name in names)
    return frozenset(names & {"run", "compensate", "reconcile"} | ({"run"} if works else set()))


def _require_async(node: TaskNode, awaited: frozenset[str]) -> None:
    has = {"run": True, "compensate": node.compensates, "reconcile": node.reconcile_after is not None}
    if blocking := [name for name, own in has.items() if own and name not in awaited]:
        raise UsageError(f"with isolated = False a timeout can stop only an async def, and its {blocking[0]} is none")


def _result_model(task: type[BotTask]) -> type[BaseModel] | None:
    """The model that `compensate` asks for, or else the one that `run` is declared to return."""
    with suppress(NameError, TypeError):
        asked = [kind for name, kind in get_type_hints(task.compensate).items() if name != "return" and kind is not Any]
        declared = asked[0] if asked else get_type_hints(task.run).get("return")
        kinds: tuple[Any, ...] = get_args(declared) if isinstance(declared, UnionType) else (declared,)
        return next(filter(is_model, kinds), None)
    return None
