"""What people do with manual tasks: `odf complete`, `assign`, `claim` and `release`."""

from typing import TYPE_CHECKING, Any

import click

from odf.cli.answers import typed_values
from odf.cli.commands.actions import next_move
from odf.cli.invocation import Invocation
from odf.cli.selection import dry_run, selection, selects
from odf.cli.text import count

if TYPE_CHECKING:
    from odf.app import ManualTaskInfo, Odf

_REASONS_SHOWN = 20


@click.command()
@click.argument("words", metavar="[ID]... [KEY=VALUE]...", nargs=-1)
@selection()
@dry_run
@click.pass_obj
def complete(invocation: Invocation, /, words: tuple[str, ...], dry_run: bool, **filters: Any) -> None:
    """Answer manual tasks.

    ID is the manual task's, or that of the record that waits for it. `odf show ID` lists the form's fields.
    Several IDs, or filters such as --step, give one answer to many tasks of one step; if some don't take it, the exit
    code is 1.
    """
    from odf.app.services.actors import operator

    first = 0 if selects(filters) else 1  # a reference may hold a `=`
    pairs = tuple(word for word in words[first:] if "=" in word)
    ids = (*words[:first], *(word for word in words[first:] if "=" not in word))
    if bool(ids) == selects(filters):
        raise click.UsageError("say what to answer: ids, or filters such as --step")
    with invocation.open() as odf:
        named = odf.tasks_by_id(ids)
        tasks = [named.get(id) or _manual_task(odf, id) for id in ids] or odf.tasks(**filters)
        answer = typed_values(pairs, tasks[0].form if tasks else None)
        if len(ids) == 1 and not dry_run:
            odf.complete(tasks[0].id, answer, by=operator(None))
            did = (
                "Sent the answer to '{}', which the process still checks."
                if _checks_later(odf, tasks)
                else "Completed '{}'."
            )
            invocation.say(odf.task(tasks[0].id), [did.format(tasks[0].name), *next_move(odf)])
            return
        answered = odf.complete_all(tasks, answer, dry_run=dry_run, by=operator(None))
        lines = [f"{'Would answer' if dry_run else 'Answered'} {count(answered.count, 'manual task')}."]
        lines += [f"Refused: {count(len(answered.refused), 'task')}."] if answered.refused else []
        lines += [f"  {id[:8]}: {why}" for id, why in list(answered.refused.items())[:_REASONS_SHOWN]]
        invocation.say(answered, [*lines, *next_move(odf)])
    if answered.refused:
        raise SystemExit(1)


def _checks_later(odf: "Odf", tasks: list["ManualTaskInfo"]) -> bool:
    return odf.task_form(tasks[0].id).checks_later


@click.command()
@click.argument("id")
@click.option("--team", "teams", metavar="NAME", multiple=True, help="A team, in place of its own. May be repeated.")
@click.option("--user", metavar="NAME", help="The one person who is to answer it.")
@click.pass_obj
def assign(invocation: Invocation, id: str, teams: tuple[str, ...], user: str | None) -> None:
    """Hand a manual task on to other teams, or to one person."""
    _hand(invocation, "assign", id, teams=list(teams) or None, user=user)


@click.command()
@click.argument("id")
@click.pass_obj
def claim(invocation: Invocation, id: str) -> None:
    """Make a manual task your own, so that nobody else answers it."""
    _hand(invocation, "claim", id)


@click.command()
@click.argument("id")
@click.pass_obj
def release(invocation: Invocation, id: str) -> None:
    """Give a manual task of your own back to its teams."""
    _hand(invocation, "release", id)


def _hand(invocation: Invocation, action: str, id: str, **to: Any) -> None:
    with invocation.open() as odf:
        task = _manual_task(odf, id)
        getattr(odf, action)(task.id, **to)
        task = odf.task(task.id)
    invocation.say(task, [f"'{task.name}' is now for {task.assignee or ' or '.join(task.teams) or 'any operator'}."])


def _manual_task(odf: "Odf", id: str) -> "ManualTaskInfo":
    from odf.app import NotFound

    try:
        story = odf.show(id)  # which refuses a reference that also starts another's id
    except NotFound:
        return odf.task(id)
    tasks = story.tasks or odf.tasks(reference=id)
    named = [task for task in tasks if task.id.startswith(id.strip().lower())]
    match named or [task for task in tasks if task.state == "open"]:
        case [only]:
            return only
        case []:
            record, last = story.records[-1], tasks[-1] if tasks else None
            closed = (
                f"'{last.name}' was {last.state}{f' by {last.closed_by}' if last.closed_by else ''}, and "
                if last
                else ""
            )
            now = f"it is {record.state}" + (f" at '{record.step}'" if record.step else "")
            raise click.UsageError(f"this record waits for no manual task: {closed}{now}")
        case several:
            raise click.UsageError(f"this record waits for {count(len(several), 'manual task')}; see odf tasks")
