"""The lines of an XLSX sheet."""

import re
import warnings
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from importlib import import_module
from itertools import islice
from typing import IO, Any
from zipfile import ZipFile

from odf.core import UsageError
from odf_files.cells import SAMPLE, Line, filled, tidy
from odf_files.errors import InvalidFile, needing_extra

with needing_extra("reading XLSX"):
    import_module("defusedxml")  # openpyxl refuses XML entities only where this is installed
    from openpyxl import load_workbook
    from openpyxl.styles.numbers import is_datetime
    from openpyxl.utils.escape import unescape

MAX_UNPACKED = 1_000_000_000
MAX_HELD = 200_000_000
"""Of one part that is held in memory, such as the texts that all sheets share."""
MAX_RATIO = 200
MAX_ROWS = 1_048_576
_PADDED = re.compile(r'(?:\[\$-\w+\])?(?:"([^"]*)")?(0[0 -]*0)(?:;.*)?')
"""A number format with leading zeros: its locale, its prefix, its places, and its sections for other values."""


def read_workbook(file: IO[bytes], name: str, sheet: str | None) -> Iterator[Line]:
    """The sheet's lines that are not empty."""
    try:
        _check_size(file, name)
        book = _open(file, results=False)
        chosen = _named(book, name, sheet) if sheet is not None else _only_table(book, name)
        yield from _lines(chosen, _Results(file, name, chosen.title))
    except (UsageError, MemoryError):
        raise
    except Exception as error:  # openpyxl has no error of its own for a damaged file
        raise InvalidFile(f"{name} is damaged, or is not an XLSX workbook: {error}") from None


def _check_size(file: IO[bytes], name: str) -> None:
    """A part never unpacks to more than its declared size, so a zip bomb is known without unpacking it."""
    parts = ZipFile(file).infolist()
    size = sum(part.file_size for part in parts)
    if size > MAX_UNPACKED:
        raise InvalidFile(f"{name} unpacks to {size:,} bytes, and the limit is {MAX_UNPACKED:,}")
    if size > max(10_000_000, MAX_RATIO * sum(part.compress_size for part in parts)):
        raise InvalidFile(f"{name} unpacks to more than {MAX_RATIO} times its size, which is the limit")
    for part in parts:
        if part.file_size > MAX_HELD and not part.filename.startswith("xl/worksheets/"):
            raise InvalidFile(f"{name}: {part.filename} has {part.file_size:,} bytes, and the limit is {MAX_HELD:,}")


def _open(file: IO[bytes], results: bool) -> Any:
    warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions that saving would lose
    book = load_workbook(file, read_only=True, data_only=results, keep_links=False)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some programs declare too few rows, and the rest would be lost
    return book


def _named(book: Any, name: str, wanted: str) -> Any:
    for sheet in book.worksheets:
        if tidy(sheet.title).casefold() == tidy(wanted).casefold():
            return sheet
    raise InvalidFile(f"{name} has no sheet '{wanted}'; it has: {', '.join(book.sheetnames)}")


def _only_table(book: Any, name: str) -> Any:
    """The first sheet, if the others are hidden, empty or one column of notes."""
    shown = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    used = [(sheet, width) for sheet in shown if (width := _width(sheet))] if len(shown) > 1 else []
    if len(used) > 1 and (used[0][1] == 1 or any(width > 1 for _, width in used[1:])):
        titles = ", ".join(f"'{sheet.title}'" for sheet, _ in used)
        raise InvalidFile(f"{name} has data on the sheets {titles}; choose one with --sheet")
    return used[0][0] if used else shown[0]


def _width(sheet: Any) -> int:
    rows = islice(sheet.iter_rows(values_only=True), SAMPLE)
    return max((len(row) - row.count(None) for row in rows), default=0)


class _Results:
    """The saved results of formulas. They take a second pass, which starts only if the sheet has a formula."""

    def __init__(self, file: IO[bytes], name: str, title: str) -> None:
        self.file, self.name, self.title = file, name, title
        self._rows: Iterator[Any] | None = None
        self._number, self._row = 0, tuple[Any, ...]()

    def of(self, formula: Any) -> Any:
        self._rows = self._rows or _open(self.file, results=True)[self.title].iter_rows()
        while self._number < formula.row:
            self._number, self._row = self._number + 1, next(self._rows)
        result = self._row[formula.column - 1]
        if result.value is None and result.data_type == "n":
            advice = "open the file in a spreadsheet program and save it"
            raise InvalidFile(f"{self.name}: the formula in {formula.coordinate} has no saved result; {advice}")
        return result


def _lines(sheet: Any, results: _Results) -> Iterator[Line]:
    for number, row in enumerate(sheet.iter_rows(), 1):
        if number > MAX_ROWS:
            raise InvalidFile(f"{results.name} has more than {MAX_ROWS:,} rows, which is the limit")
        cells = [_value(results.of(cell) if cell.data_type == "f" else cell) for cell in row]
        if filled(cells):
            yield number, cells


def _value(cell: Any) -> Any:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, str):
        return tidy(unescape(value))
    if type(value) in (int, float):
        return _number(value, cell.number_format)
    if isinstance(value, datetime) and value.time() == time() and is_datetime(cell.number_format.lower()) == "date":
        return value.date()
    return str(value) if isinstance(value, time | timedelta) else value


def _number(value: float, shown_as: str) -> int | float | str:
    if isinstance(value, float):
        value = float(f"{value:.15g}")  # all that a spreadsheet shows: 0.1 + 0.2 is saved as 0.30000000000000004
        value = int(value) if value.is_integer() and abs(value) < 1e15 else value
    padded = "0" in shown_as and _PADDED.fullmatch(shown_as.replace("\\", ""))
    if not padded or not isinstance(value, int) or not 0 <= value < 10 ** (places := padded[2].count("0")):
        return value
    return (padded[1] or "") + padded[2].replace("0", "{}").format(*str(value).zfill(places))  # 7 shown as 007
