"""`odf export`."""

from datetime import datetime
from pathlib import Path
from typing import Any

import click

from odf.cli.invocation import Invocation, count


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True, path_type=Path))
@click.option("--errors", is_flag=True, help="A row for each open error, in place of each record.")
@click.option("--closed", is_flag=True, help="With --errors: the closed ones too.")
@click.option("--process", help="Only this process.")
@click.option("--state", help="Only records that are ready, running, waiting, failed, completed or aborted.")
@click.option("--since", type=click.DateTime(), metavar="TIME", help="Only records started from then, in local time.")
@click.option("--until", type=click.DateTime(), metavar="TIME", help="Only records started before then.")
@click.option("--overwrite", is_flag=True, help="Replace FILE if it exists.")
@click.pass_obj
def export(
    invocation: Invocation, file: Path, errors: bool, closed: bool, process: str | None, state: str | None,
    since: datetime | None, until: datetime | None, overwrite: bool,
) -> None:  # fmt: skip
    """Write results or errors to a .csv or .xlsx FILE, or with - as CSV to the output."""
    from odf.core import UsageError
    from odf_files.export import errors_table, records_table
    from odf_files.saving import destination

    filters: dict[str, Any] = {"state": state, "since": since, "until": until}
    if (errors and any(filters.values())) or (closed and not errors):
        raise UsageError("--state, --since and --until choose records; --closed chooses errors, and needs --errors")
    with destination(file, overwrite) as save, invocation.open() as odf:
        table = errors_table(odf, process, include_closed=closed) if errors else records_table(odf, process, **filters)
        rows = save(*table)
    if str(file) != "-":
        invocation.say({"file": file, "rows": rows}, f"Wrote {count(rows, 'error' if errors else 'record')} to {file}")
