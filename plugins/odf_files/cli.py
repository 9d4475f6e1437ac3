"""`odf export`."""

from pathlib import Path
from typing import Any

import click

from odf.cli.invocation import Invocation, count
from odf.cli.selection import selection


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True, path_type=Path))
@click.option("--errors", is_flag=True, help="A row for each open error, in place of each record.")
@click.option("--closed", is_flag=True, help="With --errors: the closed ones too.")
@selection()
@click.option("--overwrite", is_flag=True, help="Replace FILE if it exists.")
@click.pass_obj
def export(invocation: Invocation, /, file: Path, errors: bool, closed: bool, overwrite: bool, **filters: Any) -> None:
    """Write results or errors to a .csv or .xlsx FILE, or with - as CSV to the output."""
    from odf.core import UsageError
    from odf_files.export import errors_table, records_table
    from odf_files.saving import destination

    if closed and not errors:
        raise UsageError("--closed chooses errors, and needs --errors")
    with destination(file, overwrite) as save, invocation.open() as odf:
        table = errors_table(odf, include_closed=closed, **filters) if errors else records_table(odf, **filters)
        rows = save(*table)
    if str(file) != "-":
        invocation.say({"file": file, "rows": rows}, f"Wrote {count(rows, 'error' if errors else 'record')} to {file}")
