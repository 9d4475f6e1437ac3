"""User tasks."""

import re
from dataclasses import dataclass
from datetime import date, datetime, time
from typing import Any

import orjson

from odf.bpmn.sandbox import BpmnError, Script
from odf.bpmn.scripts import Called, Lasting
from odf.bpmn.state import Journal, PendingAnswer, Phase, Prepared
from odf.bpmn.tasks import ScriptedTask
from odf.bpmn.throwing import find_catcher, throw_error
from odf.bpmn.timers import Timer
from odf.bpmn.variables import field_of, path_in, share
from odf.core import Failure, TaskError, TaskOutput, values
from odf.engine import ENTER, Attempt, Changes, Course, Moment, Move, Outcome, Token, Write, keeping, unknown
from odf.manual import PRIORITIES, UNANSWERED, Question, Reply, Request, ask
from odf.manual.answering import note_answerer
from odf.manual.inbox import ask_again

PLACEHOLDER = re.compile(r"\{\{(.*?)\}\}")
Template = list[str | Script]
"""A text, cut at each `${...}`."""
_PRIORITIES = {"MEDIUM": "NORMAL", "CRITICAL": "URGENT"}


class UserTask(ScriptedTask):
    """A BPMN user task, which opens a manual task.

    `before` is BankLingo's PreScript and `after` its ServerScript. `templates` has the options of its request.
    """

    kind = "manual"
    request: Request
    templates: dict[str, Template]
    before: Script | None = None
    after: Script | None = None
    form_key = ""
    unskippable = UNANSWERED

    @property
    def is_computed(self) -> bool:
        return any(isinstance(part, Script) for parts in self.templates.values() for part in parts)

    def enter(self, changes: Changes, token: Token) -> None:
        self.ask(changes, token, {}, self._request(self.variables(token), changes.now, None))

    def execute(self, attempt: Attempt) -> TaskOutput:
        data = attempt.token.data
        if self.after and PendingAnswer in data:
            try:
                form = values.unpack(data[PendingAnswer].form)
                return self.output_of(self.scripts.run(attempt, self.after, formData=form))
            except BpmnError:
                attempt.part(Lasting).made.append(_DropAnswer())
                raise
        if self.before and Prepared not in data:
            run = self.scripts.run(attempt, self.before, formContext={})
            return run if isinstance(run, Called) else _Prepare(values.pack(run.form or {}))
        return _Ask(self._request(attempt.variables, attempt.engine.clock.time(), attempt)) if self.works else ENTER

    def prepared(self, changes: Changes, token: Token, shown: values.Variables) -> None:
        """The PreScript has run. Expressions come after its commit, so that they see what it has set."""
        if token.data.pop(Journal):
            token.data.need(Phase).number += 1
        if self.is_computed:
            token.data.put(Prepared(shown))
            changes.ready(token)
        else:
            self.ask(changes, token, shown, self._request(self.variables(token), changes.now, None))

    def ask(self, changes: Changes, token: Token, shown: values.Variables, request: Request) -> None:
        data = values.dump(shown) if shown else self.variables(token)
        if self.form_key:
            data = values.merge(data, {"_sys_form_key": self.form_key})
        ask(changes, token, request, data=data)

    def takes_refusal(self, attempt: Attempt, failure: Failure) -> Move | None:
        """The node's first recovery. While a command is in doubt, that is asked about first."""
        answer, made = attempt.token.data.get(PendingAnswer), attempt.part(Lasting).made
        is_refusal = any(isinstance(write, _DropAnswer) for write in made) and not attempt.doubt
        return _Refuse(answer.task) if answer and answer.task and is_refusal else None

    def _request(self, variables: str, now: float, attempt: Attempt | None) -> Request:
        """Only with an `attempt` can expressions be evaluated."""

        def value_of(part: str | Script, option: str) -> Any:
            if isinstance(part, str):
                return (
                    PLACEHOLDER.sub(lambda found: _filled_in(found[1], variables), part)
                    if option == "description"
                    else part
                )
            assert attempt
            return self.scripts.evaluate(attempt, part)

        given = {option: [value_of(part, option) for part in parts] for option, parts in self.templates.items()}
        try:
            return self.request.worked_out({option: option_from(option, parts, now) for option, parts in given.items()})
        except ValueError as error:
            raise TaskError("INVALID_MANUAL_TASK", f"'{self.name}': {error}", retryable=False) from None


def option_from(option: str, parts: list[Any], now: float) -> Any:
    """One option of a request from the values of its template's parts, or a `ValueError`."""
    if option != "description" and len(parts) > 1 and None in parts:
        raise ValueError(f"an expression in its {option} gives null")
    value = parts[0] if len(parts) == 1 and option != "description" else "".join(map(_text, parts))
    if option in ("teams", "show"):
        names = [name.strip() for name in value.split(",") if name.strip()] if isinstance(value, str) else value
        if value == "" or not isinstance(names, list):
            raise ValueError(f"its {option} are names, not {value!r:.80}")
        return names
    if option == "priority":
        return _priority(str(value).strip().upper())
    return _due(value, now) if option == "due" else value


def _priority(text: str) -> str:
    """Camunda's go from 0 to 100, with 50 for normal."""
    if text.isdecimal():
        return PRIORITIES[sum(int(text) > bound for bound in (25, 50, 75))]
    if _PRIORITIES.get(text, text) not in PRIORITIES:
        raise ValueError(str(unknown("priority", text, list(PRIORITIES))))
    return _PRIORITIES.get(text, text)


def _due(value: Any, now: float) -> Moment | None:
    """A day lasts to its end, in the machine's zone."""
    if value is None or value == "":
        return None
    if isinstance(value, str) and re.fullmatch(r"\d{4}-\d\d-\d\d", value.strip()):
        value = date.fromisoformat(value.strip())
    if isinstance(value, date):
        return Moment((value if isinstance(value, datetime) else datetime.combine(value, time.max)).timestamp(), False)
    kind = "timeDuration" if str(value).strip().startswith("P") else "timeDate"
    return Moment(Timer.parse(kind, str(value), now).first.timestamp(), False)


def _filled_in(placeholder: str, variables: str) -> str:
    return _text(field_of(values.decode(variables), path_in(placeholder) or []))


def _text(value: Any) -> str:
    if isinstance(value, dict | list | bool):
        return orjson.dumps(value, default=str).decode()
    return "" if value is None else str(value)


def _user_task(changes: Changes, token: Token) -> UserTask:
    node = changes.node(token)
    assert isinstance(node, UserTask)
    return node


@dataclass(slots=True)
class _Prepare(Move):
    shown: values.Variables
    event = None

    def apply(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        _user_task(changes, token).prepared(changes, token, self.shown)


@dataclass(slots=True)
class _Ask(Move):
    request: Request
    event = None

    def apply(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        prepared = token.data.pop(Prepared)
        _user_task(changes, token).ask(changes, token, prepared.shown if prepared else {}, self.request)


class _DropAnswer(Write):
    """The ServerScript has refused the answer."""

    def apply(self, changes: Changes, token: Token) -> None:
        token.data.pop(PendingAnswer)
        token.data.pop(Journal)
        token.data.need(Phase).number += 1


@dataclass(slots=True)
class _Refuse(Move):
    """An event that catches the ServerScript's error takes the record on. Without one, the person is asked again."""

    task: int
    course = Course.ASKS
    uses_attempt = False

    def apply(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        failure = outcome.failure
        assert failure
        if find_catcher(changes, token, "error", failure.code, catch_all=True):
            throw_error(changes, token, failure, counts=False)
        else:
            note_answerer(changes, token, None)
            ask_again(changes, token, self.task, failure.message or failure.code)


class UserAnswer(Question):
    """An answer is for the ServerScript if there is one, and is otherwise merged into the record."""

    def answered(self, changes: Changes, token: Token, reply: Reply, task: int) -> None:
        node, answer = _user_task(changes, token), reply.whole
        if node.after:
            token.data.put(PendingAnswer(answer | {"userId": changes.by}, task))
            changes.ready(token)
        else:
            patch = answer if node.before else reply.patch(token)  # a PreScript's values are not the record's
            share(changes, token, patch | (node.outputs.of(answer) if node.outputs.declared else {}))
            node.passed(changes, token)
            keeping.pass_over(changes, token)
            node.finish(changes, token, answer)
