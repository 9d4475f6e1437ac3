"""Service and script tasks."""

from dataclasses import dataclass, field

import orjson

from odf.bpmn.commands import Commands
from odf.bpmn.model import Element
from odf.bpmn.sandbox import Script
from odf.bpmn.scripts import Called, Finished, Scripts, note_result
from odf.bpmn.state import Journal
from odf.bpmn.variables import assign, field_of, keep_results
from odf.core import TaskOutput, values
from odf.engine import Attempt, Changes, TaskNode, Token


@dataclass(frozen=True)
class Outputs:
    """Where a task's result goes: whole into `variable`, and by `mapping` field by field."""

    variable: str
    mapping: dict[str, list[str]] = field(default_factory=dict)
    declared: bool = False

    def of(self, result: object) -> values.Variables:
        return {self.variable: result} | {name: field_of(result, path) for name, path in self.mapping.items()}


class TaskElement(Element):
    kind = "task"
    works = True
    outputs: Outputs

    def completed(self, changes: Changes, token: Token, patch: values.Variables, replace: bool) -> None:
        keep_results(changes, token, patch)
        self.finish(changes, token, patch)

    def output_of(self, run: Finished | Called) -> TaskOutput:
        return run if isinstance(run, Called) else self.outputs.of(run.result[0]) if run.result else None


class CommandTask(TaskElement):
    commands: Commands
    command: str

    def execute(self, attempt: Attempt) -> TaskOutput:
        return self.outputs.of(self.commands.call(attempt, self.command, self.read(attempt)))


class ScriptedTask(TaskElement):
    """A task whose commands are committed one by one."""

    scripts: Scripts

    def takes_up(self, changes: Changes, token: Token, result: values.Variables) -> bool:
        note_result(token, result)
        return True

    def is_half_done(self, token: Token) -> bool:
        return Journal in token.data and any("result" in call for call in token.data[Journal].calls)


class ScriptTask(ScriptedTask):
    script: Script

    def execute(self, attempt: Attempt) -> TaskOutput:
        return self.output_of(self.scripts.run(attempt, self.script))


class BotTaskNode(TaskElement, TaskNode):
    """A BPMN task that runs a Python bot task.

    Without a `ResultVariable` or an `OutputMapping`, its output is merged into the record as in any process.
    """

    def completed(self, changes: Changes, token: Token, patch: values.Variables, replace: bool) -> None:
        result = {name: value for name, value in patch.items() if not name.startswith("_sys_")}
        merged = {name: value for name, value in patch.items() if not self.outputs.declared or name not in result}
        if replace and not self.outputs.declared and not self.instanced:
            assign(changes, token, {}, orjson.loads(token.record.variables).keys() - patch.keys())
        super().completed(changes, token, merged | self.outputs.of(result), False)
