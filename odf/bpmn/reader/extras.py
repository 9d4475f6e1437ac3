"""What an element may carry besides its own meaning: refused where ignoring it would change the outcome."""

from difflib import get_close_matches

from odf.bpmn.reader.document import Tag
from odf.bpmn.reader.draft import Draft

_RUN_ELSEWHERE = {
    "inputOutput", "executionListener", "taskListener", "connector", "in", "out", "field", "errorEventDefinition",
    "ioMapping", "executionListeners", "taskListeners", "loopCharacteristics", "subscription", "script",
}  # fmt: skip
_NOT_USED = {
    "formData", "formProperty", "failedJobRetryTimeCycle", "formDefinition", "assignmentDefinition", "taskSchedule",
    "priorityDefinition", "taskHeaders",
}  # fmt: skip
_REFUSED_ATTRIBUTES = {
    "resource": "put the script in the model",
    "skipExpression": "use a gateway",
    "errorCodeVariable": "read context._lastError",
    "errorMessageVariable": "read context._lastError",
    "escalationCodeVariable": "catch each code with an event of its own",
}
_UNUSED_ATTRIBUTES = ("followUpDate", "formRef", "variableName", "variableEvents", "initiator")
_OUTPUTS = ("ResultVariable", "OutputMapping")
_FORM = (
    "FormKey", "ResponsibleTeams", "Assignee", "Priority", "Due", "RemindAfter", "HandOverTo", "NotBy", "Show",
    "Description", "PreScript", "ServerScript", *_OUTPUTS,
)  # fmt: skip
_CONNECTOR = ("ConnectorKey", *_OUTPUTS)
_PROPERTIES = {
    "process": ("Saves",),
    "userTask": _FORM,
    "manualTask": _FORM,
    "scriptTask": ("Script", *_OUTPUTS),
    **dict.fromkeys(("task", "serviceTask", "sendTask", "businessRuleTask"), ("Script", *_CONNECTOR)),
    **dict.fromkeys(("intermediateThrowEvent", "endEvent"), _CONNECTOR),
}


def check_extras(draft: Draft, tag: Tag) -> None:
    for extension in tag.extensions():
        is_all = extension.get("variables") == "all" or (not len(extension.xml) and not extension.xml.attrib)
        if extension.kind in _RUN_ELSEWHERE and not is_all:
            raise extension.refuse(f"the extension <{extension.kind}> is for another engine; use a script task")
        if extension.kind in _NOT_USED:
            draft.warn(extension, f"the extension <{extension.kind}> is not used")
    for association in tag.children("dataInputAssociation", "dataOutputAssociation"):
        if mapping := association.filled("transformation", "assignment"):
            raise mapping.refuse(f"a data association's {mapping.kind} is not supported; use a script task")
    for quantity in ("startQuantity", "completionQuantity"):
        if tag.get(quantity) not in ("", "1"):
            raise tag.refuse(f"{quantity} must be 1, not {tag.get(quantity)}")
    _check_attributes(draft, tag)
    _check_properties(draft, tag)


def _check_attributes(draft: Draft, tag: Tag) -> None:
    """Camunda's, on the element and on its condition or event definition."""
    definitions = [one for one in tag.children() if one.kind.endswith(("EventDefinition", "conditionExpression"))]
    for part in (tag, *definitions, *[inner for one in definitions for inner in one.children()]):
        for name in filter(part.vendor, _REFUSED_ATTRIBUTES):
            raise part.refuse(f"the attribute {name} is for another engine; {_REFUSED_ATTRIBUTES[name]}")
        for name in filter(part.vendor, _UNUSED_ATTRIBUTES):
            draft.warn(part, f"the attribute {name} is not used")


def _check_properties(draft: Draft, tag: Tag) -> None:
    known = _PROPERTIES.get(tag.kind, ())
    for name, found in tag.properties.items():
        if name in known or name == "Description":
            continue
        if close := get_close_matches(name.lower(), [one.lower() for one in known], 1, 0.85):
            meant = next(one for one in known if one.lower() == close[0])
            raise found.refuse(f"there is no property '{name}'; did you mean '{meant}'?")
        if name.endswith("Script") or name == "ConnectorKey":
            raise found.refuse(f"a {tag.kind} can't run the property '{name}'; use a task of its own")
        draft.warn(found, f"the property '{name}' is not used")
