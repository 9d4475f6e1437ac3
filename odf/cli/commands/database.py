"""`odf backup` and `odf copy`, and what follows them: `odf steps-to-check` and `odf take-back`."""

import click

from odf.cli.invocation import Invocation, count, table


@click.command()
@click.argument("file", type=click.Path(dir_okay=False))
@click.pass_obj
def backup(invocation: Invocation, file: str) -> None:
    """Save a snapshot of the SQLite database.

    Workers may go on meanwhile. FILE must be new; it is checked before it gets its name. When it is restored, its
    processes start paused. An upgrade or entity migration that is due is not applied first.
    """
    from odf.app import unopened

    with invocation.unopened() as engine:
        path = unopened.backup(engine, file)
    size = path.stat().st_size
    invocation.say({"file": str(path), "bytes": size}, f"Saved and checked {path} ({count(size, 'byte')}).")


@click.command()
@click.argument("url")
@click.pass_obj
def copy(invocation: Invocation, url: str) -> None:
    """Copy everything from SQLite to PostgreSQL.

    Stop the workers first. Every row is read back and compared, and the copy arrives whole or not at all. To keep the
    password off the command line, leave it out of URL and set PGPASSWORD. Afterwards the SQLite database can only be
    read.
    """
    with invocation.open() as odf:
        counts = odf.copy(url)
    lines = [
        *table(["TABLE", "ROWS"], [(name, rows) for name, rows in counts.items() if rows]),
        f"Copied and checked {count(sum(counts.values()), 'row')}. Now set databaseUrl to the new database:"
        " the old one runs nothing and takes no changes from now on.",
    ]
    invocation.say(counts, lines)


@click.command("take-back")
@click.pass_obj
def take_back(invocation: Invocation) -> None:
    """Use a SQLite database again after `odf copy`.

    Stop the copy's workers for good first. What they did is not brought back, so processes start paused, as after a
    restore.
    """
    with invocation.open() as odf:
        odf.take_back()
        processes = odf.status().processes
    halted = [f"{name} is {one.state}: {one.reason}" for name, one in processes.items() if one.state != "running"]
    invocation.say(processes, ["This database is in use again.", *halted])


@click.command("steps-to-check")
@click.pass_obj
def steps_to_check(invocation: Invocation) -> None:
    """List the steps to check after a restore.

    These are not repeatable or have an undo, and may have happened since the backup. AT and AHEAD count the live
    records that are at the step, or may still come to it. With NEW INPUT, a monitor or a schedule may bring more.
    """
    with invocation.open() as odf:
        steps = odf.steps_to_check()
    rows = [
        (
            f"{one.process}/{one.step}",
            ", ".join(["not repeatable"] * (not one.repeatable) + ["has an undo"] * one.undoable),
            one.at,
            one.ahead,
            "yes" if one.new_input else "",
        )
        for one in steps
    ]
    nothing = "No record can come to a step that is not repeatable or has an undo."
    invocation.say(steps, table(["STEP", "WHY", "AT", "AHEAD", "NEW INPUT"], rows) if steps else nothing)
