"""A sheet's lines and cells, whatever file they came from."""

import re
import unicodedata
from datetime import date
from typing import Any

Line = tuple[int, list[Any]]
"""A row's number, as a spreadsheet shows it, and its cells. An empty cell is `""`."""

SAMPLE = 50
"""How many rows are looked at to find the separator and the header."""
MAX_COLUMNS = 2000
_FIGURE = re.compile(r"[-+]?\d[\d.,:/ -]*")


def tidy(text: str) -> str:
    """Without the differences that nobody can see: outer spaces, no-break spaces and decomposed accents."""
    return text.strip() if text.isascii() else unicodedata.normalize("NFC", text).replace("\xa0", " ").strip()


def filled(cells: list[Any]) -> int:
    return len(cells) - cells.count("")


def is_figure(cell: Any) -> bool:
    """Whether the cell holds a number or a date, as a value or as text."""
    return bool(_FIGURE.fullmatch(cell)) if isinstance(cell, str) else isinstance(cell, int | float | date)


def letter(index: int) -> str:
    """A column's letters, from 0 for A."""
    return (letter(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)
