"""Writes tables in which a user's text stays text, whatever a spreadsheet would make of it."""

import csv
import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

from odf_files.errors import needing_extra

SHEET_ROWS = 1_048_576
MAX_CELL = 32_767
_FORMULA = re.compile(r"[\t\r\n]|\s*(?!-\d+([.,]\d+)?\Z)[-=+@\uff1d\uff0b\uff0d\uff20]")


def write_csv(stream: IO[str], header: Sequence[str] | None, rows: Iterable[Sequence[Any]]) -> None:
    """Write rows as CSV. Text that a spreadsheet would run as a formula gains a `'`.

    Open `stream` with `newline=""`, and as `utf-8-sig` for Excel.
    """
    writer = csv.writer(stream)
    if header is not None:
        writer.writerow(map(_guarded, header))
    writer.writerows(map(_guarded, row) for row in rows)


def _guarded(value: Any) -> str:
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) else value
    return _text(value)


def _text(value: Any) -> str:
    if isinstance(value, dict | list | tuple | bool):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, Decimal) and abs(value.adjusted()) < 100:
        return f"{value:f}"
    return "" if value is None else str(value)


def write_xlsx(target: str | Path | IO[bytes], header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write rows as a workbook, in little memory. Those that one sheet can't hold go on to the next."""
    write_workbook(target, {"": (header, rows)})


def write_workbook(
    target: str | Path | IO[bytes], tables: Mapping[str, tuple[Sequence[str], Iterable[Sequence[Any]]]]
) -> None:
    """The same for several tables, each a header and rows on a sheet of its name."""
    with needing_extra("writing XLSX"):
        from xlsxwriter import Workbook

    with TemporaryDirectory() as scratch:
        options = {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
        with Workbook(str(target) if isinstance(target, Path) else target, options) as book:
            for name, (header, rows) in tables.items():
                sheets = _Sheets(book, header, name)
                for row in rows:
                    sheets.append(row)


class _Sheets:
    def __init__(self, book: Any, header: Sequence[str], name: str) -> None:
        self._book, self._header = book, header
        self._bold = book.add_format({"bold": True})
        self._dates = {
            date: book.add_format({"num_format": "yyyy-mm-dd"}),
            datetime: book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
        }
        self._start_sheet(name)

    def append(self, row: Sequence[Any]) -> None:
        if self._row + 1 == SHEET_ROWS:
            self._start_sheet()
        self._row += 1
        for column, value in enumerate(row):
            if value is not None:
                self._write(column, value)

    def _start_sheet(self, title: str = "") -> None:
        self._sheet, self._row = self._book.add_worksheet(title or None), 0
        self._sheet.freeze_panes(1, 0)
        self._sheet.set_column(0, max(len(self._header) - 1, 0), 20)
        for column, name in enumerate(self._header):
            self._write_text(column, name, self._bold)

    def _write(self, column: int, value: Any) -> None:
        if isinstance(value, str):
            self._write_text(column, value)
        elif isinstance(value, bool):
            self._sheet.write_boolean(self._row, column, value)
        elif isinstance(value, int | float | Decimal) and _fits_a_cell(value):
            self._sheet.write_number(self._row, column, float(value))
        elif type(value) in self._dates and value.year > 1900 and not getattr(value, "tzinfo", None):
            self._sheet.write_datetime(self._row, column, value, self._dates[type(value)])
        else:
            self._write_text(column, _text(value))

    def _write_text(self, column: int, text: str, *style: Any) -> None:
        if len(text) > MAX_CELL:
            text = f"{text[: MAX_CELL - 50]}... ({len(text):,} characters in all)"
        if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for its own markup
            self._sheet.write_rich_string(self._row, column, text[0], text[1], text[2:], *style)
        else:
            self._sheet.write_string(self._row, column, text, *style)


def _fits_a_cell(number: float | Decimal) -> bool:
    """A spreadsheet keeps 15 digits, and would change a longer id or amount."""
    if isinstance(number, float):
        return math.isfinite(number)
    if isinstance(number, int):
        return abs(number) < 10**15
    return number.is_finite() and Decimal(f"{float(number):.15g}") == number
