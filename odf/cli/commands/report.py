"""`odf report`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from odf.cli.invocation import Invocation
from odf.cli.text import styled, table

if TYPE_CHECKING:
    from odf.insights import Report

_TABLES = click.Choice(["summary", "days", "elapsed", "processes", "steps", "causes", "trends"])
_FILE = click.Path(dir_okay=False, allow_dash=True, path_type=Path)


@click.command()
@click.option("--from", "first", metavar="DAY", help="The first day, such as 2026-03-01.")
@click.option("--to", "last", metavar="DAY", help="The last day, which is included. By default, today.")
@click.option("--days", type=int, metavar="N", help="How many days. By default, 30.")
@click.option("--tz", metavar="ZONE", help="Whose days, such as Asia/Kolkata. By default, this machine's.")
@click.option("--process", metavar="NAME", help="Only the transactions that passed through this process.")
@click.option("--export", "file", type=_FILE, help="Write it to an .xlsx or .csv FILE, or with - as CSV to the output.")
@click.option("--table", "name", type=_TABLES, help="Export only this. By default, all to .xlsx and days to CSV.")
@click.option("--overwrite", is_flag=True, help="Replace FILE if it exists.")
@click.pass_obj
def report(invocation: Invocation, /, file: Path | None, name: str | None, overwrite: bool, **span: Any) -> None:
    """Say how the work went: outcomes, times, causes of failure, deadlines and hours saved."""
    from odf.core import UsageError

    if name and not file:
        raise UsageError("--table chooses what to export, and needs --export")
    with invocation.open() as odf:
        made = odf.report(**span)
    if not file:
        invocation.say(made, _lines(made))
        return
    _export(made, file, name, overwrite)
    if str(file) != "-":
        invocation.say({"file": file}, f"Wrote the report to {file}")


def _export(report: "Report", file: Path, name: str | None, overwrite: bool) -> None:
    from odf_files.saving import destination, replacing
    from odf_files.writing import write_workbook

    from odf.insights.tables import TABLES

    if file.suffix.lower() == ".xlsx" and not name:
        with replacing(file, overwrite) as draft:
            write_workbook(draft, {title: make(report) for title, make in TABLES.items()})
    else:
        with destination(file, overwrite) as save:
            save(*TABLES[name or "days"](report))


def _lines(report: "Report") -> Iterator[str]:
    from odf.insights import wording

    yield styled(
        f"{wording.span(report)}, {report.zone}" + (f": {report.process}" if report.process else ""), bold=True
    )
    yield from table([], wording.headlines(report), "  ")
    for section in wording.sections(report):
        yield from ("", styled(section.title, bold=True))
        yield from (f"  {'  '.join(cells)}" for cells in section.aligned())
    yield from ("", wording.PRECISION)
