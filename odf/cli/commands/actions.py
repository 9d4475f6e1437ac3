"""What operators do: `odf retry`, `skip`, `abort`, `settle`, `recover`, `pause` and `resume`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from odf.cli.answers import corrections
from odf.cli.invocation import Invocation
from odf.cli.progress import counting
from odf.cli.selection import dry_run, selection, selects
from odf.cli.text import count

if TYPE_CHECKING:
    from odf.app import Odf


def _on_errors(function: Callable[..., None]) -> click.Command:
    ids = click.argument("ids", metavar="[ID]...", nargs=-1)
    everything = click.option("--all", is_flag=True, help="Every open error.")
    return click.command()(ids(everything(selection()(dry_run(click.pass_obj(function))))))


def _act(invocation: Invocation, action: str, did: str, ids: tuple[str, ...], answer: str = "", **options: Any) -> None:
    """`answer` is what this action says of a doubt that it names."""
    if bool(ids) + selects(options) + options["all"] != 1:
        raise click.UsageError(f"say what to {action}: ids, or --group GROUP or other filters, or --all")
    with invocation.open() as odf:
        with counting(action.capitalize()) as progress:
            acted = getattr(odf, action)(*ids, **options, progress=progress)
        if options["dry_run"]:
            invocation.say(acted.counts(), [f"Would {action} {count(acted, 'record')}.", *acted.remarks()])
            return
        finished = acted - acted.unfinished
        lines = [f"{did} {count(finished, 'record')}."] if finished or not acted else []
        lines += [f"That answered {count(acted.answered, 'doubt')}: the step {answer}."] if acted.answered else []
        lines += [*acted.remarks(), *(["To see what is asked: odf errors --in-doubt"] if acted.left_in_doubt else [])]
        invocation.say(acted.counts(), [*lines, *next_move(odf)])


def next_move(odf: "Odf") -> list[str]:
    status = odf.status()
    halted = {
        state: [name for name, process in status.processes.items() if process.state == state]
        for state in ("stopped", "paused")
    }
    if any(halted.values()):
        return [f"Still {state}, until `odf resume`: {', '.join(names)}" for state, names in halted.items() if names]
    unserved = any(queue.ready and not queue.workers for queue in status.queues.values())
    return ["To go on: odf run"] if unserved else []


@_on_errors
@click.option("--set", "pairs", metavar="KEY=VALUE", multiple=True, help="Correct a variable first. May be repeated.")
@click.option("--at", metavar="[PROCESS:]STEP", help="Go on at this step of today's process instead.")
def retry(invocation: Invocation, /, ids: tuple[str, ...], pairs: tuple[str, ...], **options: Any) -> None:
    """Run failed steps again, keeping the finished ones.

    An ID is an error's, a record's or a transaction's. A corrected variable takes its type from the process's
    input model, or keeps its own; KEY:=JSON gives it another. A new one is read as JSON if it is JSON, else as text.

    A repeatable step that is in doubt runs again under its key. For any other, naming it by ID says that it did not
    happen, and --group and --all only ask its task's reconcile again.
    """
    _act(invocation, "retry", "Retrying", ids, "did not happen", set=corrections(pairs), **options)


@_on_errors
def skip(invocation: Invocation, ids: tuple[str, ...], **options: Any) -> None:
    """Go on after failed steps, without running them.

    Naming a step that is in doubt by ID says that it happened. --group and --all leave such steps alone.
    """
    _act(invocation, "skip", "Skipped the failed step of", ids, "happened", **options)


@click.command()
@click.argument("words", metavar="[ID]... [KEY=VALUE]...", nargs=-1)
@click.option("--happened", is_flag=True, help="The step counts as done, and work goes on after it.")
@click.option("--not-happened", is_flag=True, help="The step runs again, unless its work was aborted meanwhile.")
@click.option("--all", is_flag=True, help="Every open error that is in doubt.")
@selection()
@dry_run
@click.pass_obj
def settle(
    invocation: Invocation, /, words: tuple[str, ...], happened: bool, not_happened: bool, **options: Any
) -> None:
    """Say whether steps that are in doubt happened.

    Check the outside system first. With --happened and one ID, KEY=VALUE gives what the step would have returned,
    for later steps and for its undo. Values are read as by `odf retry --set`.
    """
    if happened == not_happened:
        raise click.UsageError("say either --happened or --not-happened")
    first = 0 if selects(options) or options["all"] else 1  # a reference may hold a `=`
    pairs = tuple(word for word in words[first:] if "=" in word)
    ids = (*words[:first], *(word for word in words[first:] if "=" not in word))
    did = "Settled as happened:" if happened else "Settled as not happened:"
    _act(invocation, "settle", did, ids, happened=happened, result=corrections(pairs), **options)


@_on_errors
def abort(invocation: Invocation, ids: tuple[str, ...], **options: Any) -> None:
    """End transactions, with their families, and undo their steps.

    A record or transaction needs no error for this, whether it is named by its ID or by filters such as --batch.
    An abort waits for running steps that
    can't be repeated or have an undo, and for doubts, which it never answers.
    """
    _act(invocation, "abort", "Aborted", ids, **options)


@click.command()
@click.argument("id")
@click.pass_obj
def recover(invocation: Invocation, id: str) -> None:
    """Start a new transaction with an aborted one's entities."""
    with invocation.open() as odf:
        uuid = odf.recover(id)
        invocation.say({"transaction": uuid}, [f"Started the transaction {uuid[:8]}.", *next_move(odf)])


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

    The steps that stopped them are tried again. Doubts are not answered by this.
    """
    with invocation.open() as odf:
        before = odf.status().processes
        odf.resume(*processes)
        halted = [name for name in processes or before if before[name].state != "running"]
        lines = [f"Resumed {name}." for name in halted] or ["Nothing was paused or stopped."]
        if doubts := odf.count_doubts(*processes):
            lines.append(f"Still in doubt: {count(doubts, 'error')}, which this did not answer: odf errors --in-doubt")
        invocation.say(odf.status().processes, [*lines, *next_move(odf)])
