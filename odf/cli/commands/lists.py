"""`odf status`, `records`, `errors` and `tasks`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any

import click

from odf.cli.answers import blanks
from odf.cli.invocation import Invocation
from odf.cli.questions import question, review_note
from odf.cli.selection import selection
from odf.cli.summary import due_of, reason, summary
from odf.cli.text import brief, count, state, styled, table, when

if TYPE_CHECKING:
    from odf.app import ErrorGroup, ManualTaskInfo, Record
    from odf.core import ErrorEntity

SHOWN = 50
_PAGE = 500
_selection = selection()
_limit = click.option(
    "--limit", type=click.IntRange(1, 2**31), metavar="N", help=f"At most N. By default {SHOWN}, and all under --json."
)


@click.command()
@click.pass_obj
def status(invocation: Invocation) -> None:
    """Count records and transactions, and say what needs attention."""
    with invocation.open() as odf:
        found = odf.status()
        invocation.say(found, [] if invocation.json else summary(found, odf.waits()))


@click.command()
@click.argument("named", metavar="[PROCESS]", required=False)
@_selection
@click.option("--status", metavar="STATUS", help="The transaction's status, such as FAILED.")
@click.option("--reference", metavar="TEXT", help="The transaction's business key.")
@click.option("--late", "timing", flag_value="late", default=None, help="Those that are past their due.")
@click.option("--at-risk", "timing", flag_value="at risk", default=None, help="Those in the last fifth of their time.")
@click.option("--stranded", is_flag=True, help="List the transactions left in a status that no monitor watches.")
@click.option("--newest-first", is_flag=True, help="Start with the latest.")
@_limit
@click.pass_obj
def records(invocation: Invocation, /, named: str | None, stranded: bool, limit: int | None, **filters: Any) -> None:
    """List records, oldest first."""
    filters["process"] = filters["process"] or named
    if stranded and (filters["process"] or filters["state"] or filters["timing"]):
        raise click.UsageError("a stranded transaction is in no process or state")
    with invocation.open() as odf:
        if filters["status"] and filters["status"] not in (present := odf.status().transactions):
            filters["status"] = {one.upper(): one for one in present}.get(filters["status"].upper(), filters["status"])
        if stranded:
            found = _pages(partial(odf.transactions, stranded=True, **filters), "uuid")
            _list(invocation, found, limit, "stranded transactions", _transaction_table)
        else:
            found = _pages(partial(odf.records, **filters))
            _list(invocation, found, limit, "records", _record_table)


@click.command()
@click.argument("named", metavar="[PROCESS]", required=False)
@_selection
@click.option("--in-doubt", is_flag=True, help="Only those that ask whether a step happened; see `odf settle`.")
@click.option("--closed", is_flag=True, help="List closed errors too.")
@_limit
@click.pass_obj
def errors(
    invocation: Invocation, /, named: str | None, in_doubt: bool, closed: bool, limit: int | None, **filters: Any
) -> None:
    """List the open errors, grouped by cause.

    With --json, --group or --closed, each error is listed.
    """
    with invocation.open() as odf:
        filters["process"] = filters["process"] or named
        page = partial(odf.errors, in_doubt=in_doubt, include_closed=closed, **filters)
        what = ("errors" if closed else "open errors") + " in doubt" * in_doubt
        if invocation.json or filters["group"] or closed or not page(limit=1):
            _list(invocation, _pages(page), limit, what, _error_table)
        else:
            _list(invocation, iter(odf.error_groups(in_doubt=in_doubt, **filters)), limit, what, _groups)


@click.command()
@click.option("--team", "teams", metavar="NAME", multiple=True, help="Those for this team, or for no team.")
@click.option("--assignee", metavar="NAME", help="Only those that this person has.")
@click.option("--overdue", is_flag=True, help="Only those past their due time.")
@_selection
@_limit
@click.pass_obj
def tasks(invocation: Invocation, /, teams: tuple[str, ...], limit: int | None, **filters: Any) -> None:
    """List the open manual tasks, the most urgent first."""
    with invocation.open() as odf:
        found = odf.tasks(teams=list(teams) or None, limit=None if invocation.json else (limit or SHOWN) + 1, **filters)
        _list(invocation, iter(found), limit, "open manual tasks", _task_table)


def _pages(page: Callable[..., Sequence[Any]], key: str = "id") -> Iterator[Any]:
    found = page(limit=SHOWN + 1)  # now, so that a mistake is reported before any output

    def onward(found: Sequence[Any]) -> Iterator[Any]:
        while found:
            yield from found
            found = page(limit=_PAGE, after=getattr(found[-1], key))

    return onward(found)


def _list(
    invocation: Invocation, items: Iterator[Any], limit: int | None, what: str, lines: Callable[[Any], Iterable[str]]
) -> None:
    if invocation.json:
        invocation.say(islice(items, limit), "")
        return
    shown = list(islice(items, limit or SHOWN))
    more = [f"There are more than these {len(shown):,}; see them with --limit."] if next(items, None) else []
    invocation.say(None, [*lines(shown), *more] if shown else f"No {what}.")


def _record_table(found: list["Record"]) -> Iterator[str]:
    def waits(record: "Record") -> str:
        return ", ".join(dict.fromkeys(reason(one.waits_for) for one in record.positions if one.waits_for))

    rows = [
        (
            one.id[:8], one.process, state(one.state), one.step, waits(one), one.status, one.reference, one.started,
            due_of(one),
        )
        for one in found
    ]  # fmt: skip
    return table(["ID", "PROCESS", "STATE", "STEP", "WAITS FOR", "STATUS", "REFERENCE", "STARTED", "DUE"], rows)


def _transaction_table(found: list[Any]) -> Iterator[str]:
    rows = [(one.uuid[:8], one.status, one.reference, one.start_time) for one in found]
    return table(["ID", "STATUS", "REFERENCE", "STARTED"], rows)


def _error_table(found: list["ErrorEntity"]) -> Iterator[str]:
    from odf.app.questions import question_of, step_name

    asking = {one.id: question_of(one).asks for one in found if one.in_doubt and not one.resolution}
    rows = [
        (
            one.id[:8], one.time, f"{one.process}/{step_name(one)}", one.reference, one.resolution,
            asking.get(one.id), one.code, brief(one.message),
        )
        for one in found
    ]  # fmt: skip
    yield from table(["ID", "TIME", "AT", "REFERENCE", "CLOSED", "IN DOUBT", "CODE", "MESSAGE"], rows)
    for error in {one.group: one for one in found if one.id in asking}.values():
        yield from ["", *question(error, "ID")]


def _places(group: "ErrorGroup") -> str:
    from odf.app.questions import step_name

    counts, names = len(group.places) > 1, {group.step: step_name(group)}
    return ", ".join(
        f"{one.process}/{names.get(one.step, one.step)}" + f" ({one.count:,})" * counts for one in group.places
    )


def _groups(found: list["ErrorGroup"]) -> Iterator[str]:
    for one in found:
        title = f"{count(one.count, f'{one.type.lower()} error')} at {_places(one)}: {one.code}"
        yield styled(brief(title, 400), bold=True)
        yield f"  {brief(one.message, 300)}"
        yield f"  group {one.group[:8]}, latest {one.example[:8]} at {when(one.last_seen)}, {brief(one.place)}".rstrip(
            ", "
        )
        if one.in_doubt:
            yield from question(one, one.example[:8] if one.count == 1 else f"--group {one.group[:8]}")
        yield ""
    yield "To look closer: odf show ID, or odf errors --group GROUP"
    if not all(one.in_doubt for one in found):
        yield "To act: odf retry, skip or abort, with an ID, --group GROUP or --all"
    if any(one.in_doubt and one.count > 1 for one in found):
        yield "Where the answers differ, settle each by its ID."


def _task_table(found: list["ManualTaskInfo"]) -> Iterator[str]:
    def due(task: "ManualTaskInfo") -> object:
        return styled(f"{when(task.due)} overdue", "red") if task.due and task.overdue else task.due

    def name(task: "ManualTaskInfo") -> str:
        return task.name + " (in doubt)" * task.in_doubt + (f" (with {task.assignee})" if task.assignee else "")

    rows = [
        (one.id[:8], name(one), one.process, one.reference, one.priority, ", ".join(one.teams), due(one), one.created)
        for one in found
    ]
    yield from table(["ID", "TASK", "PROCESS", "REFERENCE", "PRIORITY", "TEAMS", "DUE", "OPENED"], rows)
    yield ""
    yield f"To read the first: odf show {found[0].id[:8]}"
    yield f"To answer it: odf complete {found[0].id[:8]} {blanks(found[0].form)}".rstrip()
    yield from review_note(found[0])
