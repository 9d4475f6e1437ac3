"""A transaction's history as a person reads it: what matters in full, and routine lines folded together."""

from bisect import insort
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, tzinfo
from itertools import groupby

from odf.app import OutputLine, StepOutput, Story
from odf.core import Event
from odf.engine import UNDO
from odf_console.diagram.drawing import Drawing
from odf_console.wording import told

MAX_LINES = 300
_ROUTINE = {
    "record.started", "record.completed", "step.completed", "step.passed", "step.skipped", "step.postponed",
    "command.completed", "status.changed", "input.taken",
}  # fmt: skip
_QUIET = ("TRACE", "DEBUG", "INFO", "SUCCESS", "stdout", "cut")
_OF_ATTEMPTS = ("step.", "command.", "effect.")
Drawings = Callable[[str, str | None], Drawing]
"""By a record's id and, if that is known, its process."""


@dataclass(frozen=True)
class StoryLine:
    """One line of the history on a record's page.

    It reads as its `subject` and its `title`. `relative` is the record that it is about, if not one of these.
    """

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
class LineGroup:
    """Lines of one day that follow one another, and are all routine or all not."""

    lines: list[StoryLine]

    @property
    def is_folded(self) -> bool:
        return len(self.lines) > 1 and self.lines[0].is_routine

    @property
    def subjects(self) -> list[str]:
        return list(dict.fromkeys(line.subject for line in self.lines if not line.event or line.event.step))


def passages(lines: list[StoryLine], zone: tzinfo) -> list[LineGroup]:
    runs = groupby(lines, lambda line: (line.is_routine, line.time.astimezone(zone).date()))
    return [LineGroup(list(run)) for _, run in runs]


def lines_of(story: Story, drawing_of: Drawings, most: int | None) -> tuple[list[StoryLine], int]:
    """The last lines, and the count of those before. An attempt's output stands under its line, or has its own."""
    events = sorted((*story.history, *story.related), key=lambda event: event.id or 0)
    events = [event for event in events if event.kind != "step.left"]
    earlier, events = max(len(events) - (most or len(events)), 0), events[-(most or 0) :]
    outputs = defaultdict[tuple[str | None, str | None, datetime], deque[StepOutput]](deque)
    for output in story.output:
        if not earlier or output.time >= events[0].time:
            outputs[output.record, output.step, output.time].append(output)
    lines = []
    for event, line in _told(events, drawing_of, {record.id for record in story.records}):
        waiting = outputs[event.record, event.step, event.time]
        has_output = waiting and event.kind.startswith(_OF_ATTEMPTS) and event.attempt in (None, waiting[0].attempt)
        lines.append(_with_output(line, waiting.popleft()) if has_output else line)
    for output in (output for waiting in outputs.values() for output in waiting):
        line = StoryLine(output.time, drawing_of(output.record, None).name_of(output.step), "ran", is_routine=True)
        insort(lines, _with_output(line, output), key=lambda line: line.time)
    ends = (0, len(lines) - 1)
    return [replace(line, is_routine=False) if place in ends else line for place, line in enumerate(lines)], earlier


def _told(events: list[Event], drawing_of: Drawings, own: set[str]) -> Iterator[tuple[Event, StoryLine]]:
    """Only some lines of an undo name its step, so the others take that from the one before."""
    undoing, skipped_by = dict[str | None, str](), dict[str | None, str | None]()
    for event in events:
        if event.kind == "operator.skip" and event.step == UNDO:
            skipped_by[event.record] = event.by
            continue
        drawing = drawing_of(event.record or "", event.process)
        line = _line(event, drawing, own)
        if undone := event.detail.get("undone"):
            drawing = (
                drawing if drawing.box_of(undone) else drawing_of(event.detail.get("of") or event.record or "", None)
            )
            undoing[event.record] = drawing.name_of(undone)
        if event.kind == "step.undone":
            line = replace(line, subject=undoing.pop(event.record, line.subject))
            if by := skipped_by.pop(event.record, None):
                line = replace(line, title="undone by hand", event=replace(event, by=by))
        elif event.step == UNDO and event.record in undoing:
            line = replace(line, subject=f"The undo of {undoing[event.record]}")
        yield event, line


def _with_output(line: StoryLine, output: StepOutput) -> StoryLine:
    is_quiet = all(one.source in _QUIET for one in output.lines)
    return replace(line, output=output.lines, is_routine=line.is_routine and is_quiet)


def _line(event: Event, drawing: Drawing, own: set[str]) -> StoryLine:
    said, detail = told(event), event.detail
    subject = drawing.name_of(event.step) if event.step else event.process or ""
    about = detail.get("of", event.record) if event.kind == "step.undone" else event.record
    line = StoryLine(
        event.time, subject, said.title.lower(), said.tone, said.text, _href(event), None if about in own else about,
        event, is_routine=event.kind in _ROUTINE and (event.attempt or 1) == 1,
    )  # fmt: skip
    if ways := drawing.choice_at(event.step or "", detail.get("ways", [])):
        return replace(line, title=f"chose {', '.join(ways)}")
    if event.kind == "status.changed":
        return replace(line, title=f"status set to {detail.get('status')}", text="")
    return line


def _href(event: Event) -> str | None:
    pages = {"error": "errors", "task": "tasks", "aborted": "records"}
    pages |= {"of": "records", "by": "records"} if event.kind.endswith(".rerun") else {}
    return next((f"/{page}/{id}" for key, page in pages.items() if isinstance(id := event.detail.get(key), str)), None)
