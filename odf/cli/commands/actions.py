"""What operators do: `odf retry`, `skip`, `abort`, `recover`, `complete`, `pause` and `resume`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from odf.cli.answers import corrections, typed_values
from odf.cli.invocation import Invocation
from odf.cli.text import count

if TYPE_CHECKING:
    from odf.app import ManualTaskInfo, Odf


def _on_errors(function: Callable[..., None]) -> click.Command:
    ids = click.argument("ids", metavar="[ID]...", nargs=-1)
    group = click.option("--group", metavar="GROUP", help="Every open error of this cause; see `odf errors`.")
    everything = click.option("--all", is_flag=True, help="Every open error.")
    return click.command()(ids(group(everything(click.pass_obj(function)))))


def _act(invocation: Invocation, action: str, did: str, ids: tuple[str, ...], **options: Any) -> None:
    if bool(ids) + (options["group"] is not None) + options["all"] != 1:
        raise click.UsageError(f"say what to {action}: ids, or --group GROUP, or --all")
    with invocation.open() as odf:
        number = getattr(odf, action)(*ids, **options)
        invocation.say({"count": number}, [f"{did} {count(number, 'record')}.", *_next_move(odf)])


def _next_move(odf: "Odf") -> list[str]:
    status = odf.status()
    stopped = [name for name, process in status.processes.items() if process.state == "stopped"]
    if stopped:
        return [f"Still stopped, until `odf resume`: {', '.join(stopped)}"]
    unserved = any(queue.ready and not queue.workers for queue in status.queues.values())
    return ["To go on: odf run"] if unserved else []


@_on_errors
@click.option("--set", "pairs", metavar="KEY=VALUE", multiple=True, help="Correct a variable first. May be repeated.")
@click.option("--at", metavar="[PROCESS:]STEP", help="Go on at this step of today's process instead.")
def retry(invocation: Invocation, ids: tuple[str, ...], pairs: tuple[str, ...], **options: Any) -> None:
    """Run failed steps again, keeping the finished ones.

    An ID is an error's, a record's or a transaction's. A corrected variable keeps its type, and KEY:=JSON gives it
    another. A new one is read as JSON if it is JSON, else as text.
    """
    _act(invocation, "retry", "Retrying", ids, set=corrections(pairs), **options)


@_on_errors
def skip(invocation: Invocation, ids: tuple[str, ...], **options: Any) -> None:
    """Go on after failed steps, without running them."""
    _act(invocation, "skip", "Skipped the failed step of", ids, **options)


@_on_errors
def abort(invocation: Invocation, ids: tuple[str, ...], **options: Any) -> None:
    """End transactions, with their families, and undo their steps.

    A record or transaction that is named by its ID needs no error for this.
    """
    _act(invocation, "abort", "Aborted", ids, **options)


@click.command()
@click.argument("id")
@click.pass_obj
def recover(invocation: Invocation, id: str) -> None:
    """Start a new transaction with an aborted one's entities."""
    with invocation.open() as odf:
        uuid = odf.recover(id)
        invocation.say({"transaction": uuid}, [f"Started the transaction {uuid[:8]}.", *_next_move(odf)])


@click.command()
@click.argument("id")
@click.argument("pairs", metavar="[KEY=VALUE]...", nargs=-1)
@click.pass_obj
def complete(invocation: Invocation, id: str, pairs: tuple[str, ...]) -> None:
    """Answer a manual task.

    ID is the manual task's, or that of the record that waits for it. `odf show ID` lists the form's fields.
    """
    with invocation.open() as odf:
        task = _manual_task(odf, id)
        odf.complete(task.id, typed_values(pairs, task.form))
        invocation.say(odf.task(task.id), [f"Completed '{task.name}'.", *_next_move(odf)])


def _manual_task(odf: "Odf", id: str) -> "ManualTaskInfo":
    from odf.app import NotFound

    try:
        tasks = odf.show(id).tasks  # which refuses a reference that also starts another's id
    except NotFound:
        return odf.task(id)
    named = [task for task in tasks if task.id.startswith(id.strip().lower())]
    match named or [task for task in tasks if task.state == "open"]:
        case [only]:
            return only
        case several:
            raise click.UsageError(f"this record waits for {count(len(several), 'manual task')}; see odf tasks")


@click.command()
@click.argument("processes", metavar="[PROCESS]...", nargs=-1)
@click.option("--all", is_flag=True, expose_value=False, help="Every process, as when none is named.")
@click.pass_obj
def pause(invocation: Invocation, processes: tuple[str, ...]) -> None:
    """Start no more steps of these processes, or of any."""
    with invocation.open() as odf:
        odf.pause(*processes)
        now = odf.status().processes
    invocation.say(now, [f"{name} is {now[name].state}." for name in processes or now if now[name].state != "running"])


@click.command()
@click.argument("processes", metavar="[PROCESS]...", nargs=-1)
@click.option("--all", is_flag=True, expose_value=False, help="Every process, as when none is named.")
@click.pass_obj
def resume(invocation: Invocation, processes: tuple[str, ...]) -> None:
    """Go on with paused or stopped processes.

    The steps that stopped them are tried again.
    """
    with invocation.open() as odf:
        before = odf.status().processes
        odf.resume(*processes)
        halted = [name for name in processes or before if before[name].state != "running"]
        lines = [f"Resumed {name}." for name in halted] or ["Nothing was paused or stopped."]
        invocation.say(odf.status().processes, [*lines, *_next_move(odf)])
