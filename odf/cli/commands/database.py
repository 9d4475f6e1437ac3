"""`odf backup` and `odf copy`."""

import click

from odf.cli.invocation import Invocation, count, table


@click.command()
@click.argument("file", type=click.Path(dir_okay=False))
@click.pass_obj
def backup(invocation: Invocation, file: str) -> None:
    """Save a snapshot of the SQLite database.

    Workers may go on meanwhile. FILE must be new; it is checked before it gets its name.
    """
    with invocation.open() as odf:
        path = odf.backup(file)
    size = path.stat().st_size
    invocation.say({"file": str(path), "bytes": size}, f"Saved and checked {path} ({count(size, 'byte')}).")


@click.command()
@click.argument("url")
@click.pass_obj
def copy(invocation: Invocation, url: str) -> None:
    """Copy everything from SQLite to PostgreSQL.

    Stop the workers first. Every row is read back and compared, and the copy arrives whole or not at all. To keep the
    password off the command line, leave it out of URL and set PGPASSWORD.
    """
    with invocation.open() as odf:
        counts = odf.copy(url)
    lines = [
        *table(["TABLE", "ROWS"], [(name, rows) for name, rows in counts.items() if rows]),
        f"Copied and checked {count(sum(counts.values()), 'row')}. Now set databaseUrl to the new database:"
        " a worker on the old one would do the open work a second time.",
    ]
    invocation.say(counts, lines)
