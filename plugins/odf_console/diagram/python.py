"""Draws a Python process."""

import re
from itertools import pairwise

from odf.app import Shape, ShapeStep
from odf_console.diagram.drawing import Arrow, Box, Drawing
from odf_console.diagram.layout import lay_out

START, END = "(start)", "(end)"
TIME_IS_UP = "time is up"
_ICONS = {
    "manual": "user", "split": "many", "join": "join", "poll": "timer", "schedule": "timer", "missing": "error",
    "call": "link",
}  # fmt: skip
_EVENTS = {"sleep": "timer", "wait": "message", "limit": "timer"}
_CHOOSING = {"when": "exclusive", "switch": "exclusive", "loop": "loop"}


def draw(shape: Shape) -> Drawing:
    """Fallbacks and handlers are named for the step that they serve, as in `FetchRates>CachedRates`."""
    steps = {step.id: step for step in shape.steps}
    boxes = [Box(START, "start"), *(_box(step) for step in steps.values() if step.kind != "case"), Box(END, "end")]
    entered = {target for step in steps.values() for target in step.next} | {shape.start}
    feeders = [step for step in steps.values() if step.id not in entered and ">" not in step.id]
    arrows = [Arrow(START, target) for target in [step.id for step in feeders] or [shape.start or END]]
    arrows += [Arrow(step.id, target) for step in feeders for target in step.next if target]
    drawing = Drawing({box.id: box for box in boxes}, arrows)
    _Walk(steps, drawing).follow(shape.start, END, None)
    drawing.arrows = [arrow for arrow in drawing.arrows if {arrow.source, arrow.target} <= drawing.boxes.keys()]
    lay_out(drawing)
    return drawing


def _box(step: ShapeStep) -> Box:
    label = step.id.rpartition(">")[2]
    match step.kind:
        case "node":
            return Box(step.id, "event", "handle", "error")
        case "abort":
            return Box(step.id, "end", "aborted", "terminate")
        case "within":
            return Box(step.id, "scope", step.name, "timer")
        case "parallel":
            return Box(step.id, "gateway", "" if re.fullmatch(r"Parallel(#\d+)?", label) else label, "parallel")
        case kind if kind in _EVENTS:
            return Box(step.id, "event", step.name, _EVENTS[kind])
        case kind if kind in _CHOOSING:
            return Box(step.id, "gateway", label, _CHOOSING[kind])
    return Box(step.id, "task", label, _ICONS.get(step.kind, ""), dashed=">" in step.id)


class _Walk:
    """Adds the arrows, and puts each box into its scope."""

    def __init__(self, steps: dict[str, ShapeStep], drawing: Drawing) -> None:
        self._steps, self._drawing, self._seen = steps, drawing, set[str]()

    def follow(self, name: str | None, end: str, scope: str | None) -> None:
        """Where the steps stop is `end`: a join, the loop's own box, or nowhere inside a scope."""
        waiting = [name]
        while waiting:
            if (name := waiting.pop()) is None or name in self._seen or name not in self._steps:
                continue
            self._seen.add(name)
            self._drawing.boxes[name].parent = scope
            if (step := self._steps[name]).kind != "abort":
                waiting += self._recoveries(step, end, scope) + self._exits(step, end, scope)

    def _arrow(self, source: str, target: str, way: str | None = None, aside: bool = False, down: bool = False) -> None:
        self._drawing.arrows.append(Arrow(source, target, way or "", aside, down, way))

    def _exits(self, step: ShapeStep, end: str, scope: str | None) -> list[str | None]:
        """Those of the steps after it that are left to follow."""
        name, (onward, *others) = step.id, step.next or [None]
        match step.kind, others:
            case "switch", _:
                cases = [self._steps[case] for case in filter(None, step.next)]
                for case in cases:
                    self._arrow(name, case.next[0] or end, case.name)
                return [case.next[0] for case in cases]
            case "when", [yes]:
                self._arrow(name, yes or end, "yes")
                self._arrow(name, onward or end, "no")
                return [onward, yes]
            case "split", [str(body)]:
                self._arrow(name, body)
                self._arrow(name, onward or end, aside=True)
                self.follow(body, onward or end, scope)
                for check in _serving(self._steps, name, "recheck"):
                    self._drawing.boxes[check].parent = scope
                    self._arrow(name, check, aside=True, down=True)
                    self._arrow(check, body)
                return [onward]
            case "parallel", _:
                join = joining(name)
                self._drawing.boxes[join] = Box(join, "gateway", "", "parallel", parent=scope)
                for branch in filter(None, others):
                    self._arrow(name, branch)
                    self.follow(branch, join, scope)
                name = join
            case "loop", [str(body)]:
                self._arrow(name, body, "yes")
                self.follow(body, name, scope)
            case "within", [body, str(limit)]:
                self.follow(body, "", name)
                self._drawing.boxes[limit].host, self._drawing.boxes[limit].parent = name, scope
                self._arrow(name, onward or end)
                return [onward, limit if self._steps[limit].next else None]
            case "wait", [otherwise]:
                self._arrow(name, onward or end)
                self._arrow(name, otherwise or end, TIME_IS_UP, aside=True)
                return [onward, otherwise]
        self._drawing.arrows.append(Arrow(name, onward or end, "no" * (step.kind == "loop")))
        return [onward]

    def _recoveries(self, step: ShapeStep, end: str, scope: str | None) -> list[str | None]:
        """Gives the first steps of its handlers."""
        line = [step.id, *_stand_ins(self._steps, step.id)]
        for before, stand_in in pairwise(line):
            self._drawing.boxes[stand_in].parent = scope
            self._arrow(before, stand_in, aside=True, down=True)
            self._arrow(stand_in, step.next[0] or end)
        handlers = [(one, entry) for one in line for entry in _serving(self._steps, one, "node")]
        for one, entry in handlers:
            self._arrow(one, entry, aside=True)
        return [entry for _, entry in handlers]


def joining(parallel: str) -> str:
    return f"{parallel} (join)"


def _stand_ins(steps: dict[str, ShapeStep], name: str) -> list[str]:
    """A step's fallbacks and theirs, in the order in which they are tried."""
    return [one for own in _serving(steps, name, "fallback") for one in (own, *_stand_ins(steps, own))]


def _serving(steps: dict[str, ShapeStep], name: str, kind: str) -> list[str]:
    return [step.id for step in steps.values() if step.kind == kind and step.id.rpartition(">")[0] == name]
