"""Lines for people. Whatever a record or an error holds, it reaches the terminal as plain text."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

import click

_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_COLOURS = {
    "green": {"completed", "closed", "running"},
    "yellow": {"waiting", "paused", "half_open", "aborted", "high"},
    "red": {"failed", "stopped", "open", "urgent", "error_in_progress"},
}


class Styled(str):
    """Text that is safe already, and may hold our own colours."""


def plain(value: object) -> str:
    """The value's text with control characters, other than line ends and tabs, spelled out."""
    if isinstance(value, Styled):
        return value
    text = str(value).replace("\r\n", "\n")
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def styled(value: object, colour: str | None = None, bold: bool | None = None) -> Styled:
    return Styled(click.style(plain(value), fg=colour, bold=bold))


def state(name: str) -> Styled:
    return styled(name, next((colour for colour, names in _COLOURS.items() if name.lower() in names), None))


def brief(value: object, limit: int = 100) -> str:
    """One line of `limit` characters at most."""
    line = " ".join(str(value)[: limit * 10].split())
    return line if len(line) <= limit else f"{line[: limit - 3]}..."


def count(number: int, noun: str, plural: str | None = None) -> str:
    """A number with its noun, such as `1 record` or `1,200 records`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def when(moment: datetime) -> str:
    return moment.astimezone().strftime("%Y-%m-%d %H:%M:%S")


def table(header: Sequence[str], rows: Iterable[Sequence[object]], indent: str = "") -> Iterator[Styled]:
    """Aligned columns, a line for each row. Numbers stand at the right; a column with nothing in it is left out."""
    body = list(rows)
    lines = [[_cell(value) for value in row] for row in body]
    used = [place for place, column in enumerate(zip(*lines, strict=True)) if any(column)]
    numeric = {place for place in used if any(type(row[place]) is int for row in body)}
    lines = [[styled(title, bold=True) for title in header], *lines] if header and body else lines
    widths = {place: max(_width(line[place]) for line in lines) for place in used}
    for line in lines:
        gaps = {place: " " * (widths[place] - _width(line[place])) for place in used}
        cells = (gaps[place] + line[place] if place in numeric else line[place] + gaps[place] for place in used)
        yield Styled(indent + "  ".join(cells).rstrip())


def _cell(value: object) -> str:
    if isinstance(value, Styled):
        return value
    if isinstance(value, datetime):
        return when(value)
    return f"{value:,}" if type(value) is int else "" if value is None else plain(brief(value, 200))


def _width(cell: str) -> int:
    text = click.unstyle(cell)
    return len(text) + sum((unicodedata.east_asian_width(c) in "WF") - bool(unicodedata.combining(c)) for c in text)
