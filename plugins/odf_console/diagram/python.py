"""Draws a Python process."""

from itertools import pairwise

from odf.app import Shape, ShapeStep
from odf_console.diagram.drawing import Arrow, Box, Drawing
from odf_console.diagram.layout import lay_out

START, END = "(start)", "(end)"
_ICONS = {"manual": "user", "split": "many", "join": "join", "poll": "timer", "schedule": "timer", "missing": "error"}


def draw(shape: Shape) -> Drawing:
    """Fallbacks and handlers are named for the step that they serve, as in `FetchRates>CachedRates`."""
    steps = {step.id: step for step in shape.steps}
    boxes = [Box(START, "start"), *map(_box, steps.values()), Box(END, "end")]
    entered = {target for step in steps.values() for target in step.next} | {shape.start}
    feeders = [step for step in steps.values() if step.id not in entered and ">" not in step.id]
    arrows = [Arrow(START, target) for target in [step.id for step in feeders] or [shape.start or END]]
    arrows += [Arrow(step.id, target) for step in feeders for target in step.next if target]
    drawing = Drawing({box.id: box for box in boxes}, arrows + _arrows_from(steps, shape.start, END))
    lay_out(drawing)
    return drawing


def _box(step: ShapeStep) -> Box:
    label = step.id.rpartition(">")[2]
    match step.kind:
        case "node":
            return Box(step.id, "event", "handle", "error")
        case "abort":
            return Box(step.id, "end", "aborted", "terminate")
        case "when":
            return Box(step.id, "gateway", label, "exclusive", chooses=True)
    return Box(step.id, "task", label, _ICONS.get(step.kind, ""), dashed=">" in step.id)


def _arrows_from(steps: dict[str, ShapeStep], first: str | None, end: str) -> list[Arrow]:
    """Where the steps stop is `end`: for a split's children, that is its join."""
    arrows, waiting, seen = list[Arrow](), [first], set[str]()
    while waiting:
        if (name := waiting.pop()) is None or name in seen or name not in steps or steps[name].kind == "abort":
            continue
        seen.add(name)
        exits, kind = steps[name].next, steps[name].kind
        if kind == "split" and exits[1]:
            join, body = exits[0] or end, exits[1]
            arrows += [Arrow(name, body), Arrow(name, join, aside=True), *_arrows_from(steps, body, join)]
            for check in _serving(steps, name, "recheck"):
                arrows += [Arrow(name, check, aside=True, down=True), Arrow(check, body)]
        elif kind == "when":
            arrows += [Arrow(name, exits[1] or end, "yes"), Arrow(name, exits[0] or end, "no")]
        else:
            arrows.append(Arrow(name, exits[0] or end))
        stand_ins = _stand_ins(steps, name)
        arrows += [Arrow(*pair, aside=True, down=True) for pair in pairwise([name, *stand_ins])]
        arrows += [Arrow(one, exits[0] or end) for one in stand_ins]
        handlers = [(one, entry) for one in (name, *stand_ins) for entry in _serving(steps, one, "node")]
        arrows += [Arrow(*pair, aside=True) for pair in handlers]
        waiting += [*(exits[:1] if kind == "split" else exits), *(entry for _, entry in handlers)]
    return arrows


def _stand_ins(steps: dict[str, ShapeStep], name: str) -> list[str]:
    """A step's fallbacks and theirs, in the order in which they are tried."""
    return [one for own in _serving(steps, name, "fallback") for one in (own, *_stand_ins(steps, own))]


def _serving(steps: dict[str, ShapeStep], name: str, kind: str) -> list[str]:
    return [step.id for step in steps.values() if step.kind == kind and step.id.rpartition(">")[0] == name]
