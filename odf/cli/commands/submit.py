"""`odf submit`: records from a file."""

import io
import re
import sys
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from itertools import islice
from json import detect_encoding
from pathlib import Path
from typing import Any

import click

from odf.cli.invocation import Invocation
from odf.cli.text import brief, count

_JSON = {".json", ".jsonl", ".ndjson"}
_TABLES = {".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"}
_JSON_START = re.compile(r'[\s\ufeff]*(\[\s*)?(\{\s*["}]|\]|\Z)')
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


def _moment(context: click.Context, option: click.Parameter, text: str | None) -> datetime | timedelta | None:
    if text is None:
        return None
    if delay := re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([smhd]?)", text):
        return timedelta(**{_UNITS[delay[2] or "s"]: float(delay[1])})
    try:
        return datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError, OSError):
        raise click.BadParameter("give a time such as 2030-01-31T08:00, or a delay such as 90s, 15m, 2h, 1d") from None


@click.command()
@click.argument("process")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path))
@click.option(
    "--key", metavar="COLUMN", multiple=True, help="Take each value of this column, or of these together, once."
)
@click.option("--batch", metavar="NAME", help="Name the batch, and count a key as seen only within it.")
@click.option("--reference", metavar="COLUMN", help="The business key to search by. By default, the key.")
@click.option("--order-by", metavar="COLUMN", help="Rows with one value here run one after another.")
@click.option("--priority", type=int, default=0, help="Higher goes first.")
@click.option("--not-before", metavar="WHEN", callback=_moment, help="An ISO time, or a delay such as 15m.")
@click.option("--encoding", metavar="NAME", help="The file's encoding, if it is not UTF-8.")
@click.option("--header", type=int, metavar="ROW", help="Tables: the row with the column names, from 1.")
@click.option("--no-header", is_flag=True, help="Tables: every row is a record, and the columns are A, B, C.")
@click.option("--footer", type=int, metavar="ROWS", help="Tables: how many rows to leave out at the end.")
@click.option("--sheet", metavar="NAME", help="Workbooks: the sheet to read.")
@click.option("--delimiter", metavar="CHAR", help="CSV: what separates the columns; 'tab' for a tab.")
@click.option("--decimal", type=click.Choice([".", ","]), help="Tables: the decimal mark.")
@click.option("--date-format", metavar="FORMAT", help="Tables: how dates are written, such as %d.%m.%Y.")
@click.pass_obj
def submit(invocation: Invocation, /, process: str, file: Path, encoding: str | None, **options: Any) -> None:
    """Add a record for each row of a file, all or none.

    FILE is JSON, JSON Lines, CSV or a workbook, under any name; - reads JSON or JSON Lines from standard input. A
    JSON number with a fraction or an exponent becomes an exact Decimal.
    """
    if options.pop("no_header"):
        if options["header"] is not None:
            raise click.UsageError("give --header or --no-header, not both")
        options["header"] = False
    terms = {name: options.pop(name) for name in ("key", "batch", "reference", "order_by", "priority", "not_before")}
    rows = _rows(file, encoding, {name: value for name, value in options.items() if value is not None})
    with invocation.open() as odf:
        taken = odf.submit(
            process, rows, **terms, source=None if str(file) == "-" else click.format_filename(file.name)
        )
    lines = [f"Submitted {count(len(taken), 'record')} to {process}."]
    if seen := taken.duplicates:
        some = ", ".join(brief(key, 40) for key in seen[:10]) + (", ..." if len(seen) > 10 else "")
        lines.append(f"Left out {count(len(seen), 'row')} whose key was seen before: {some}")
    for key, steps in islice(taken.standing.items(), 10):
        lines.append(f"{brief(key, 40)} was aborted, but {', '.join(steps)} still stands; go on with it by odf recover")
    standing = {"standing": taken.standing} if taken.standing else {}
    invocation.say({"accepted": len(taken), "ids": iter(taken), "duplicates": iter(seen), **standing}, lines)


def _rows(file: Path, encoding: str | None, layout: dict[str, Any]) -> Iterator[Mapping[str, Any]]:
    try:
        "".encode(encoding or "utf-8")
    except (LookupError, UnicodeError):
        raise click.BadParameter(f"no encoding is named {encoding!r}", param_hint="--encoding") from None
    if _is_table(file, encoding, bool(layout)):
        from odf_files import read_rows

        rows: Iterator[Mapping[str, Any]] = read_rows(file, encoding=encoding, **layout)
        return rows
    if layout:
        option = "no-header" if layout.get("header") is False else next(iter(layout)).replace("_", "-")
        raise click.UsageError(f"--{option} is for tables, and this is read as JSON")
    return _json_rows(file, encoding or "utf-8-sig")


def _is_table(file: Path, encoding: str | None, has_layout: bool) -> bool:
    """Where the name doesn't tell, JSON is known by how it starts. A pipe can't be looked into, so it is JSON."""
    if str(file) == "-" or file.suffix.lower() in _JSON:
        return False
    if has_layout or file.suffix.lower() in _TABLES:
        return True
    if not file.is_file():
        return False
    with file.open("rb") as stream:
        start = stream.read(4096)
    return not _JSON_START.match(start.decode(encoding or detect_encoding(start), "ignore"))


def _json_rows(file: Path, encoding: str) -> Iterator[Mapping[str, Any]]:
    from odf.cli.json_rows import read_json

    piped = str(file) == "-"
    with io.TextIOWrapper(sys.stdin.buffer if piped else file.open("rb"), encoding) as text:
        yield from read_json(text, "standard input" if piped else click.format_filename(file.name))
