"""A sheet's lines and cells, whatever file they came from."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from datetime import date
from typing import Any, NamedTuple

Line = tuple[int, list[Any]]
"""A row's number, as a spreadsheet shows it, and its cells. An empty cell is `""`."""

SAMPLE = 50
"""How many rows are looked at to find the separator and the header."""
MAX_COLUMNS = 2000
MAX_WIDTH = 16_384
"""The columns of a sheet, named or not."""
NO_RESULT = float("nan")
"""This very object stands for a formula that was never calculated. Only in a title or a footer does it do no harm."""
_FIGURE = re.compile(
    r"[-+(\u2212]?(?:[$€£¥₹] ?-?)?\d[\d.,:/ '-]*[$€£¥₹)]?|\d\d?[ -][A-Z][a-z]{2,8}[ -]\d{4}|\d{4}-\d\d-\d\dT.*"
)
_ERROR = re.compile(r"#(N/A|(REF|VALUE|DIV/0|NUM|NULL|SPILL|CALC|FIELD|BLOCKED|CONNECT|BUSY)!|NAME\?)|Err:5\d\d")


class Sheet(NamedTuple):
    title: str
    visible: bool
    lines: Callable[[], Iterator[Line]]


def tidy(text: str) -> str:
    """Without the differences that nobody can see: outer spaces, no-break spaces and decomposed accents."""
    return text.strip() if text.isascii() else unicodedata.normalize("NFC", text).replace("\xa0", " ").strip()


def put(cells: list[Any], column: int, value: Any) -> None:
    """Set a line's cell, with empty ones before it if need be."""
    if column == len(cells):
        cells.append(value)
    elif 0 <= column < MAX_WIDTH:
        cells += [""] * (column + 1 - len(cells))
        cells[column] = value
    else:
        raise ValueError(f"a cell lies outside a sheet's {MAX_WIDTH:,} columns")


def filled(cells: list[Any]) -> int:
    return len(cells) - cells.count("")


def is_figure(cell: Any) -> bool:
    """Whether the cell holds a number or a date, as a value or as text."""
    return bool(_FIGURE.fullmatch(cell)) if isinstance(cell, str) else isinstance(cell, int | float | date)


def is_error(text: str) -> bool:
    """Whether a spreadsheet shows this in place of a value, as it does `#N/A`."""
    return text.startswith(("#", "Err:")) and bool(_ERROR.fullmatch(text))


def letter(index: int) -> str:
    """A column's letters, from 0 for A."""
    return (letter(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


def repeated(name: str, turn: int) -> str:
    """What the second or a later column of one name is called."""
    return f"{name} ({turn})"


def printable(name: str) -> str:
    """A file's name as text that can be stored, even if its bytes are not UTF-8."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")
