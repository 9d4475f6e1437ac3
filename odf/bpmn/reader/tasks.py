"""Reads tasks and call activities."""

import orjson

from odf.bpmn.calls import CallActivity
from odf.bpmn.catching import Catch
from odf.bpmn.model import Element, Passage
from odf.bpmn.reader.document import Tag
from odf.bpmn.reader.draft import Draft, Surroundings
from odf.bpmn.reader.events import key_for, send_of, trigger_of
from odf.bpmn.reader.extras import check_extras
from odf.bpmn.reader.user_tasks import add_user_task
from odf.bpmn.tasks import BotTaskNode, CommandTask, Outputs, ScriptTask
from odf.bpmn.variables import path_in
from odf.core import Process, Step, UsageError
from odf.engine import Builder, add_task
from odf.recovery import Compensate
from odf.recovery.ladder import Ladder

TASKS = ("task", "serviceTask", "scriptTask", "userTask", "manualTask", "sendTask", "receiveTask", "businessRuleTask")


def add_work(draft: Draft, tag: Tag, place: Surroundings, definition: Tag | None = None) -> Element:
    """The node of a task or call activity. `definition` is the global task that it calls."""
    what = definition or tag
    if what.setting("ConnectorKey"):
        return add_connector(draft, tag, place, what)
    if what.kind == "scriptTask" or what.setting("Script"):
        return _add_script(draft, tag, place, what)
    if what.kind in ("userTask", "manualTask"):
        return add_user_task(draft, tag, place, what, _outputs(what, "lastScriptResult"))
    if what.kind == "callActivity":
        return _add_call(draft, tag, place)
    if what.kind == "receiveTask":
        return draft.add(Catch(tag.id, tag.name, trigger_of(draft, tag)), place)
    if what.kind == "sendTask" and not is_implemented_elsewhere(tag):
        return draft.add(send_of(tag, key_for("message", tag, tag)), place)
    if what.kind != "task":
        raise tag.refuse("it needs a ConnectorKey property that names a command or a bot task")
    draft.warn(tag, "a plain task does nothing, and records pass through it")
    return draft.add(Passage(tag.id, tag.name), place)


def is_implemented_elsewhere(tag: Tag) -> bool:
    """Whether it names code for another engine."""
    attributes = ("class", "expression", "delegateExpression", "type")
    return any(map(tag.vendor, attributes)) or any(one.kind == "taskDefinition" for one in tag.extensions())


def add_connector(draft: Draft, tag: Tag, place: Surroundings, what: Tag) -> Element:
    key, commands = what.setting("ConnectorKey"), draft.scripts.commands
    if what.setting("Script"):
        raise what.refuse("it has both a ConnectorKey and a Script; give each a task of its own")
    node: CommandTask | BotTaskNode
    if key not in commands and (step := commands.task(key)):
        node = _bot_task(draft, tag, step)
    elif key in commands or draft.restoring:
        node = CommandTask(tag.id, tag.name)
        node.commands, node.command, node.read_only = commands, key, False
        node.awaits = frozenset(["run"] if commands.is_async(key) else [])
    else:
        raise what.properties["ConnectorKey"].refuse(commands.missing(key, or_task=True))
    node.outputs = _outputs(what, "lastServiceResult")
    return draft.add(node, place)


def _bot_task(draft: Draft, tag: Tag, step: Step) -> BotTaskNode:
    builder = Builder(draft.engine, Process(draft.model.name, [step]))
    try:
        if builder.kind_of(step) is not add_task:
            raise UsageError(f"{step.task.__name__} only works in a Python process, which a call activity can call")
        node = builder.task(step, BotTaskNode, id=tag.id)
    except UsageError as error:
        raise tag.refuse(str(error)) from None
    draft.model.nodes |= builder.nodes
    draft.model.next |= builder.edges()
    ladders = [one.parts[Ladder] for one in builder.nodes.values() if Ladder in one.parts]
    draft.starts_over |= any(isinstance(place.rung, Compensate) for ladder in ladders for place in ladder.places)
    assert isinstance(node, BotTaskNode)
    return node


def _add_script(draft: Draft, tag: Tag, place: Surroundings, what: Tag) -> Element:
    own, given = what.filled("script"), what.properties.get("Script")
    if own and given and own.text.split() != given.text.split():
        raise what.refuse("it has both a <script> and a Script property; keep one")
    if not (source := own or given):
        raise what.refuse("its script is empty")
    node = ScriptTask(tag.id, tag.name)
    language = what.get("scriptFormat") or what.get("scriptLanguage")
    node.script = draft.script(source, language, gives_value=bool(what.vendor("resultVariable")))  # as in Camunda
    node.scripts, node.outputs = draft.scripts, _outputs(what, "lastScriptResult")
    node.read_only = not node.script.runs_commands
    return draft.add(node, place, scripts=(node.script,))


def _add_call(draft: Draft, tag: Tag, place: Surroundings) -> Element:
    zeebe = next((one.get("processId") for one in tag.extensions() if one.kind == "calledElement"), "")
    if not (called := tag.reference("calledElement") or zeebe):
        raise tag.refuse("it names no process to call")
    if (shared := tag.document.shared.get(called)) and shared.kind.startswith("global"):
        kind = shared.kind.removeprefix("global")
        shared.kind = kind[0].lower() + kind[1:]
    if shared and shared.kind in TASKS:
        check_extras(draft, shared)
        return add_work(draft, tag, place, shared)
    node = CallActivity(tag.id, tag.name)
    node.process = called
    draft.model.calls.append((tag, called))
    return draft.add(node, place)


def _outputs(tag: Tag, default: str) -> Outputs:
    variable, mapping = tag.setting("ResultVariable") or tag.vendor("resultVariable"), {}
    if "OutputMapping" in tag.properties:
        try:
            mapping = {name: path_in(path) for name, path in orjson.loads(tag.setting("OutputMapping")).items()}
        except (ValueError, AttributeError):
            mapping = {"": None}
    paths = {name: path for name, path in mapping.items() if path}
    if len(paths) < len(mapping):
        example = '{"total": "price.amount"}'
        raise tag.properties["OutputMapping"].refuse(f"OutputMapping is JSON from variable to field, as in {example}")
    if "." in (variable := variable.removeprefix("context.")):
        raise tag.refuse(f"its result goes into a variable, and '{variable}' is a path; use a script task after it")
    return Outputs(variable or default, paths, bool(variable or paths))
