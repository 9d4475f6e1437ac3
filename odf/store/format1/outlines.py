"""As much of a stored definition as the conversion needs."""

from collections import defaultdict
from dataclasses import dataclass, field
from xml.etree import ElementTree

import orjson


@dataclass
class Outline:
    process: str
    is_bpmn: bool = False
    splits: dict[str, str] = field(default_factory=dict)
    """By the steps at which their children begin."""
    sources: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """Where each element's incoming flows come from."""
    attached: dict[str, str] = field(default_factory=dict)
    """The activity of each boundary event."""
    inner: set[str] = field(default_factory=set)
    """The activities that a child token may run."""

    def since_merge(self, node: str) -> list[str]:
        """The elements that a token at `node` has come through under its seed, which each merge renewed."""
        element = node.partition(">")[0].partition(" ")[0]
        passed, seen = list[str](), set[str]()
        if node.endswith((" merge", " link")):  # it has yet to be renewed, and may have come by any flow
            return [source for sources in self.sources.values() for source in sources]
        while element not in seen:
            seen.add(element)
            if element in self.attached:
                element = self.attached[element]
            elif len(sources := self.sources.get(element, ())) == 1:
                passed.append(element := next(iter(sources)))
        return passed

    def behind_join(self, node: str) -> list[str]:
        """The same for a token that waits at a join, whose renewal is still to come."""
        return [one for source in self.sources.get(node, ()) for one in (source, *self.since_merge(source))]


def read_outline(process: str, format: str, source: str) -> Outline:
    outline = Outline(process, format == "bpmn")
    if format == "python":
        stored = orjson.loads(source)
        for split in (node for node, kind in stored["kinds"].items() if kind == "split"):
            outline.splits |= {stored["next"][split][1]: split, f"{split}>(check row)": split}
    elif outline.is_bpmn:
        own = (tag for tag in ElementTree.fromstring(source) if tag.get("id") == process)  # a file may have several
        for tag in (inside for element in own for inside in element.iter()):
            _note(outline, tag)
    return outline


def _note(outline: Outline, tag: ElementTree.Element) -> None:
    kind = tag.tag.rpartition("}")[2]
    if kind == "sequenceFlow":
        outline.sources[tag.get("targetRef", "")].append(tag.get("sourceRef", ""))
    elif kind == "boundaryEvent":
        outline.attached[tag.get("id", "")] = tag.get("attachedToRef", "")
        outline.inner.add(tag.get("attachedToRef", ""))
    elif kind in ("subProcess", "transaction"):
        outline.inner |= {inside.get("id", "") for inside in tag.iter()}
    elif any(inside.tag.endswith("LoopCharacteristics") for inside in tag):
        outline.inner.add(tag.get("id", ""))
