"""`odf show`: one record's whole story, or a file that is attached to it."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from odf.cli.answers import blanks
from odf.cli.invocation import Invocation, as_json
from odf.cli.questions import question, review_note
from odf.cli.summary import due_of, reason
from odf.cli.text import brief, count, state, styled, table, when

if TYPE_CHECKING:
    from odf.app import ManualTaskInfo, StepOutput, Story
    from odf.core import ErrorEntity, Event

_IN = "  "


@click.command()
@click.argument("id")
@click.option(
    "--save", metavar="PATH", type=click.Path(path_type=Path),
    help="ID is an attached file's: write it to this new file, or into this folder.",
)  # fmt: skip
@click.pass_obj
def show(invocation: Invocation, id: str, save: Path | None) -> None:
    """Tell one record's whole story.

    ID is that of a record, a transaction, an error or a manual task. Long values are cut, except under --json.
    """
    with invocation.open() as odf:
        if save is None:
            story = odf.show(id)
            invocation.say(story, _story(story))
            return
        file, content = odf.file(id)
    target = save / file.name if save.is_dir() else save
    with target.open("xb") as new:
        new.write(content)
    invocation.say(file, f"Saved {count(file.size, 'byte')} to {target}.")


def _story(story: "Story") -> Iterator[str]:
    yield from table([], _facts(story))
    yield from _section("Variables", _values(story.record.variables))
    yield from _section("History", table([], map(_event, story.history), _IN))
    related = [(*_event(event), f"in {(event.record or '')[:8]}") for event in story.related]
    yield from _section("History in its family", table([], related, _IN))
    for output in story.output:
        yield from _section(_attempt(output), _lines(output))
    for error in story.errors:
        yield from _section(f"Error {error.id[:8]}", _error(error))
    for task in story.tasks:
        yield from _section(f"Manual task {task.id[:8]}", _task(task, story.record.variables))
    family = [(one.uuid[:8], state(one.status), one.error_status, one.reference) for one in story.family]
    yield from _section("Family", table([], family, _IN))
    files = [(one.id[:8], one.name, count(one.size, "byte"), one.step, one.time) for one in story.files]
    yield from _section("Files (odf show ID --save PATH)", table([], files, _IN))
    for name, rows in story.entities.items():
        columns = [column for column in (rows[0] if rows else ()) if column not in ("transaction_uuid", "row_version")]
        cells = [[_short(row[column]) for column in columns] for row in rows]
        yield from _section(name, table(columns, cells, _IN))


def _section(title: str, lines: Iterable[str]) -> list[str]:
    body = list(lines)
    return ["", styled(title, bold=True), *body] if body else []


def _facts(story: "Story") -> Iterator[tuple[str, object]]:
    record, transaction = story.record, story.transaction
    yield from [("Record", record.id), ("Process", record.process), ("State", state(story.state))]
    if record.state != story.state:
        yield "This record", record.state
    for now in (one for one in story.records if one.id == story.current != record.id):
        yield "Ended in" if now.ended else "Now in", f"{'/'.join(filter(None, [now.process, now.step]))} ({now.id[:8]})"
    for place in record.positions:
        waits = f", waits for {reason(place.waits_for)}" if place.waits_for else ""
        fails = ", and then fails" * (place.waits_for == "breaker")
        yield "At", f"{place.step}{waits}" + (f" until {when(place.due)}{fails}" if place.due else "")
    if transaction:
        marks = dict.fromkeys(filter(None, [transaction.status, transaction.error_status]))
        yield "Transaction", f"{transaction.uuid[:8]} {', '.join(marks)}"
    known = {"Reference": record.reference, "Started": record.started, "Due": due_of(record), "Ended": record.ended}
    links = {"Follows": story.follows, "Followed by": story.followed_by}
    known |= {name: uuid[:8] for name, uuid in links.items() if uuid}
    yield from ((name, value) for name, value in known.items() if value)


def _values(variables: Mapping[str, Any]) -> Iterator[str]:
    return table([], [(name, _text(value)) for name, value in variables.items()], _IN)


def _text(value: object) -> str:
    return as_json(value, ascii=False) if isinstance(value, dict | list | bool | None) else str(value)


def _short(value: object) -> str | None:
    return None if value is None else brief(_text(value), 40)


def _event(event: "Event") -> tuple[object, ...]:
    from odf.app.questions import effect_note

    note = effect_note(event)
    told = ("message", "input", "happened") if note else ("message", "input")
    place = "/".join(filter(None, [event.process, event.step]))
    notes = [
        note,
        f"by {event.by}" if event.by else "",
        f"attempt {event.attempt}" if (event.attempt or 0) > 1 else "",
        f"{event.seconds:.1f} s" if (event.seconds or 0) >= 0.1 else "",
        *(f"{name}={_short(value)}" for name, value in event.detail.items() if name not in told),
        event.message,
    ]
    return event.time, event.kind, place, " ".join(filter(None, notes))


def _attempt(output: "StepOutput") -> str:
    return f"Output of {output.step}" + (f", attempt {output.attempt}" if output.attempt > 1 else "")


def _lines(output: "StepOutput") -> Iterator[str]:
    for line in output.lines:
        yield from (f"{_IN}{when(line.time)}  {line.source:<8}| {text}" for text in line.text.splitlines() or [""])


def _error(error: "ErrorEntity") -> Iterator[str]:
    from odf.app.questions import step_name

    by = f" by {error.resolved_by}" if error.resolved_by else ""
    facts = [
        ("Code", f"{error.code} ({error.type.lower()} error, group {error.group[:8]})"),
        ("At", f"{error.process}/{step_name(error)}, {when(error.time)}, {count(error.attempts, 'attempt')}"),
        ("State", f"{error.resolution}{by}" if error.resolution else state("open")),
        ("Message", error.message),
        *error.details.items(),
    ]
    yield from table([], facts, _IN)
    yield from (f"{_IN}| {line}" for line in error.trace.splitlines() if not error.resolution)
    if error.in_doubt and not error.resolution:
        yield from question(error, error.id[:8])


def _task(task: "ManualTaskInfo", shown: Mapping[str, Any]) -> Iterator[str]:
    by = f" by {task.closed_by}" if task.closed_by else ""
    facts = {"Name": task.name, "State": f"{task.state}{by}", "Teams": ", ".join(task.teams), "Due": task.due}
    facts |= {"Assignee": task.assignee, "Not by": ", ".join(task.barred), "Asked again": task.refusal}
    yield from table([], [fact for fact in facts.items() if fact[1]], _IN)
    yield from (f"{_IN}| {line}" for line in task.description.strip().splitlines())
    if task.state == "open":
        yield from _values({name: value for name, value in task.data.items() if shown.get(name) != value})
        yield f"{_IN}To answer it: odf complete {task.id[:8]} {blanks(task.form)}".rstrip()
        yield from (_IN + line for line in review_note(task))
    yield from _values(task.answer or {})
