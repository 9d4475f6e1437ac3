"""Reads a user task: who is asked what, and by when."""

import re
import textwrap
from contextlib import suppress

from pydantic import BaseModel

from odf.bpmn.reader.document import Tag
from odf.bpmn.reader.draft import Draft, Surroundings
from odf.bpmn.sandbox import Script
from odf.bpmn.tasks import Outputs
from odf.bpmn.timers import Timer
from odf.bpmn.user_tasks import PLACEHOLDER, Template, UserAnswer, UserTask, option_from
from odf.bpmn.variables import path_in
from odf.core import UsageError
from odf.manual import Question, Request

_EXPRESSION = re.compile(r"([$#]\{(?!\{)(?:[^{}]|\{[^{}]*\})+\})")
_OPTIONS = {
    "teams": ("ResponsibleTeams", "candidateGroups"),
    "assignee": ("Assignee", "assignee"),
    "priority": ("Priority", "priority"),
    "due": ("Due", "dueDate"),
    "show": ("Show", ""),
}
"""For each option of a request: its property, and Camunda's attribute."""


def add_user_task(draft: Draft, tag: Tag, place: Surroundings, what: Tag, outputs: Outputs) -> UserTask:
    node = UserTask(tag.id, tag.name)
    node.before, node.after = (
        draft.script(what.properties[name]) if name in what.properties else None
        for name in ("PreScript", "ServerScript")
    )
    node.scripts, node.outputs, node.templates = draft.scripts, outputs, _templates(draft, what)
    node.works, node.form_key = bool(node.before) or node.is_computed, what.setting("FormKey") or what.vendor("formKey")
    try:
        node.request = _request(tag, what, node.templates)
        node.parts[Question] = question = UserAnswer(_form(draft, tag, node.form_key), node.request.not_by)
        question.checks_later, node.traits = node.after is not None, {"form": question.schema}
    except (UsageError, ValueError) as error:
        raise what.refuse(str(error)) from None
    if what.vendor("candidateUsers") or what.child("humanPerformer", "potentialOwner"):
        draft.warn(what, "its assignment is not used; give it the property ResponsibleTeams or Assignee")
    node.read_only = not any(script and script.runs_commands for script in (node.before, node.after))
    parts = [part for template in node.templates.values() for part in template]
    draft.add(node, place, scripts=(node.before, node.after, *[part for part in parts if isinstance(part, Script)]))
    node.hidden -= {word for part in parts if isinstance(part, str) for word in re.findall(r"\w+", part)}
    node.recoveries.insert(0, node.takes_refusal)
    return node


def _request(tag: Tag, what: Tag, templates: dict[str, Template]) -> Request:
    """Those of its options that are plain text are tried out here, so that they can't fail for a record."""
    after, hand_over_to = what.setting("RemindAfter"), _names(what.setting("HandOverTo"))
    if hand_over_to and "due" not in templates:
        raise UsageError("HandOverTo says who gets it when it is overdue, so it needs a Due")
    plain = {option: option_from(option, parts, 0) for option, parts in templates.items() if _is_plain(parts)}
    remind_after = Timer.parse("timeDuration", after, 0).first.timestamp() if after else None
    not_by = _names(what.setting("NotBy"))
    return Request(tag.name, not_by=not_by, remind_after=remind_after, hand_over_to=hand_over_to, **plain)


def _templates(draft: Draft, what: Tag) -> dict[str, Template]:
    written = what.properties.get("Description") or what.filled("documentation")
    description = textwrap.dedent(written.text).strip() if written else ""
    for found in PLACEHOLDER.finditer(description):
        if path_in(found[1]) is None:
            raise (written or what).refuse(f"{found[0]} is not a path such as {{{{context.order.id}}}}")
    templates = {"description": _template(draft, written or what, description)}
    for option, (name, attribute) in _OPTIONS.items():
        if not (text := what.setting(name) or (attribute and what.vendor(attribute))):
            continue
        template = _template(draft, what.properties.get(name, what), text)
        if "{{" in text and _is_plain(template) and not draft.restoring:
            raise what.refuse(f"only a description takes {{{{...}}}}; in its {name}, write ${{...}}")
        try:
            if _is_plain(template):
                option_from(option, template, 0)
            templates[option] = template
        except ValueError as error:
            if name in what.properties and not draft.restoring:
                raise what.properties[name].refuse(str(error)) from None
            draft.warn(what, f"the attribute {attribute} is not used: {error}")
    return templates


def _template(draft: Draft, tag: Tag, text: str) -> Template:
    """A stored definition must load, and may be older than expressions."""
    with suppress(*[UsageError] * draft.restoring):
        pieces = enumerate(_EXPRESSION.split(text))
        return [draft.expression(tag, piece) if place % 2 else piece for place, piece in pieces if piece]
    return [text]


def _is_plain(template: Template) -> bool:
    return all(isinstance(part, str) for part in template)


def _form(draft: Draft, tag: Tag, key: str) -> type[BaseModel] | None:
    """If a stored definition names a model that was renamed since, today's form for the element stands in."""
    form = draft.scripts.commands.model(key) if key else None
    today = draft.engine.catalog.graphs.get(draft.model.name) if draft.restoring and key and not form else None
    question = today.nodes[tag.id].parts.get(Question) if today and tag.id in today.nodes else None
    if not form and not draft.restoring and re.fullmatch(r"(\w+\.)+[A-Z]\w*", key):
        draft.warn(tag, f"its FormKey '{key}' names no pydantic model, so its answers are not checked")
    return question.form if question else form


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]
