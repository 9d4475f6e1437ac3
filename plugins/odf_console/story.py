"""A transaction's history as a person reads it: what matters in full, and routine lines folded together."""

from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime, tzinfo
from itertools import groupby

from odf.app import OutputLine, StepOutput, Story
from odf.core import Event
from odf.engine import UNDO
from odf_console.diagram.drawing import Drawing
from odf_console.wording import told

MAX_LINES = 500
_ROUTINE = {
    "record.started", "record.completed", "step.completed", "step.passed", "step.skipped", "step.postponed",
    "command.completed", "status.changed", "input.taken",
}  # fmt: skip
_QUIET = ("TRACE", "DEBUG", "INFO", "SUCCESS", "stdout", "cut")
_OF_ATTEMPTS = ("step.", "command.", "effect.")
Drawings = Callable[[str], Drawing]
"""By a record's id."""


@dataclass(frozen=True)
class Line:
    """It reads as its `subject` and its `title`. `relative` is the record that it is about, if not one of these."""

    time: datetime
    subject: str
    title: str
    tone: str = "aborted"
    text: str = ""
    href: str | None = None
    relative: str | None = None
    event: Event | None = None
    output: list[OutputLine] = field(default_factory=list)
    is_routine: bool = False


@dataclass(frozen=True)
class Passage:
    """Lines of one day that follow one another, and are all routine or all not."""

    lines: list[Line]

    @property
    def is_folded(self) -> bool:
        return len(self.lines) > 1 and self.lines[0].is_routine

    @property
    def subjects(self) -> list[str]:
        return list(dict.fromkeys(line.subject for line in self.lines if not line.event or line.event.step))


def passages(lines: list[Line], zone: tzinfo) -> list[Passage]:
    runs = groupby(lines, lambda line: (line.is_routine, line.time.astimezone(zone).date()))
    return [Passage(list(run)) for _, run in runs]


def lines_of(story: Story, drawing_of: Drawings) -> list[Line]:
    """Each attempt's output stands under its line of history, or has a line of its own."""
    outputs = defaultdict[tuple[str | None, str | None, datetime], deque[StepOutput]](deque)
    for output in story.output:
        outputs[output.record, output.step, output.time].append(output)
    own, undoing, lines = {record.id for record in story.records}, dict[str | None, str](), list[Line]()
    events = sorted((*story.history, *story.related), key=lambda event: event.id or 0)
    for before, event in zip([None, *events], events, strict=False):
        if event.kind == "step.left" or (event.kind == "operator.skip" and event.step == UNDO):
            continue
        if undone := event.detail.get("undone"):
            undoing[event.record] = drawing_of(event.detail.get("of") or event.record or "").name_of(undone)
        line = _line(event, before, undoing.get(event.record), drawing_of, own)
        waiting = outputs[event.record, event.step, event.time]
        if waiting and event.kind.startswith(_OF_ATTEMPTS) and event.attempt in (None, waiting[0].attempt):
            line = _with_output(line, waiting.popleft())
        lines.append(line)
    for output in (output for waiting in outputs.values() for output in waiting):
        step = drawing_of(output.record).name_of(output.step)
        lines.append(_with_output(Line(output.time, step, "ran", is_routine=True), output))
    lines.sort(key=lambda line: (line.time, line.event is not None))
    return [
        replace(line, is_routine=False) if place in (0, len(lines) - 1) else line for place, line in enumerate(lines)
    ]


def _with_output(line: Line, output: StepOutput) -> Line:
    is_quiet = all(one.source in _QUIET for one in output.lines)
    return replace(line, output=output.lines, is_routine=line.is_routine and is_quiet)


def _line(event: Event, before: Event | None, undoing: str | None, drawing_of: Drawings, own: set[str]) -> Line:
    said, detail = told(event), event.detail
    subject = drawing_of(event.record).name_of(event.step) if event.record and event.step else event.process or ""
    about = detail.get("of", event.record) if event.kind == "step.undone" else event.record
    line = Line(
        event.time, subject, said.title.lower(), said.tone, said.text, _href(event), None if about in own else about,
        event, is_routine=event.kind in _ROUTINE and (event.attempt or 1) == 1,
    )  # fmt: skip
    if event.record and (ways := drawing_of(event.record).choice_at(event.step or "", detail.get("ways", []))):
        return replace(line, title=f"chose {', '.join(ways)}")
    if event.kind == "status.changed":
        return replace(line, title=f"status set to {detail.get('status')}", text="")
    if event.kind == "step.undone" and before and (before.kind, before.step) == ("operator.skip", UNDO):
        return replace(line, subject=undoing or subject, title="undone by hand", event=replace(event, by=before.by))
    if event.step == UNDO and undoing:
        return replace(line, subject=undoing if event.kind == "step.undone" else f"The undo of {undoing}")
    return line


def _href(event: Event) -> str | None:
    pages = {"error": "errors", "task": "tasks", "aborted": "records"}
    pages |= {"of": "records", "by": "records"} if event.kind.endswith(".rerun") else {}
    return next((f"/{page}/{id}" for key, page in pages.items() if isinstance(id := event.detail.get(key), str)), None)
