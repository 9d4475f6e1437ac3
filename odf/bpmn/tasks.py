"""Service, script and user tasks."""

import re
from dataclasses import dataclass, field, replace

import orjson

from odf.bpmn.commands import Commands
from odf.bpmn.model import Element
from odf.bpmn.sandbox import BpmnError, Script
from odf.bpmn.scripts import Called, Finished, Lasting, Scripts, note_result
from odf.bpmn.state import Answer, Journal, Phase
from odf.bpmn.variables import assign, field_of, keep_results, path_in, share
from odf.core import TaskOutput, values
from odf.engine import ENTER, Attempt, Changes, Move, Outcome, TaskNode, Token, Write, keeping
from odf.manual import UNANSWERED, Question, Request, ask

PLACEHOLDER = re.compile(r"\{\{(.*?)\}\}")


@dataclass(frozen=True)
class Outputs:
    """Where a task's result goes: whole into `variable`, and by `mapping` field by field."""

    variable: str
    mapping: dict[str, list[str]] = field(default_factory=dict)
    declared: bool = False

    def of(self, result: object) -> values.Variables:
        return {self.variable: result} | {name: field_of(result, path) for name, path in self.mapping.items()}


class Task(Element):
    kind = "task"
    works = True
    outputs: Outputs

    def completed(self, changes: Changes, token: Token, patch: values.Variables, replace: bool) -> None:
        keep_results(changes, token, patch)
        self.finish(changes, token, patch)

    def output_of(self, run: Finished | Called) -> TaskOutput:
        return run if isinstance(run, Called) else self.outputs.of(run.result[0]) if run.result else None


class CommandTask(Task):
    commands: Commands
    command: str

    def execute(self, attempt: Attempt) -> TaskOutput:
        return self.outputs.of(self.commands.call(attempt, self.command, self.read(attempt)))


class Scripted(Task):
    """A task whose commands are committed one by one."""

    scripts: Scripts

    def takes_up(self, changes: Changes, token: Token, result: values.Variables) -> bool:
        note_result(token, result)
        return True

    def is_half_done(self, token: Token) -> bool:
        return Journal in token.data and any("result" in call for call in token.data[Journal].calls)


class ScriptTask(Scripted):
    script: Script

    def execute(self, attempt: Attempt) -> TaskOutput:
        return self.output_of(self.scripts.run(attempt, self.script))


class BotTaskNode(Task, TaskNode):
    """Without a `ResultVariable` or an `OutputMapping`, its output is merged into the record as in any process."""

    def completed(self, changes: Changes, token: Token, patch: values.Variables, replace: bool) -> None:
        result = {name: value for name, value in patch.items() if not name.startswith("_sys_")}
        merged = {name: value for name, value in patch.items() if not self.outputs.declared or name not in result}
        if replace and not self.outputs.declared and not self.instanced:
            assign(changes, token, {}, orjson.loads(token.record.variables).keys() - patch.keys())
        super().completed(changes, token, merged | self.outputs.of(result), False)


class UserTask(Scripted):
    """`before` is BankLingo's PreScript and `after` its ServerScript."""

    kind = "manual"
    request: Request
    before: Script | None = None
    after: Script | None = None
    form_key = ""
    unskippable = UNANSWERED

    def enter(self, changes: Changes, token: Token) -> None:
        self.ask(changes, token, None)

    def execute(self, attempt: Attempt) -> TaskOutput:
        if self.after and Answer in attempt.token.data:
            try:
                form = values.unpack(attempt.token.data[Answer].form)
                return self.output_of(self.scripts.run(attempt, self.after, formData=form))
            except BpmnError:
                attempt.part(Lasting).made.append(DropAnswer())
                raise
        if not self.before:
            return ENTER
        run = self.scripts.run(attempt, self.before, formContext={})
        return run if isinstance(run, Called) else Ask(values.pack(run.form or {}))

    def ask(self, changes: Changes, token: Token, shown: values.Variables | None) -> None:
        if token.data.pop(Journal):
            token.data.need(Phase).number += 1
        text = self.variables(token)
        description = PLACEHOLDER.sub(lambda found: _filled_in(found[1], text), self.request.description)
        data = values.dump(shown) if shown else text
        if self.form_key:
            data = values.merge(data, {"_sys_form_key": self.form_key})
        ask(changes, token, replace(self.request, description=description), data=data)


def _filled_in(placeholder: str, variables: str) -> str:
    value = field_of(values.decode(variables), path_in(placeholder) or [])
    if isinstance(value, dict | list | bool):
        return orjson.dumps(value, default=str).decode()
    return "" if value is None else str(value)


@dataclass(slots=True)
class Ask(Move):
    shown: values.Variables
    event = None

    def apply(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        node = changes.node(token)
        assert isinstance(node, UserTask)
        node.ask(changes, token, self.shown)


class DropAnswer(Write):
    """The ServerScript has refused the answer, so a retry asks again."""

    def apply(self, changes: Changes, token: Token) -> None:
        token.data.pop(Answer)
        token.data.pop(Journal)
        token.data.need(Phase).number += 1


class UserAnswer(Question):
    """An answer is for the ServerScript if there is one, and is otherwise merged into the record."""

    def answered(self, changes: Changes, token: Token, answer: values.Variables) -> None:
        node = changes.node(token)
        assert isinstance(node, UserTask)
        if node.after:
            token.data.put(Answer(answer | {"userId": changes.by}))
            changes.ready(token)
        else:
            share(changes, token, answer | (node.outputs.of(answer) if node.outputs.declared else {}))
            node.passed(changes, token)
            keeping.pass_over(changes, token)
            node.finish(changes, token, answer)
