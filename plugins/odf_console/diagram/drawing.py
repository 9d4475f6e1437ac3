"""The parts of a diagram, whatever kind of process they come from."""

from dataclasses import dataclass, field
from typing import Literal

from odf.engine import UNDO

Point = tuple[float, float]
Figure = Literal["task", "scope", "start", "event", "end", "gateway", "lane", "note"]
_SIZES: dict[Figure, Point] = {"task": (124, 64), "scope": (124, 64), "gateway": (44, 44)}


@dataclass(eq=False)
class Box:
    """One shape of a diagram.

    `icon` names a symbol. `host` is the box on whose border it sits, and `parent` the scope that it is in.
    """

    id: str
    figure: Figure
    label: str = ""
    icon: str = ""
    host: str | None = None
    parent: str | None = None
    dashed: bool = False
    x: float = 0
    y: float = 0
    width: float = 0
    height: float = 0
    label_at: Point | None = None

    def __post_init__(self) -> None:
        self.width, self.height = _SIZES.get(self.figure, (32, 32))

    @property
    def centre(self) -> Point:
        return self.x + self.width / 2, self.y + self.height / 2


@dataclass(eq=False)
class Arrow:
    """An `aside` is not the normal way out of its source. One that goes `down` has its target right below.

    `way` is what the history calls it, where it names it.
    """

    source: str
    target: str
    label: str = ""
    aside: bool = False
    down: bool = False
    way: str | None = None
    points: list[Point] = field(default_factory=list)
    label_at: Point | None = None


@dataclass
class Drawing:
    """The boxes and arrows of a process's diagram. `hidden` are the boxes inside collapsed sub-processes."""

    boxes: dict[str, Box]
    arrows: list[Arrow]
    hidden: dict[str, Box] = field(default_factory=dict)

    def name_of(self, step: str) -> str:
        """What the picture calls a step."""
        box = self._own_box(step)
        return " ".join(box.label.split()) if box and box.label else "Undoing" if step == UNDO else step

    def choice_at(self, step: str, ways: list[str]) -> list[str]:
        """What the picture calls these ways out of a step, if that has several."""
        box = self.box_of(step) if ways else None
        exits = [arrow for arrow in self.arrows if arrow.source == box] if box else []
        chosen = [arrow for arrow in exits if arrow.way in ways and len(exits) > 1]
        return [name for arrow in chosen if (name := arrow.label or self.boxes[arrow.target].label)]

    def box_of(self, step: str) -> str | None:
        """The box that shows a step: its own, or the collapsed one that it is in."""
        box = self._own_box(step)
        while box and box.id in self.hidden:
            box = self._own_box(box.parent or "")
        return box.id if box else None

    def _own_box(self, step: str) -> Box | None:
        """A BPMN step's id is its element's, perhaps with more after a space."""
        ids = (step, step.partition(" ")[0])
        return next((boxes[id] for id in ids for boxes in (self.boxes, self.hidden) if id in boxes), None)
