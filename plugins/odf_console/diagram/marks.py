"""What is shown on top of a drawing: counts, or one record's path."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from odf.app import RecordState, Story
from odf_console.diagram.drawing import Arrow, Drawing
from odf_console.diagram.python import END, START, joining

_LEAVES = {"step.completed", "step.passed", "step.skipped", "operator.complete", "operator.skip"}
_Visit = tuple[str, bool]
"""A box, and whether the record left it by its normal exit."""


@dataclass
class Marks:
    """`states` colour boxes, `badges` put numbers on them, and `steps` names the step that a box links to."""

    states: dict[str, str] = field(default_factory=dict)
    badges: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    steps: dict[str, str] = field(default_factory=dict)
    taken: set[Arrow] = field(default_factory=set)
    is_path: bool = False


def counts_on(drawing: Drawing, counts: dict[str, dict[RecordState, int]]) -> Marks:
    """A record waits at a box once, though its boundary events, its loop and what is collapsed in it wait too."""
    marks = Marks()
    for step, every in counts.items():
        box = drawing.box_of(step)
        is_own = box == step and not drawing.boxes[step].host
        if box and (states := {state: n for state, n in every.items() if is_own or state != "waiting"}):
            marks.badges[box].update(states)
            if "failed" in states or box not in marks.steps:
                marks.steps[box] = step
            if "failed" in states:
                marks.states[box] = "failed"
    return marks


def path_on(drawing: Drawing, story: Story) -> Marks:
    record, marks, trail = story.record, Marks(is_path=True), list[_Visit]()
    for event in story.history:
        if event.record != record.id or not (box := drawing.box_of(event.detail.get("undone") or event.step or "")):
            continue
        if event.kind == "step.failed":
            marks.badges[box]["failed"] += 1
        if event.kind.startswith("step.") or event.kind in (*_LEAVES, "task.opened", "recovery.tried"):
            box = joining(box) if event.detail.get("joined") else box
            trail.append(
                (box, event.kind in _LEAVES or (event.kind == "step.timed_out" and bool(drawing.boxes[box].host)))
            )
            marks.states[box] = _state_after(event.kind)
    for position in reversed(record.positions):
        if box := drawing.box_of(position.step):
            trail.append((box, False))
            marks.states[box] = position.state
    if START in drawing.boxes:
        ending = [(END, True)] if record.state == "completed" else []
        trail = [(START, True), *trail, *ending]
    marks.taken = _arrows_taken(drawing, trail)
    ends = {end for arrow in marks.taken for end in (arrow.source, arrow.target)}
    marks.states |= dict.fromkeys(ends & {START, END}, "completed")
    return marks


def _state_after(kind: str) -> str:
    if kind.endswith(("skip", "skipped", "undone")):
        return "undone" if kind == "step.undone" else "skipped"
    return "completed" if kind in _LEAVES else "left"


def _arrows_taken(drawing: Drawing, trail: list[_Visit]) -> set[Arrow]:
    """History names steps, not arrows. An arrow was taken if its target came after its source was left."""
    leaving, taken = defaultdict(list), set()
    for arrow in drawing.arrows:
        leaving[arrow.source].append(arrow)
    next_seen: dict[str, int] = {}
    for place, (box, left) in reversed(list(enumerate(trail))):
        reached = [arrow for arrow in leaving[box] if arrow.target in next_seen and (left or arrow.aside)]
        reached.sort(key=lambda arrow: next_seen[arrow.target])
        taken.update(reached[:1] if drawing.boxes[box].chooses else reached)
        next_seen[box] = place
    return taken
