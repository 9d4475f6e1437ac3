"""A drawing and its marks as SVG."""

import re
import textwrap
from dataclasses import dataclass
from urllib.parse import urlencode

from markupsafe import Markup

from odf_console.diagram.drawing import Arrow, Box, Drawing, Point
from odf_console.diagram.marks import Badge, Marks
from odf_console.templating import STATIC, TEMPLATES

_LETTER, _LINE, _MARGIN = 6.6, 14, 20
_BADGES = ("failed", "waiting", "ready", "running")


@dataclass(frozen=True)
class Text:
    """Lines around a centre."""

    lines: list[str]
    x: float
    y: float

    @property
    def top(self) -> float:
        return self.y - (len(self.lines) - 1) * _LINE / 2

    def corners(self) -> list[Point]:
        across, down = max(map(len, self.lines), default=0) * _LETTER / 2, len(self.lines) * _LINE / 2
        return [(self.x - across, self.y - down), (self.x + across, self.y + down)]


@dataclass(frozen=True)
class Reading:
    """A line of figures in a box, on the baseline `y`."""

    kind: str
    name: str
    value: str
    y: float


@dataclass(frozen=True)
class Picture:
    process: str
    drawing: Drawing
    marks: Marks

    def as_markup(self) -> Markup:
        """For a page of the console, where counts link to their records."""
        return Markup(TEMPLATES.get_template("diagram.svg").render(picture=self, style=None))

    def as_file(self) -> str:
        style = (STATIC / "diagram.css").read_text(encoding="utf-8")
        return TEMPLATES.get_template("diagram.svg").render(picture=self, style=style)

    def frame(self) -> list[int]:
        """Left, top, width and height."""
        boxes, arrows = self.drawing.boxes.values(), self.drawing.arrows
        texts = [*(self.label(box) for box in boxes if box.figure != "lane"), *map(self.caption, arrows)]
        points = [corner for box in boxes for corner in ((box.x, box.y), (box.x + box.width, box.y + box.height))]
        points += [point for arrow in arrows for point in arrow.points] if boxes else [(0, 0)]
        xs, ys = zip(*points, *(corner for text in texts for corner in text.corners()), strict=True)
        left, top = min(xs) - _MARGIN, min(ys) - _MARGIN
        return [round(one) for one in (left, top, max(xs) + _MARGIN - left, max(ys) + _MARGIN - top)]

    def layers(self) -> list[list[Box]]:
        """What lies under the arrows, and what lies over them."""
        boxes = sorted(self.drawing.boxes.values(), key=lambda box: (box.host is not None, -box.width * box.height))
        return [[box for box in boxes if self._holds_others(box) == under] for under in (True, False)]

    def label(self, box: Box) -> Text:
        x, y = box.centre
        if box.figure == "lane":
            return Text(wrap(box.label, box.height, 1), box.x + 14, y)
        if self._holds_others(box):
            return Text(wrap(box.label, box.width - 50, 1), x, box.y + 14)
        if box.figure in ("task", "scope", "note"):
            return Text(wrap(box.label, box.width - 8, max(int(box.height / _LINE) - 1, 1)), x, y + 2)
        if box.host and not box.label_at:  # beside its arrow, on the side that is free
            lines = wrap(box.label, 130, 1)
            drop = max((one.points[1][1] for one in self.drawing.arrows if one.source == box.id), default=y + 28)
            return Text(lines, x - 6 - len("".join(lines)) * _LETTER / 2, min(drop, y + 70) - 2)
        lines = wrap(box.label, 110, 3)
        return Text(lines, *box.label_at or (x, box.y + box.height + 4 + len(lines) * _LINE / 2))

    def caption(self, arrow: Arrow) -> Text:
        lines = wrap(arrow.label, 100, 2)
        x, y = arrow.points[2 if len(arrow.points) > 3 else 0]
        return Text(
            lines, *arrow.label_at or (x + 4 + len(max(lines or [""], key=len)) * _LETTER / 2, y - 2 - 7 * len(lines))
        )

    def badges(self, box: Box) -> list[tuple[Badge, str, float, float]]:
        """Each one with its text, left edge and width, from the box's upper right corner."""
        badges, right, placed = self.marks.badges.get(box.id, []), box.x + box.width + 8, []
        for badge in sorted(badges, key=lambda one: _BADGES.index(one.state)):
            text = f"{badge.count:,} {badge.state}" if len(badges) == 1 else f"{badge.count:,}"
            text = f"failed {badge.count:,}\N{MULTIPLICATION SIGN}" if self.marks.is_path else text
            width = len(text) * _LETTER + 12
            right -= width + 3
            placed.append((badge, text, right, width))
        return placed

    def readings(self, box: Box) -> list[Reading]:
        return []

    def link(self, badge: Badge) -> str | None:
        query = {"process": self.process, "step": badge.step, "state": badge.state}
        return None if self.marks.is_path else f"/records?{urlencode(query)}"

    def _holds_others(self, box: Box) -> bool:
        return box.figure == "lane" or any(one.parent == box.id for one in self.drawing.boxes.values())


def wrap(label: str, width: float, most: int) -> list[str]:
    """A name like `CheckOrder` may break between its words."""
    letters = max(int(width / _LETTER), 6)
    joined = len(label.split()) == 1
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z.])|(?<=_)", " ", label) if joined else " ".join(label.split())
    lines = textwrap.wrap(words, letters + joined, max_lines=most, placeholder="…")
    return [line.replace(" ", "") for line in lines] if joined else lines
