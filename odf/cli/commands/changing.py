"""`odf migrate`, `odf rerun` and `odf batches`."""

from typing import Any

import click

from odf.cli.answers import split_pairs
from odf.cli.invocation import Invocation, count, table
from odf.cli.progress import counting
from odf.cli.selection import dry_run, selection, selects


@click.command()
@click.argument("process")
@click.option("--map", "pairs", metavar="OLD=NEW", multiple=True, help="A step's new name. May be repeated.")
@selection("--process")
@dry_run
@click.pass_obj
def migrate(invocation: Invocation, /, process: str, pairs: tuple[str, ...], **options: Any) -> None:
    """Move live records to today's definition of PROCESS.

    Each moves whole, with its timers, tasks, undos and keys, or is left with a reason. Workers may go on meanwhile.
    Give it again to resume it.
    """
    with invocation.open() as odf, counting("Migrating") as progress:
        done = odf.migrate(process, split_pairs(pairs), progress=progress, **options)
    did = "Would migrate" if done.dry_run else "Migrated"
    invocation.say(done, [f"{did} {count(done.count, 'record')}.", *done.remarks()])


@click.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--from", "step", metavar="STEP", help="Begin here, with the last variables. By default, at the start.")
@click.option("--again", metavar="STEP", multiple=True, help="Do this step anew, with a new key. May be repeated.")
@selection("--step", "--code", "--group")
@dry_run
@click.pass_obj
def rerun(invocation: Invocation, /, ids: tuple[str, ...], step: str | None, **options: Any) -> None:
    """Run finished transactions again, on today's code.

    Each gets a linked new transaction. A step that is done keeps its key, and doesn't run if it is not repeatable.
    """
    if bool(ids) == selects(options):
        raise click.UsageError("say what to rerun: ids, or filters such as --batch NAME or --where KEY=VALUE")
    with invocation.open() as odf, counting("Starting") as progress:
        done = odf.rerun(*ids, step=step, progress=progress, **options)
    did = "Would start" if done.dry_run else "Started"
    invocation.say(done, [f"{did} {count(done.count, 'transaction')}.", *done.remarks()])


@click.command()
@click.argument("process", required=False)
@click.option("--limit", type=click.IntRange(1, 2**31), default=50, metavar="N", help="At most N. By default 50.")
@click.pass_obj
def batches(invocation: Invocation, process: str | None, limit: int) -> None:
    """List the submissions, newest first, with their progress."""
    with invocation.open() as odf:
        found = odf.batches(process, limit=limit)
    rows = [
        (one.id[:8], one.name, one.process, one.submitted, one.by, one.open, one.completed, one.aborted, one.errors)
        for one in found
    ]
    header = ["ID", "NAME", "PROCESS", "SUBMITTED", "BY", "OPEN", "COMPLETED", "ABORTED", "ERRORS"]
    invocation.say(found, table(header, rows) if found else "No batches.")
