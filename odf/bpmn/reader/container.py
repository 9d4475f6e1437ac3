"""Reads the inside of a process or sub-process."""

from collections import defaultdict
from dataclasses import replace

from odf.bpmn.catching import Boundary, Catch, WatchingEvent
from odf.bpmn.compensation import Compensator, SubProcess
from odf.bpmn.gateways import InclusiveJoin, Join
from odf.bpmn.model import Element, Merge, Passage
from odf.bpmn.reader import events, tasks
from odf.bpmn.reader.document import Tag
from odf.bpmn.reader.draft import Draft, Surroundings
from odf.bpmn.reader.extras import check_extras
from odf.bpmn.reader.flows import Flows, trace_reach
from odf.bpmn.reader.joins import warn_if_stuck
from odf.bpmn.reader.loops import add_loop
from odf.bpmn.scopes import Choice, Detour, EventScope, Guard, Scope, Starter
from odf.bpmn.tasks import TaskElement
from odf.bpmn.triggers import Thrown
from odf.engine import effects

_WORK = (*tasks.TASKS, "callActivity")
_ACTIVITIES = (*_WORK, "subProcess", "transaction")
_GATEWAYS = ("exclusiveGateway", "parallelGateway", "inclusiveGateway", "eventBasedGateway")
_EVENTS = ("startEvent", "endEvent", "intermediateCatchEvent", "intermediateThrowEvent", "boundaryEvent")
ELEMENTS = (*_ACTIVITIES, *_GATEWAYS, *_EVENTS)
_WITHOUT_EFFECT = {
    "sequenceFlow", "association", "textAnnotation", "group", "laneSet", "documentation", "extensionElements",
    "incoming", "outgoing", "property", "ioSpecification", "ioBinding", "dataObject", "dataObjectReference",
    "dataStoreReference", "dataInputAssociation", "dataOutputAssociation", "standardLoopCharacteristics",
    "multiInstanceLoopCharacteristics", "auditing", "monitoring", "supports", "categoryValueRef", "performer",
    "humanPerformer", "potentialOwner", "resourceRole", "error", "escalation", "message", "signal",
}  # fmt: skip


class ScopeReader:
    """Adds the nodes of all that is inside `tag`."""

    def __init__(self, draft: Draft, tag: Tag, place: Surroundings) -> None:
        self.draft, self.tag = draft, tag
        self.elements = self._elements()
        self.flows = Flows(draft, tag, self.elements)
        self.starters: list[WatchingEvent] = []
        self.compensation: str | None = None
        """Its compensation event sub-process."""
        self._nodes: dict[str, Element] = {}
        """Each element's outermost node."""
        self._boundaries = self._attach_boundaries()
        event_scopes = [one for one in self.elements.values() if one.flag("triggeredByEvent")]
        self._add_starters(event_scopes, place)
        inclusive = any(one.kind == "inclusiveGateway" for one in self.elements.values())
        # What is thrown on the path from a non-interrupting error boundary may reach that activity's other events.
        caught = [None] if any(map(_is_detour, tag.children("boundaryEvent"))) else _error_codes(self.starters)
        self.place = replace(place.catching(caught), feeds_inclusive=inclusive)
        for one in event_scopes:
            self._add_event_scope(one)
        self._add_flow_elements()

    def start_events(self) -> list[Tag]:
        return [one for one in self.elements.values() if one.kind == "startEvent"]

    def entries(self) -> tuple[str, ...]:
        """Where a run begins: at its plain start event, else its first, else at each element that no flow enters."""
        starts = self.start_events()
        plain = [one for one in starts if events.definition_of(one)[0] == "none"]
        if len(plain) > 1:
            raise plain[1].refuse(f"'{self.tag.id}' has another start event without a trigger; keep one")
        loose = [one for one in self.elements.values() if self._is_loose(one)]
        if not starts and not loose:
            raise self.tag.refuse("it has no start event" if self.elements else "it is empty")
        for one in loose if starts else ():
            if not one.flag("instantiate"):
                self.draft.warn(one, "no flow leads to it, so it never runs")
        self.draft.model.concurrent |= not starts and len(loose) > 1
        return tuple(self._nodes[one.id].id for one in (plain or starts)[:1] or loose)

    def fill(self, scope: Scope, entries: tuple[str, ...]) -> None:
        scope.entries, scope.starters = entries, tuple(self.starters)
        scope.watch(self.starters)

    def _is_loose(self, tag: Tag) -> bool:
        by_event = tag.flag("triggeredByEvent") or tag.flag("isForCompensation") or self._is_link(tag, "Catch")
        return not (by_event or tag.kind in ("startEvent", "boundaryEvent") or self.flows.entering.get(tag.id))

    def _is_link(self, tag: Tag, side: str) -> bool:
        return tag.kind == f"intermediate{side}Event" and events.definition_of(tag)[0] == "link"

    def _elements(self) -> dict[str, Tag]:
        elements = {}
        for tag in self.tag.children():
            if tag.kind in ELEMENTS:
                check_extras(self.draft, tag)
                if tag.flag("instantiate") and self.tag.kind != "process":
                    raise tag.refuse("inside a sub-process, it can't start a process")
                elements[tag.id] = tag
            elif tag.kind not in _WITHOUT_EFFECT:
                raise tag.refuse(f"a {tag.kind} is not supported")
        return elements

    def _attach_boundaries(self) -> defaultdict[str, list[Tag]]:
        attached = defaultdict(list)
        for tag in self.tag.children("boundaryEvent"):
            host = self.elements.get(tag.reference("attachedToRef"))
            if not host or host.kind not in _ACTIVITIES or host.flag("triggeredByEvent"):
                raise tag.refuse(f"'{tag.get('attachedToRef')}' is no activity beside it that it could be attached to")
            if host.flag("isForCompensation"):
                raise tag.refuse("a compensation handler can't have boundary events; put them inside a sub-process")
            attached[host.id].append(tag)
        return attached

    def _add_flow_elements(self) -> None:
        for tag in self.elements.values():
            if tag.kind in _ACTIVITIES and not tag.flag("triggeredByEvent") and not self._awaited(tag):
                self._nodes[tag.id] = self._add_activity(tag)
            elif tag.kind in _GATEWAYS:
                self._nodes[tag.id] = self._add_gateway(tag)
            elif tag.kind in _EVENTS and tag.kind != "boundaryEvent" and not self._awaited(tag):
                self._nodes[tag.id] = self._add_event(tag)
        self.flows.connect(self.place, self._nodes)
        self._connect_links()
        self._connect_handlers()
        for id, node in self._nodes.items():
            if isinstance(node, Join):
                trace_reach(self.draft, node)
            if type(node) is Join:
                warn_if_stuck(self.draft, self.elements[id], node, self.flows.entering[id], self._first_nodes())

    def _first_nodes(self) -> list[list[str]]:
        """The ways in which a run can begin, each with the nodes that it begins at."""
        starts, loose = self.start_events(), [one for one in self.elements.values() if self._is_loose(one)]
        ways = [[one] for one in (*starts, *[one for one in loose if one.flag("instantiate")])] if starts else [loose]
        return [[self._nodes[one.id].id for one in way if one.id in self._nodes] for way in ways]

    # Activities

    def _add_activity(self, tag: Tag) -> Element:
        """From the outside in: a guard for its boundary events and its loop, where needed, and its body."""
        draft = self.draft
        boundaries = [self._add_boundary(one, tag) for one in self._boundaries[tag.id] if not _compensates(one)]
        place = self.place.catching(_error_codes(boundaries))
        guarded = any(one.trigger.watched or isinstance(one, Detour) for one in boundaries)
        loop, inside = add_loop(draft, tag, place)
        body = self._add_sub_process(tag, inside) if tag.kind not in _WORK else tasks.add_work(draft, tag, inside)
        outer: Element = loop or body
        if guarded:
            guard = Guard(f"{tag.id} boundaries", tag.name)
            guard.entries = (outer.id,)
            guard.watch(boundaries)
            outer = draft.add(guard, place)
        outer.catchers = tuple(one for one in boundaries if not one.trigger.watched)
        draft.model.next[outer.id] = (None, *[one.id for one in boundaries])
        return outer

    def _add_boundary(self, tag: Tag, host: Tag) -> WatchingEvent:
        trigger, interrupts = events.trigger_of(self.draft, tag), tag.flag("cancelActivity", True)
        kind = trigger.kind if isinstance(trigger, Thrown) else ""
        if kind == "cancel" and (host.kind != "transaction" or not interrupts):
            raise tag.refuse("a cancel boundary event must interrupt a transaction")
        self.draft.model.concurrent |= not interrupts
        node = (Detour if _is_detour(tag) else Boundary)(tag.id, tag.name, trigger, interrupts)
        self._nodes[tag.id] = self.draft.add(node, self.place)
        return node

    def _add_sub_process(self, tag: Tag, place: Surroundings) -> Element:
        inside, node = ScopeReader(self.draft, tag, place), SubProcess(tag.id, tag.name)
        if not inside.elements:
            self.draft.warn(tag, "it is empty, and records pass through it")
            return self.draft.add(Passage(tag.id, tag.name), place)
        if odd := [one for one in inside.start_events() if events.definition_of(one)[0] != "none"]:
            raise odd[0].refuse("the start event of a sub-process can have no trigger")
        inside.fill(node, inside.entries())
        has_cancel = any(events.definition_of(one)[0] == "cancel" for one in self._boundaries[tag.id])
        if not has_cancel and any(events.definition_of(one)[0] == "cancel" for one in tag.children("endEvent")):
            raise tag.refuse("it has a cancel end event, so it needs a cancel boundary event")
        if inside.compensation:
            self._compensate_by(node, tag, inside.compensation)
        return self.draft.add(node, place)

    # Event sub-processes

    def _add_starters(self, scopes: list[Tag], place: Surroundings) -> None:
        for tag in scopes:
            starts = tag.children("startEvent")
            if len(starts) != 1 or tag.child("standardLoopCharacteristics", "multiInstanceLoopCharacteristics"):
                raise tag.refuse("an event sub-process has exactly one start event, and no loop")
            if _compensates(starts[0]):
                self.compensation = tag.id
                continue
            trigger, interrupts = events.trigger_of(self.draft, starts[0]), starts[0].flag("isInterrupting", True)
            if not interrupts and isinstance(trigger, Thrown) and trigger.kind == "error":
                raise starts[0].refuse("an error start event always interrupts")
            node = Starter(f"{starts[0].id} trigger", starts[0].name, trigger, interrupts)
            node.scope = tag.id
            self.draft.model.concurrent |= not interrupts
            self.starters.append(self.draft.add(node, place))

    def _add_event_scope(self, tag: Tag) -> None:
        inside, node = ScopeReader(self.draft, tag, self.place), EventScope(tag.id, tag.name)
        if inside.compensation:
            raise tag.refuse("an event sub-process can't have a compensation event sub-process")
        inside.fill(node, inside.entries())
        self.draft.add(node, self.place)

    # Compensation

    def _connect_handlers(self) -> None:
        for tag in self.elements.values():
            if (
                tag.flag("isForCompensation")
                and not tag.flag("triggeredByEvent")
                and not tag.document.associated(tag.id)
            ):
                self.draft.warn(tag, "no compensation boundary event is associated with it, so it never runs")
        for host, boundaries in self._boundaries.items():
            for tag in filter(_compensates, boundaries):
                handlers = [self.elements[one] for one in tag.document.associated(tag.id) if one in self.elements]
                if len(handlers) != 1 or not handlers[0].flag("isForCompensation") or tag.id in self.flows.leaving:
                    raise tag.refuse("it needs an association with one activity that is marked isForCompensation")
                body = self.draft.model.nodes[host]
                assert isinstance(body, Element)
                self._compensate_by(body, tag, self._nodes[handlers[0].id].id)

    def _compensate_by(self, activity: Element, tag: Tag, handler: str) -> None:
        if activity.compensator:
            raise tag.refuse(f"'{activity.id}' has another compensation handler")
        activity.compensator = self.draft.add(Compensator(f"{activity.id} undo", activity.name), Surroundings())
        activity.compensator.entries = (handler,)
        for node in self.draft.model.nodes.values():
            node.undoes |= node.works and effects.origin(node) is activity and isinstance(activity, TaskElement)

    # Gateways and events

    def _add_gateway(self, tag: Tag) -> Element:
        if tag.kind == "eventBasedGateway":
            return self._add_choice(tag)
        if tag.kind == "exclusiveGateway" or len(self.flows.entering[tag.id]) < 2:
            return self.flows.add_split(tag, tag.id, self.place)
        self.draft.model.concurrent = True
        return self.draft.add((Join if tag.kind == "parallelGateway" else InclusiveJoin)(tag.id, tag.name), self.place)

    def _awaited(self, tag: Tag) -> bool:
        return any(flow.source.kind == "eventBasedGateway" for flow in self.flows.entering.get(tag.id, ()))

    def _add_choice(self, tag: Tag) -> Choice:
        if tag.get("eventGatewayType") == "Parallel":
            raise tag.refuse("a parallel event-based gateway is a multiple event, which is not supported")
        place, watchers = self.place, list[WatchingEvent]()
        for flow in self.flows.leaving.get(tag.id, ()):
            target = flow.target
            if target.kind not in ("intermediateCatchEvent", "receiveTask") or self._is_link(target, "Catch"):
                raise flow.tag.refuse("an event-based gateway leads to catch events and receive tasks only")
            repeats = target.child("standardLoopCharacteristics", "multiInstanceLoopCharacteristics")
            if len(self.flows.entering[target.id]) > 1 or self._boundaries[target.id] or repeats:
                raise target.refuse("after an event-based gateway, it can have no other way in, boundary event or loop")
            if flow.tag.filled("conditionExpression"):
                raise flow.tag.refuse("a flow from an event-based gateway can have no condition")
            watchers.append(
                self.draft.add(Boundary(target.id, target.name, events.trigger_of(self.draft, target)), place)
            )
            self._nodes[target.id] = watchers[-1]
        if not watchers:
            raise tag.refuse("it leads to no event")
        node = Choice(tag.id, tag.name)
        node.watch(watchers)
        return self.draft.add(node, place, *[one.id for one in watchers])

    def _add_event(self, tag: Tag) -> Element:
        kind, definition = events.definition_of(tag)
        if tag.kind == "startEvent" or kind == "link":
            return self.draft.add(Passage(tag.id, tag.name), self.place)
        if tag.kind == "intermediateCatchEvent":
            node = Catch(tag.id, tag.name, events.trigger_of(self.draft, tag))
            return self.draft.add(node, self.place)
        if tag.setting("ConnectorKey"):
            if kind not in ("none", "message"):
                raise tag.refuse(f"a {kind} event can't have a ConnectorKey")
            return tasks.add_connector(self.draft, tag, self.place, tag)
        if tasks.is_implemented_elsewhere(tag) or tasks.is_implemented_elsewhere(definition):
            raise tag.refuse("it names code for another engine; give it a ConnectorKey property")
        return self.draft.add(events.throw_of(self.draft, tag), self.place)

    def _connect_links(self) -> None:
        targets: dict[str, str] = {}
        for tag in (one for one in self.elements.values() if self._is_link(one, "Catch")):
            again = self.draft.add(Merge(f"{tag.id} link"), self.place, tag.id)
            if targets.setdefault(_link_name(tag), again.id) != again.id:
                raise tag.refuse(f"another event catches the link '{_link_name(tag)}'")
        for tag in (one for one in self.elements.values() if self._is_link(one, "Throw")):
            if _link_name(tag) not in targets or tag.id in self.flows.leaving:
                raise tag.refuse(
                    f"it needs an event beside it that catches the link '{_link_name(tag)}', and no flow out"
                )
            self.draft.model.next[tag.id] = (targets[_link_name(tag)],)


def _compensates(event: Tag) -> bool:
    return events.definition_of(event)[0] == "compensate"


def _is_detour(boundary: Tag) -> bool:
    return events.definition_of(boundary)[0] == "error" and not boundary.flag("cancelActivity", True)


def _link_name(event: Tag) -> str:
    return events.definition_of(event)[1].get("name") or event.name


def _error_codes(watchers: list[WatchingEvent]) -> list[str | None]:
    return [one.trigger.code for one in watchers if isinstance(one.trigger, Thrown) and one.trigger.kind == "error"]
