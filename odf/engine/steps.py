"""The nodes of plain Python steps."""

from collections.abc import Awaitable, Mapping

from odf.core import BotTask, SingleResult, Step, TaskOutput, When, values
from odf.core.clock import seconds
from odf.core.failure import qualified
from odf.engine.attempt import Attempt
from odf.engine.container import Container
from odf.engine.graph import Node
from odf.engine.moves import SKIP, Branch, Skip
from odf.engine.undo_log import KeepUndo, Undo


class TaskNode(Node):
    """Builds a bot task, and has its runner run it."""

    kind = "task"
    works = True

    def __init__(self, id: str, step: Step, container: Container) -> None:
        super().__init__(id, qualified(step.task))
        self.step, self.plan = step, container.plan(step.task)
        self.runner = container.plan(step.task.runner).build
        self.queue, self.repeatable = step.option("queue"), step.option("repeatable")
        self.timeout = None if step.option("timeout") is None else seconds(step.option("timeout"))
        self.undoes = step.task.compensate is not BotTask.compensate

    def execute(self, attempt: Attempt) -> TaskOutput | Awaitable[TaskOutput]:
        task = attempt.task = self.plan.build()
        if (wanted := task.should_run()) is not True and not attempt.resolve(wanted):
            return SKIP
        output = self.runner().run(task)
        return self._keep_undo(attempt, attempt.resolve(output)) if self.undoes else output

    def _keep_undo(self, attempt: Attempt, output: TaskOutput) -> TaskOutput:
        result = output.variables if isinstance(output, SingleResult) else output
        move = attempt.move_for(output)
        if not isinstance(move, Skip):
            status = attempt.token.record.txn.own_status
            kept = values.encode({"result": result if isinstance(result, Mapping) else None, "status": status})
            attempt.writes.append(KeepUndo(attempt.variables, kept, attempt.data.get("undo_scope", "")))
        return move

    def handler(self) -> BotTask | None:
        if self.step.task.handle_exception is BotTask.handle_exception:
            return None
        try:
            task: BotTask = self.plan.build()
        except Exception:
            return None
        return task

    def undo(self, attempt: Attempt, undo: Undo) -> Awaitable[None] | None:
        task: BotTask = self.plan.build()
        return task.compensate(undo.noted("result"))


class WhenNode(Node):
    kind = "when"
    works = True

    def __init__(self, id: str, when: When) -> None:
        super().__init__(id)
        self._predicate = when.predicate

    def execute(self, attempt: Attempt) -> TaskOutput:
        return Branch(1 if attempt.resolve(self._predicate(attempt.input())) else 0)
