"""Reads one process."""

import re
from collections.abc import Iterator
from functools import cache
from graphlib import CycleError, TopologicalSorter

from odf.bpmn.gateways import Join, Split
from odf.bpmn.model import Element, Merge, Model, Passage
from odf.bpmn.reader import events
from odf.bpmn.reader.container import ELEMENTS, ScopeReader
from odf.bpmn.reader.document import MODEL, Tag
from odf.bpmn.reader.draft import Draft, Surroundings
from odf.bpmn.reader.extras import check_extras
from odf.bpmn.scopes import Scope
from odf.bpmn.scripts import Scripts
from odf.bpmn.starts import TimerStart
from odf.bpmn.timers import Timer
from odf.engine import Engine, Nodes


def read_process(engine: Engine, scripts: Scripts, tag: Tag, restoring: bool = False) -> Model:
    model = Model(tag.id, None, Nodes(), {}, "bpmn", tag.document.source)
    draft = Draft(engine, scripts, model, restoring)
    _check_ids(tag)
    check_extras(draft, tag)
    model.saves = None if restoring else _saves(tag)
    if not tag.flag("isExecutable", True):
        draft.warn(tag, "it is marked as not executable, and is run all the same")
    inside = ScopeReader(draft, tag, Surroundings())
    if inside.compensation:
        raise inside.elements[inside.compensation].refuse(
            "only a sub-process can have a compensation event sub-process"
        )
    model.start = _add_root(draft, inside, tag, inside.entries())
    for start in _triggers(inside):
        _add_trigger(draft, inside, start)
    _refuse_idle_loops(model, tag)
    _mark_loops(model)
    for node in model.nodes.values():
        if draft.starts_over and isinstance(node, Element):
            node.marks = True
    return model


def _saves(process: Tag) -> float | None:
    try:
        text = process.setting("Saves")
        return Timer.parse("timeDuration", text, 0).first.timestamp() if text else None
    except ValueError as error:
        raise process.refuse(f"Saves: {error}") from None


def _check_ids(process: Tag) -> None:
    seen = set()
    for xml in (process.xml, *process.xml.iter(*[MODEL + kind for kind in ELEMENTS])):
        tag = Tag(xml, process.document)
        if not re.fullmatch(r"[^\s>/:(]{1,200}", tag.id):
            raise tag.refuse("it needs an id of at most 200 characters, without spaces or any of > / : (")
        if tag.id in seen:
            raise tag.refuse("another element has the same id")
        seen.add(tag.id if xml is not process.xml else "")


def _refuse_idle_loops(model: Model, process: Tag) -> None:
    """A loop with no work, wait or condition in it would fill the history for ever."""
    edges = {}
    for id, node in model.nodes.items():
        if isinstance(node, Passage | Merge) or (isinstance(node, Split) and not node.works):
            edges[id] = [model.next[id][way] for way in (node.fixed_exits() if isinstance(node, Split) else [0])]
    try:
        TopologicalSorter[str | None](edges).prepare()
    except CycleError as cycle:
        tag = process.document.find(cycle.args[1][0].partition(" ")[0]) or process
        raise tag.refuse("it is in a loop that never waits, works or ends; give a flow in it a condition") from None


def _mark_loops(model: Model) -> None:
    """Find the nodes that one seed can reach twice: those in a circle, or after a merge of parallel flows."""
    meetings = {id: node for id, node in model.nodes.items() if isinstance(node, Merge | Join)}
    after = cache(model.after)
    for id, meeting in meetings.items():
        onward = {one for target in filter(None, model.next[id]) for one in after(target)}
        is_shared = model.concurrent and isinstance(meeting, Merge)
        for one in onward if is_shared or id in onward else ():
            model.nodes[one].looped |= is_shared or id in after(one)


def _add_root(draft: Draft, inside: ScopeReader, tag: Tag, entries: tuple[str, ...]) -> str:
    """The first node. Where a record is never in two places, its one token walks the flows by itself."""
    if not draft.model.concurrent and not inside.starters:
        return entries[0]
    scope = Scope(f"{tag.id} process", inside.tag.name)
    inside.fill(scope, entries)
    return draft.add(scope, Surroundings()).id


def _triggers(inside: ScopeReader) -> Iterator[Tag]:
    """The events and receive tasks that start a record by themselves."""
    for tag in inside.elements.values():
        if tag.kind == "eventBasedGateway" and tag.flag("instantiate"):
            yield from (flow.target for flow in inside.flows.leaving[tag.id])
        elif tag.flag("instantiate") or (tag.kind == "startEvent" and events.definition_of(tag)[0] != "none"):
            yield tag


def _add_trigger(draft: Draft, inside: ScopeReader, start: Tag) -> None:
    model, (kind, definition) = draft.model, events.definition_of(start)
    if (
        kind not in ("message", "signal", "timer")
        or {f"{start.id} loop", f"{start.id} boundaries"} & model.nodes.keys()
    ):
        raise start.refuse("a process starts by a message, signal or timer, with no loop or boundary event on it")
    come = draft.add(Passage(f"{start.id} begin", start.name), Surroundings(), model.next[start.id][0])
    entry = _add_root(draft, inside, start, (come.id,))
    if kind != "timer":
        if model.starts.setdefault(events.key_for(kind, start, definition), entry) != entry:
            raise start.refuse(f"the same {kind} starts this process elsewhere too")
        return
    node = TimerStart(f"{start.id} timer", start.name)
    node.trigger, node.entry = events.time_of(draft, definition), entry
    if node.trigger.script:
        raise start.refuse("a timer that starts a process has no variables, so it can't hold an expression")
    model.standing += (draft.add(node, Surroundings()).id,)
