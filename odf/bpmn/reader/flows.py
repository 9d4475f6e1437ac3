"""Reads the sequence flows of one process or sub-process."""

from collections import defaultdict
from dataclasses import dataclass

from odf.bpmn.gateways import Arrival, Join, Split
from odf.bpmn.model import Element, Merge
from odf.bpmn.reader.document import Tag
from odf.bpmn.reader.draft import Draft, Surroundings
from odf.bpmn.reader.extras import check_extras


@dataclass(frozen=True)
class Flow:
    tag: Tag
    source: Tag
    target: Tag

    @property
    def id(self) -> str:
        return self.tag.id or f"{self.source.id}>{self.target.id}"


class Flows:
    def __init__(self, draft: Draft, container: Tag, elements: dict[str, Tag]) -> None:
        self._draft = draft
        self.leaving: defaultdict[str, list[Flow]] = defaultdict(list)
        self.entering: defaultdict[str, list[Flow]] = defaultdict(list)
        for tag in container.children("sequenceFlow"):
            check_extras(draft, tag)
            for end in ("sourceRef", "targetRef"):
                if tag.get(end) not in elements:
                    raise tag.refuse(f"its {end} '{tag.get(end)}' is no element of '{container.id}'")
            flow = Flow(tag, elements[tag.get("sourceRef")], elements[tag.get("targetRef")])
            if flow.source.kind == "endEvent" or flow.target.kind in ("startEvent", "boundaryEvent"):
                raise tag.refuse(f"no flow can lead from a {flow.source.kind} to a {flow.target.kind}")
            for end_tag in (flow.source, flow.target):
                if end_tag.flag("triggeredByEvent") or end_tag.flag("isForCompensation"):
                    raise tag.refuse(f"'{end_tag.id}' is started by an event, so it can have no sequence flow")
            self.leaving[flow.source.id].append(flow)
            self.entering[flow.target.id].append(flow)

    def connect(self, place: Surroundings, nodes: dict[str, Element]) -> None:
        """Join each element's node to those that its flows lead to."""
        entries = {
            flow: self._entry(flow, place, nodes[flow.target.id]) for flows in self.entering.values() for flow in flows
        }
        model = self._draft.model
        for source, flows in self.leaving.items():
            node, targets = nodes[source], [entries[flow] for flow in flows]
            if flows[0].source.kind == "eventBasedGateway":
                continue
            if isinstance(node, Split):
                model.next[node.id] = tuple(targets)
                continue
            if self.splits(flows[0].source):
                split = self.add_split(flows[0].source, f"{source} exits", place)
                model.next[split.id], targets = tuple(targets), [split.id]
            elif len(self.entering[flows[0].target.id]) > 1:
                node.ways = (flows[0].id,)
            model.next[node.id] = (targets[0], *model.next[node.id][1:])

    def _entry(self, flow: Flow, place: Surroundings, target: Element) -> str:
        if isinstance(target, Join):
            target.sources += (flow.source.id,)
            return self._draft.add(Arrival(f"{target.id} in{target.flows}", target), place, target.id).id
        if len(self.entering[flow.target.id]) == 1:
            return target.id
        return self._draft.add(Merge(f"{flow.target.id} merge"), place, target.id).id

    def splits(self, tag: Tag) -> bool:
        flows = self.leaving.get(tag.id, [])
        return len(flows) > 1 or any(flow.tag.filled("conditionExpression") for flow in flows)

    def add_split(self, tag: Tag, id: str, place: Surroundings) -> Split:
        draft, flows, exclusive = self._draft, self.leaving.get(tag.id, []), tag.kind == "exclusiveGateway"
        default = next((at for at, flow in enumerate(flows) if flow.tag.id and flow.tag.id == tag.get("default")), None)
        if tag.get("default") and default is None:
            raise tag.refuse(f"its default '{tag.get('default')}' is not one of its flows")
        written = {at: flow.tag.filled("conditionExpression") for at, flow in enumerate(flows) if at != default}
        if tag.kind == "parallelGateway" and any(written.values()):
            draft.warn(tag, "a parallel gateway takes all of its flows, whatever their conditions")
            written = dict.fromkeys(written)
        if exclusive and not all(list(written.values())[: -1 if default is None else None]):
            draft.warn(tag, "one of its flows has no condition, so later ones and the default are never taken")
        scripts = {at: draft.expression(text) if text else None for at, text in written.items()}
        node = Split(id, tag.name, {at: draft.test(script) for at, script in scripts.items()}, default, exclusive)
        node.ways = tuple(flow.id for flow in flows)
        node.default_beside = not tag.kind.endswith("Gateway")  # BPMN 2.0.2, clause 13.3.2
        beside = node.default_beside and default is not None and not all(scripts.values())
        node.forks = not exclusive and len(scripts) + beside > 1
        draft.model.concurrent |= node.forks
        return draft.add(node, place, scripts=tuple(scripts.values()))


def trace_reach(draft: Draft, join: Join) -> None:
    """Find, for each node, the flows into the join that it can reach."""
    before = defaultdict(list)
    for source, targets in draft.model.next.items():
        for target in targets if source != join.id else ():
            before[target].append(source)
    join.reach = {}
    for via in range(join.flows):
        todo = [f"{join.id} in{via}"]
        while todo:
            node = todo.pop()
            if via not in join.reach.setdefault(node, set()):
                join.reach[node].add(via)
                todo += before[node]
