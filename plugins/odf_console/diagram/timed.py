"""A process's picture with each step's times in its box."""

from copy import deepcopy
from dataclasses import dataclass, field

from odf.insights import StepFigures, wording
from odf_console.diagram.drawing import Box, Drawing, Point
from odf_console.diagram.marks import Marks
from odf_console.diagram.picture import Picture, Reading, Text, wrap

_WIDTH, _MOST_WIDER, _TALLER = 148, 1.6, 1.4
_ROW, _EDGE = 13, 8
_PARTS = {"work": "work", "queueing": "queue", "people": "people"}


@dataclass(frozen=True)
class TimedPicture(Picture):
    times: dict[str, StepFigures] = field(default_factory=dict)
    """By box."""

    @classmethod
    def of(cls, process: str, drawing: Drawing, steps: list[StepFigures]) -> "TimedPicture":
        """Percentiles can't be added up, so a box that stands for several steps shows those of its slowest."""
        by_box = {drawing.box_of(one.step) or "": one for one in sorted(steps, key=_total)}
        inside = {drawing.box_of(step) for step in drawing.hidden} | {box.parent for box in drawing.boxes.values()}
        times = {
            id: by_box[id] for id, box in drawing.boxes.items() if id in by_box.keys() - inside and box.figure == "task"
        }
        slowest = max(times, key=lambda box: _total(times[box])) if len(times) > 1 else None
        marks = Marks({slowest: "slowest"} if slowest and _total(times[slowest]) else {})
        return cls(process, _roomier(drawing), marks, times)

    def label(self, box: Box) -> Text:
        if not (rows := len(self.readings(box))):
            return super().label(box)
        room = self._bottom(box) - rows * _ROW - box.y
        return Text(wrap(box.label, box.width - 34, max(int(room / 14) - 1, 2)), box.centre[0], box.y + room / 2 + 2)

    def readings(self, box: Box) -> list[Reading]:
        parts = [(part, getattr(self.times[box.id], part)) for part in _PARTS if box.id in self.times]
        parts = [(part, times) for part, times in parts if times.count]
        bottom = self._bottom(box) if parts else 0
        return [
            Reading(part, _PARTS[part], wording.pair(times), bottom - (len(parts) - 1 - place) * _ROW)
            for place, (part, times) in enumerate(parts)
        ]

    def _bottom(self, box: Box) -> float:
        """Of the last line, which stays clear of events on the box's border."""
        return box.y + box.height - _EDGE - 14 * any(one.host == box.id for one in self.drawing.boxes.values())


def _total(step: StepFigures) -> float:
    return step.work.total + step.queueing.total + step.people.total


def _roomier(drawing: Drawing) -> Drawing:
    """Stretched, but for the events and gateways, which keep their shape."""
    copy, widths = deepcopy(drawing), [box.width for box in drawing.boxes.values() if box.figure == "task"]
    wider = max(1, _WIDTH / max(min(widths, default=_WIDTH), _WIDTH / _MOST_WIDER))

    def moved(point: Point, on: Box | None = None) -> Point:
        x, y = on.centre if on and not _stretches(on) else point
        return round(x * wider + point[0] - x, 1), round(y * _TALLER + point[1] - y, 1)

    for arrow in copy.arrows:
        ends = {0: drawing.boxes.get(arrow.source), len(arrow.points) - 1: drawing.boxes.get(arrow.target)}
        arrow.points = [moved(point, ends.get(place)) for place, point in enumerate(arrow.points)]
        arrow.label_at = arrow.label_at and moved(arrow.label_at)
    for box in copy.boxes.values():
        box.label_at = box.label_at and moved(box.label_at, box)
        box.x, box.y = moved((box.x, box.y), box)
        if _stretches(box):
            box.width, box.height = moved((box.width, box.height))
    return copy


def _stretches(box: Box) -> bool:
    return box.figure in ("task", "scope", "lane", "note")
