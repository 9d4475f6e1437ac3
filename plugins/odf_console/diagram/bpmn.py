"""Draws a BPMN process: where its file says, or laid out if the file doesn't."""

from collections.abc import Iterator
from contextlib import suppress

from lxml import etree
from lxml.etree import _Element as Element

from odf.app import Shape
from odf_console.diagram.drawing import Arrow, Box, Drawing, Figure, Point
from odf_console.diagram.layout import lay_out

_SCOPES = ("subProcess", "transaction", "adHocSubProcess")
_FIGURES: dict[str, Figure] = {
    "startEvent": "start", "endEvent": "end", "callActivity": "task", "task": "task", "lane": "lane",
    "participant": "lane", "textAnnotation": "note", **dict.fromkeys(_SCOPES, "scope"),
}  # fmt: skip
_ENDINGS: dict[str, Figure] = {"Task": "task", "Event": "event", "Gateway": "gateway"}
_ICONS = {"manual": "user", "send": "message", "receive": "message", "callActivity": "parallel"}
_DECORATION = ("lane", "note")


def draw(shape: Shape) -> Drawing:
    root = etree.fromstring(shape.source, etree.XMLParser(resolve_entities=False))
    process = next(one for one in root.iter("{*}process") if one.get("id") == shape.process)
    pools = [one for one in root.iter("{*}participant") if one.get("processRef") == shape.process]
    for plane in root.iter("{*}BPMNPlane"):
        with suppress(KeyError, ValueError):  # the plane is another process's, or lacks coordinates
            return _placed(process, pools, plane)
    boxes = {box.id: box for box in _boxes(process) if box.figure not in _DECORATION}
    drawing = Drawing(boxes, [arrow for _, arrow in _arrows(process, boxes)])
    lay_out(drawing)
    return drawing


def _placed(process: Element, pools: list[Element], plane: Element) -> Drawing:
    places = {one.get("bpmnElement", "").rpartition(":")[2]: one for one in plane.iterchildren("{*}*")}
    drawing = Drawing({}, [])
    for box in [*(_box(pool, "lane", None) for pool in pools), *_boxes(process)]:
        if box.id in places or (box.parent is None and box.figure not in _DECORATION):
            box.x, box.y, box.width, box.height = _bounds(places[box.id])
            box.label_at = _label_at(places[box.id])
            drawing.boxes[box.id] = box
        elif box.parent:
            drawing.hidden[box.id] = box
    for name, arrow in _arrows(process, drawing.boxes):
        if name in places:
            points = places[name].iterchildren("{*}waypoint")
            arrow.points = [(float(point.attrib["x"]), float(point.attrib["y"])) for point in points]
            arrow.label_at = _label_at(places[name])
        if len(arrow.points) < 2:
            source, target = drawing.boxes[arrow.source], drawing.boxes[arrow.target]
            arrow.points = [(source.x + source.width, source.centre[1]), (target.x, target.centre[1])]
        drawing.arrows.append(arrow)
    return drawing


def _boxes(scope: Element, parent: str | None = None) -> Iterator[Box]:
    for element in scope.iterchildren("{*}*"):
        tag = _tag(element)
        figure = _FIGURES.get(tag) or next((one for end, one in _ENDINGS.items() if tag.endswith(end)), None)
        if figure and element.get("id"):
            yield _box(element, figure, parent)
        if figure == "scope":
            yield from _boxes(element, element.get("id"))
        elif tag in ("laneSet", "lane", "childLaneSet"):
            yield from _boxes(element, parent)


def _box(element: Element, figure: Figure, parent: str | None) -> Box:
    tag, name = _tag(element), element.get("id", "")
    parts = [_tag(child) for child in element.iterchildren("{*}*")]
    kind = next((part for part in parts if part.endswith("EventDefinition")), tag)
    icon = kind.removesuffix("EventDefinition").removesuffix("Task").removesuffix("Gateway")
    label = element.get("name") or element.findtext("{*}text") or (name if figure == "task" else "")
    interrupts = "false" not in (element.get("cancelActivity"), element.get("isInterrupting"))
    return Box(
        name, figure, label, "many" if "multiInstanceLoopCharacteristics" in parts else _ICONS.get(icon, icon),
        host=element.get("attachedToRef"), parent=parent,
        dashed=not interrupts or element.get("triggeredByEvent") == "true",
    )  # fmt: skip


def _arrows(process: Element, boxes: dict[str, Box]) -> Iterator[tuple[str | None, Arrow]]:
    for flow in process.iter("{*}sequenceFlow", "{*}association"):
        source, target = flow.get("sourceRef", ""), flow.get("targetRef", "")
        if source in boxes and target in boxes:
            way = flow.get("id") or f"{source}>{target}"
            yield flow.get("id"), Arrow(source, target, flow.get("name", ""), _tag(flow) == "association", way=way)


def _bounds(place: Element) -> list[float]:
    given = {name: value for bounds in place.iterchildren("{*}Bounds") for name, value in bounds.items()}
    return [float(given[name]) for name in ("x", "y", "width", "height")]


def _label_at(place: Element) -> Point | None:
    for label in place.iterchildren("{*}BPMNLabel"):
        with suppress(KeyError):
            x, y, width, height = _bounds(label)
            return (x + width / 2, y + height / 2) if width and height else None
    return None


def _tag(element: Element) -> str:
    return etree.QName(element).localname
