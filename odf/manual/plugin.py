"""`ManualTask` as a step of a process."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from pydantic import BaseModel

from odf.core import ManualTask, TaskVariable, UsageError, hookimpl, values
from odf.core.clock import seconds
from odf.engine import EXEMPT, Builder, Changes, Engine, Exit, Node, Token, naming
from odf.manual.inbox import UNANSWERED, Request, Withdrawal, alert_overdue, ask
from odf.manual.question import Question
from odf.manual.stored_form import form_of


class ManualNode(Node):
    kind = "manual"
    unskippable = UNANSWERED

    def __init__(self, id: str, step: ManualTask) -> None:
        super().__init__(id, step.name)
        if step.form is not None and not (isinstance(step.form, type) and issubclass(step.form, BaseModel)):
            raise UsageError(f"its form is a pydantic model class, not {step.form!r}")
        due = None if step.due is None else seconds(step.due)
        self._request = Request(step.name, step.description, step.teams, step.priority, due)
        self.parts[Question] = question = Question(step.form)
        self.traits = {"mark": step.form and question.schema, "request": asdict(self._request), "form": question.schema}

    def enter(self, changes: Changes, token: Token) -> None:
        handling = values.decode(token.record.variables) if token.role == EXEMPT else {}
        if handling.get(TaskVariable.NEEDS_MANUAL_HANDLING) is False:
            changes.log("step.skipped", token)
            self.proceed(changes, token)
            return
        error = handling.get(TaskVariable.ERROR)
        ask(changes, token, self._request, error and changes.engine.ids.number(error["id"]))


def _add_manual(builder: Builder, step: ManualTask, later: Iterator[Any]) -> tuple[str, list[Exit]]:
    with naming(f"manual task '{step.name}'"):
        node_id = builder.add(ManualNode(builder.unique(step.name), step))
    return node_id, [(node_id, 0)]


def _revive(id: str, traits: dict[str, Any]) -> Node | None:
    """A record whose own definition asks a person still does, whatever today's code has."""
    if "request" not in traits:
        return None
    node = ManualNode(id, ManualTask(form=form_of(traits["form"]), **traits["request"]))
    node.parts[Question].schema = traits["form"]
    return node


@hookimpl
def odf_setup(engine: Engine) -> None:
    engine.step_kinds[ManualTask] = _add_manual
    engine.revivers[ManualNode.kind] = _revive
    engine.listeners.append(Withdrawal())
    engine.alarms["manual"] = alert_overdue
