"""What is shown on top of a drawing: counts, or one record's path."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from odf.app import RecordState, Story
from odf.core import Event
from odf_console.diagram.drawing import Arrow, Drawing
from odf_console.diagram.python import END, START, TIME_IS_UP, joining

_LEAVES = {"step.completed", "step.passed", "step.skipped", "operator.complete", "operator.skip"}
_VISITS = {*_LEAVES, "task.opened", "recovery.tried", "error.opened", "error.caught", "operator.abort"}


@dataclass(frozen=True)
class Badge:
    """A number on a box. In a process's diagram it counts the records that are in this state at this step."""

    step: str
    state: str
    count: int


@dataclass
class Marks:
    """What a diagram shows of the records in its process.

    `states` colour boxes, and `badges` put numbers on them. `here` is where a record is, or last was.
    """

    states: dict[str, str] = field(default_factory=dict)
    badges: defaultdict[str, list[Badge]] = field(default_factory=lambda: defaultdict(list))
    taken: set[Arrow] = field(default_factory=set)
    is_path: bool = False
    here: str | None = None


def counts_on(drawing: Drawing, counts: dict[str, dict[RecordState, int]]) -> Marks:
    """A record waits at a box once, though its boundary events, its loop and what is collapsed in it wait too."""
    marks = Marks()
    for step, states in counts.items():
        if box := drawing.box_of(step):
            is_own = box == step and not drawing.boxes[step].host
            if badges := [Badge(step, state, n) for state, n in states.items() if is_own or state != "waiting"]:
                marks.badges[box] += badges
            if "failed" in states:
                marks.states[box] = "failed"
    return marks


@dataclass
class _Trail:
    """The boxes that a record has been at, those that it `left` by their plain exit, and the `ways` that it took."""

    visited: set[str] = field(default_factory=set)
    left: set[str] = field(default_factory=set)
    ways: set[tuple[str, str]] = field(default_factory=set)

    def visit(self, drawing: Drawing, box: str | None) -> None:
        while box in drawing.boxes:
            self.visited.add(box)
            box = drawing.boxes[box].parent

    def note(self, drawing: Drawing, box: str, event: Event) -> None:
        self.visit(drawing, box)
        if ways := event.detail.get("ways"):
            self.ways.update((box, way) for way in ways)
        elif event.kind in _LEAVES or event.kind == "effect.kept" or event.detail.get("happened"):
            self.left.add(box)
        elif event.kind == "step.timed_out":  # a limit's own box leaves by its one exit
            self.left.update([box] if drawing.boxes[box].host else [])
            self.ways.add((box, TIME_IS_UP))


def path_on(drawing: Drawing, story: Story) -> Marks:
    record, marks, trail, failures = story.record, Marks(is_path=True), _Trail(), Counter[str]()
    for event in sorted((*story.history, *story.related), key=lambda event: event.id or 0):
        if (undone := event.detail.get("undone")) and event.kind == "step.undone":
            if event.detail.get("of", event.record) == record.id and (box := drawing.box_of(undone)):
                marks.states[box] = "undone"
        elif event.record == record.id and not undone and (box := drawing.box_of(event.step or "")):
            failures.update([box] * (event.kind == "step.failed"))
            if event.kind.startswith(("step.", "effect.")) or event.kind in (*_VISITS, "operator.settle"):
                box = joining(box) if event.detail.get("joined") else box
                trail.note(drawing, box, event)
                marks.states[box], marks.here = _state_after(event, marks.states.get(box)), box
    for position in reversed(record.positions):
        if box := drawing.box_of(position.step):
            trail.visit(drawing, box)
            marks.states[box], marks.here = position.state, box
    if START in drawing.boxes:
        trail.left.add(START)
        trail.visited |= {START, END} if record.state == "completed" else {START}
    marks.badges |= {box: [Badge(box, "failed", count)] for box, count in failures.items()}
    marks.taken = _arrows_taken(drawing, trail)
    ends = {end for arrow in marks.taken for end in (arrow.source, arrow.target)}
    marks.states |= dict.fromkeys(ends & {START, END}, "completed")
    return marks


def _state_after(event: Event, before: str | None) -> str:
    if event.kind.endswith(("skip", "skipped")):
        return "skipped"
    if event.kind in (*_LEAVES, "effect.kept") or event.detail.get("happened"):
        return "completed"
    return before or "completed" if event.kind == "step.left" else "left"


def _arrows_taken(drawing: Drawing, trail: _Trail) -> set[Arrow]:
    """Those that the history names, and those that it proves: a step's one exit, and the one way into a step."""
    ways_in = Counter(arrow.target for arrow in drawing.arrows if not (arrow.aside and START not in drawing.boxes))

    def is_taken(arrow: Arrow) -> bool:
        source = drawing.boxes[arrow.source]
        is_left, is_reached = arrow.source in trail.left, arrow.target in trail.visited
        if (arrow.source, arrow.way) in trail.ways:
            return True
        if source.icon == "eventBased":  # all of its events wait, and one comes
            return arrow.target in trail.left or any(box == arrow.target for box, _ in trail.ways)
        if arrow.way is None and is_left:
            return is_reached or arrow.target.endswith(joining(""))
        if arrow.aside and arrow.way is not None and source.figure != "gateway":  # BPMN's association, or a timeout
            return bool(source.host) and is_reached
        has_no_choice = source.figure != "gateway" and arrow.source in trail.visited
        return is_reached and ways_in[arrow.target] == 1 and (is_left or has_no_choice)

    return set(filter(is_taken, drawing.arrows))
