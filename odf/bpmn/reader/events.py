"""Reads event definitions."""

import re

from odf.bpmn import timers
from odf.bpmn.compensation import Cancel, CompensationEvent
from odf.bpmn.messages import Send
from odf.bpmn.model import Element, Passage
from odf.bpmn.reader.document import Tag
from odf.bpmn.reader.draft import Draft
from odf.bpmn.throwing import ErrorEnd, EscalationEvent, Terminate
from odf.bpmn.triggers import Condition, Thrown, Time
from odf.core import ErrorType, Failure
from odf.flow.messages import Named, key_of
from odf.flow.waits import Trigger

_WAITED = ("timer", "message", "signal", "conditional")
_ALLOWED = {
    "startEvent": ("none", "timer", "message", "signal"),
    "eventStart": (*_WAITED, "error", "escalation", "compensate"),
    "intermediateCatchEvent": (*_WAITED, "link"),
    "boundaryEvent": (*_WAITED, "error", "escalation", "compensate", "cancel"),
    "intermediateThrowEvent": ("none", "message", "signal", "escalation", "compensate", "link"),
    "endEvent": ("none", "message", "signal", "error", "escalation", "compensate", "cancel", "terminate"),
}


def definition_of(event: Tag) -> tuple[str, Tag]:
    """An event's type, such as `timer` or `none`, and the element that defines it."""
    if event.kind not in _ALLOWED:
        return "message" if event.kind == "receiveTask" else "none", event
    found = [child for child in event.children() if child.kind.endswith("EventDefinition")]
    for reference in event.children("eventDefinitionRef"):
        if not (shared := event.document.shared.get(reference.text.strip().rpartition(":")[2])):
            raise reference.refuse(f"there is no event definition '{reference.text.strip()}'")
        found.append(shared)
    if len(found) > 1:
        raise event.refuse("multiple events are not supported; use one event for each trigger")
    kind = found[0].kind.removesuffix("EventDefinition") if found else "none"
    in_event_scope = event.kind == "startEvent" and event.parent.flag("triggeredByEvent")
    if kind not in (allowed := _ALLOWED["eventStart" if in_event_scope else event.kind]):
        raise event.refuse(f"its trigger is {kind}, and here it can be: {', '.join(allowed)}")
    return kind, found[0] if found else event


def trigger_of(draft: Draft, event: Tag) -> Trigger:
    kind, definition = definition_of(event)
    if kind == "timer":
        return time_of(draft, definition)
    if kind in ("message", "signal"):
        return Named(key_for(kind, event, definition))
    if kind == "conditional":
        if not (condition := definition.filled("condition")):
            raise event.refuse("its condition is empty")
        draft.model.conditional = True
        return Condition(draft.scripts, draft.expression(condition))
    return Thrown(kind, _code(draft, kind, definition), _name(kind, definition))


def time_of(draft: Draft, definition: Tag) -> Time:
    given = [child for child in definition.children(*timers.KINDS) if child.text.strip()]
    if len(given) != 1:
        raise definition.refuse(f"a timer needs one of {', '.join(timers.KINDS)}")
    [tag] = given
    if re.search(r"[$#]\{", tag.text):
        template = "`" + tag.text.replace("#{", "${") + "`"
        return Time(tag.kind, "", draft.scripts, draft.expression(tag, "${" + template + "}"))
    try:
        timers.Timer.parse(tag.kind, tag.text, draft.engine.clock.time())
    except ValueError as error:
        raise tag.refuse(str(error)) from None
    return Time(tag.kind, tag.text.strip(), draft.scripts)


def key_for(kind: str, event: Tag, definition: Tag) -> str:
    """A message or signal goes by its name. An event that names none goes by the end of its message flow."""
    if reference := definition.reference(f"{kind}Ref"):
        declared = event.document.named(kind, reference)
        name = declared.name if declared else reference
    else:
        name = (kind == "message" and _flow_name(event)) or event.name
    if re.search(r"[$#]\{", name) or name.startswith("="):
        raise event.refuse(f"the name of a {kind} can't be an expression: {name}")
    if declared := event.document.named(kind, reference):
        for extension in declared.extensions():
            if extension.kind == "subscription":
                raise event.refuse("a correlation key is not supported; a message is matched by reference")
    return key_of(kind, name)


def _flow_name(event: Tag) -> str | None:
    document = event.document
    for flow in (flow for one in document.root.children("collaboration") for flow in one.children("messageFlow")):
        if flow.reference("sourceRef") == event.id and (target := document.find(flow.reference("targetRef"))):
            named = next(
                (one.reference("messageRef") for one in (target, *target.children()) if one.get("messageRef")), ""
            )
            return (document.named("message", named) or target).name
    return None


def _code(draft: Draft, kind: str, definition: Tag) -> str | None:
    if not (reference := definition.reference(f"{kind}Ref")):
        return None
    if declared := definition.document.named(kind, reference):
        return declared.get(f"{kind}Code") or None
    draft.warn(definition, f"no {kind} '{reference}' is declared, so that is taken as its code")
    return reference


def _name(kind: str, definition: Tag) -> str | None:
    """A modeller lets an error or an escalation be declared without a code."""
    declared = definition.document.named(kind, definition.reference(f"{kind}Ref"))
    return declared.name if declared else None


def throw_of(draft: Draft, event: Tag) -> Element:
    """The node of a throw or end event."""
    kind, definition = definition_of(event)
    if kind in ("message", "signal"):
        return send_of(event, key_for(kind, event, definition))
    if kind == "error":
        return ErrorEnd(event.id, event.name, _failure(draft, event, definition))
    if kind == "escalation":
        escalate = EscalationEvent(event.id, event.name)
        escalate.code = _code(draft, kind, definition) or _name(kind, definition)
        return escalate
    if kind == "compensate":
        return _compensate(draft, event, definition)
    if kind == "cancel" and event.parent.kind != "transaction":
        raise event.refuse("a cancel end event can only stand in a transaction")
    return {"cancel": Cancel, "terminate": Terminate}.get(kind, Passage)(event.id, event.name)


def send_of(tag: Tag, key: str) -> Send:
    send = Send(tag.id, tag.name)
    send.key = key
    return send


def _failure(draft: Draft, event: Tag, definition: Tag) -> Failure:
    declared = event.document.named("error", definition.reference("errorRef"))
    code = _code(draft, "error", definition) or (declared or event).name
    message = (declared and (declared.vendor("errorMessage") or declared.get("name"))) or event.get("name") or code
    if re.search(r"[$#]\{", code + message):
        raise event.refuse("an error's code and message can't hold expressions; throw a BpmnError from a script")
    return Failure(ErrorType.BUSINESS, code, message, event.where(), f"{event.document.name}:{event.line}")


def _compensate(draft: Draft, event: Tag, definition: Tag) -> CompensationEvent:
    node = CompensationEvent(event.id, event.name)
    node.activity, scope = definition.reference("activityRef"), event.parent
    beside = [*scope.children(), *(scope.parent.children() if scope.flag("triggeredByEvent") else ())]
    if node.activity and all(one.id != node.activity for one in beside):
        raise event.refuse(f"there is no activity '{node.activity}' in its scope to compensate")
    if not definition.flag("waitForCompletion", True):
        draft.warn(event, "compensation is always waited for")
    return node
