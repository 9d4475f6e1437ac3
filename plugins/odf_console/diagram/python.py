"""Draws a Python process."""

from odf.app import Shape, ShapeStep
from odf_console.diagram.drawing import Arrow, Box, Drawing
from odf_console.diagram.layout import lay_out

START, END = "(start)", "(end)"
_ICONS = {"manual": "user", "split": "many", "join": "join", "poll": "timer", "schedule": "timer", "missing": "error"}


def draw(shape: Shape) -> Drawing:
    steps = {step.id: step for step in shape.steps}
    boxes = [Box(START, "start"), *map(_box, steps.values()), Box(END, "end")]
    arrows = list[Arrow]()
    _follow(steps, shape.start, END, arrows)
    entered = {target for step in steps.values() for target in step.next} | {shape.start}
    feeders = [step for step in steps.values() if step.id not in entered and ">" not in step.id]
    arrows += [Arrow(step.id, target) for step in feeders for target in step.next if target]
    arrows += [Arrow(START, target) for target in [step.id for step in feeders] or [shape.start or END]]
    drawing = Drawing({box.id: box for box in boxes}, arrows)
    lay_out(drawing)
    return drawing


def _owner(step: ShapeStep) -> str | None:
    """The step whose failure leads here, for a fallback and for the entry of a handler."""
    return step.id.rpartition(">")[0] if step.kind in ("fallback", "node") else None


def _box(step: ShapeStep) -> Box:
    label = step.id.rpartition(">")[2]
    if step.kind == "node":
        return Box(step.id, "event", "handle", "error")
    if step.kind == "abort":
        return Box(step.id, "end", "aborted", "terminate")
    if step.kind == "when":
        return Box(step.id, "gateway", label, "exclusive", chooses=True)
    return Box(step.id, "task", label, _ICONS.get(step.kind, ""), dashed=">" in step.id)


def _follow(steps: dict[str, ShapeStep], first: str | None, end: str, arrows: list[Arrow]) -> None:
    """Add the arrows from `first` on. Where they stop is `end`: for a split's children, that is its join."""
    waiting, seen = [first], set[str]()
    while waiting:
        if (name := waiting.pop()) is None or name in seen or name not in steps:
            continue
        seen.add(name)
        exits, kind = steps[name].next, steps[name].kind
        asides = [one.id for one in steps.values() if _owner(one) == name]
        arrows += [Arrow(name, aside, aside=True) for aside in asides]
        waiting += asides
        if kind == "abort":
            continue
        if kind == "split":
            join, body = exits[0] or end, exits[1]
            arrows += [Arrow(name, body), Arrow(name, join, aside=True)] if body else [Arrow(name, join)]
            _follow(steps, body, join, arrows)
            waiting.append(join)
            continue
        labelled = zip(reversed(exits), ("yes", "no"), strict=True) if kind == "when" else [(one, "") for one in exits]
        arrows += [Arrow(name, target or end, label) for target, label in labelled]
        waiting += exits
