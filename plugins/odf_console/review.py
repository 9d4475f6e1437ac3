"""The form of one manual task, or of several that get one answer."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from typing import Any, Self, TypeVar
from zoneinfo import ZoneInfo

from odf.app import InvalidAnswer, ManualTaskInfo, TaskForm
from odf.app.questions import question_of
from odf.core import ErrorEntity
from odf.manual.corrections import json_or_text
from odf_console.answers import SentForm
from odf_console.corrections import Corrections
from odf_console.forms import Field, fields_of, free_answer
from odf_console.visit import Visit
from odf_console.wording import as_text

T = TypeVar("T")
_DECISIONS = {"RETRY": "Retry the step", "SKIP": "Skip the step", "CANCEL": "Abort the transaction"}
_CONSEQUENCES = (
    "A retry runs the failed step again, and a skip goes on without it. An abort ends the whole transaction for good,"
    " with all of its parts, and undoes the steps that can be undone."
)


@dataclass
class ReviewForm:
    """A manual task's form on the review page.

    `fields` is `None` for a task without a model, which starts with `pairs` of name and text.

    An escalation has `corrections` in place of its field `data`.
    """

    visit: Visit
    fields: list[Field] | None
    corrections: Corrections | None = None
    labels: dict[str, str] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)
    pairs: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, visit: Visit, task: ManualTaskInfo, error: ErrorEntity | None, start: TaskForm) -> Self:
        if task.form is None:
            return cls(visit, None, pairs={name: _as_typed(one) for name, one in (start.refused_answer or {}).items()})
        refused = _by_name(task.form, start.refused_answer or {})
        values = {name: value for name, value in start.values.items() if name not in refused}
        fields = fields_of(task.form, values, defaults=start.defaults | refused, zone=_zone(visit), form=visit.form)
        fields = [replace(one, required=True) if one.name in start.anew else one for one in fields]
        if not (error and task.is_review):
            return cls(visit, fields)
        corrections = None if task.in_doubt else Corrections.of(visit.odf, error)
        return cls(visit, _for_review(fields, task), corrections, _doubted(error) if task.in_doubt else _DECISIONS)

    @classmethod
    def of_many(cls, visit: Visit, task: ManualTaskInfo) -> Self:
        """No field shows a default, since one that is left blank keeps each record's own value."""
        if task.form is None:
            return cls(visit, None)
        blank = dict.fromkeys(one.name for one in fields_of(task.form, flat=True))
        fields = [
            replace(one, nullable=False) for one in fields_of(task.form, blank, zone=_zone(visit), form=visit.form)
        ]
        return cls(visit, _for_review(fields, task), labels=_DECISIONS) if task.is_review else cls(visit, fields)

    @property
    def zone(self) -> tzinfo:
        return _zone(self.visit)

    @property
    def loose_problems(self) -> dict[str, str]:
        """Those that stand at no field."""
        fields = [*(self.fields or ()), *(self.corrections.fields if self.corrections else ())]
        for one in fields:
            fields += one.parts
        return {name: why for name, why in self.problems.items() if name not in {one.name for one in fields}}

    def send(self, give: Callable[[dict[str, Any], bool], T]) -> T:
        """Call `give` with the answer. If some of that can't be read, it is only asked to try out the rest.

        `InvalidAnswer` leaves all of the `problems` here.
        """
        reading, answer = SentForm(self.visit.form), dict[str, Any]()
        self.problems = reading.problems
        try:
            answer = self._free_answer() if self.fields is None else reading.answer(self.fields)
            if self.corrections:
                answer["data"] = self.corrections.read(self.visit.form, self.zone)
        except InvalidAnswer as error:
            self.problems |= error.problems
        try:
            result = give(answer, bool(self.problems))
        except InvalidAnswer as error:
            reading.place(self.fields or [], error.places)
        if self.problems:
            raise InvalidAnswer(self.problems)
        return result

    def _free_answer(self) -> dict[str, Any]:
        """An answer without values must be meant, since the steps that follow may need some."""
        answer = free_answer(self.visit.form)
        if not answer and "empty" not in self.visit.form:
            raise InvalidAnswer({"": "you gave no values; give some, or tick that this task needs none"})
        return answer


def _zone(visit: Visit) -> tzinfo:
    """The one in which the form showed its times. The browser may have told of another since."""
    try:
        return ZoneInfo(str(visit.form["zone"]))
    except (KeyError, ValueError, OSError):
        return visit.zone


def _as_typed(value: Any) -> str:
    """Text that would be read as JSON gets quotes."""
    return json.dumps(value) if isinstance(value, str) and json_or_text(value) != value else as_text(value, None)


def _by_name(schema: dict[str, Any], answer: dict[str, Any]) -> dict[str, Any]:
    """Its plain values. A table starts from the record again, so that its rows stand for the record's."""
    names = {alias: name for name, alias in schema.get("x-aliases", {}).items()}
    return {names.get(key, key): value for key, value in answer.items() if not isinstance(value, dict | list)}


def _for_review(fields: list[Field], task: ManualTaskInfo) -> list[Field]:
    hint = "" if task.in_doubt else _CONSEQUENCES
    return [replace(one, hint=hint) if one.name == "decision" else one for one in fields if one.name != "data"]


def _doubted(error: ErrorEntity) -> dict[str, str]:
    """Labels for the decisions of a review that answers a doubt."""
    asked = question_of(error)
    again = f"{asked.not_happened.says}, or is safe to repeat" if asked.repeats else asked.not_happened.says
    return {"RETRY": again, "SKIP": asked.happened.says, "CANCEL": "Abort, and answer later"}
