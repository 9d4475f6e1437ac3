"""XLSB, through python-calamine. It holds a sheet in memory with every empty cell, so each is measured first."""

from collections.abc import Iterator
from datetime import time, timedelta
from functools import cache, partial
from typing import IO, Any

from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from odf_files.cells import Line, Sheet, put, tidy
from odf_files.errors import InvalidFile
from odf_files.workbooks.number_formats import number
from odf_files.workbooks.package import Package

MAX_EMPTY = 5_000_000
"""Empty cells in the rectangle that a sheet's values span, beyond ten for each value."""
_ROW, _VALUES, _END_OF_CELLS = 0, range(2, 12), 146
"""Kinds of records, from [MS-XLSB]."""


def sheets(package: Package, file: IO[bytes]) -> list[Sheet]:
    for kind, part in package.relations(package.main_part()).values():
        if kind in ("worksheet", "sharedStrings"):
            with package.open(part, held=True) as stream:
                if kind == "worksheet":
                    _refuse_sparse(stream.read(), package.name)
    file.seek(0)
    book = CalamineWorkbook.from_filelike(file)
    load = cache(partial(book.get_sheet_by_name, load_merged_cells=False))
    return [
        Sheet(one.name, one.visible == SheetVisibleEnum.Visible, partial(_lines, load, one.name))
        for one in book.sheets_metadata
        if one.typ == SheetTypeEnum.WorkSheet
    ]


def _refuse_sparse(sheet: bytes, name: str) -> None:
    row = rows = columns = values = at = kind = 0
    while kind != _END_OF_CELLS:
        kind, at = _varint(sheet, at)
        size, at = _varint(sheet, at)
        if kind == _ROW:
            row = int.from_bytes(sheet[at : at + 4], "little")
        elif kind in _VALUES:
            column = int.from_bytes(sheet[at : at + 4], "little")
            rows, columns, values = max(rows, row + 1), max(columns, column + 1), values + 1
        at += size
    if rows * columns > MAX_EMPTY + 10 * values:
        advice = "delete the cells that lie far out, or save it as XLSX"
        raise InvalidFile(f"{name} has a sheet of {rows:,} rows and {columns:,} columns, nearly all empty; {advice}")


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """A number of seven bits a byte, and where it ends."""
    value = shift = 0
    while data[at] > 127 and shift < 21:
        value, shift, at = value | (data[at] - 128) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1


def _lines(load: Any, title: str) -> Iterator[Line]:
    sheet = load(title)
    if not sheet.start:
        return
    for row_number, row in enumerate(sheet.iter_rows(preserve_errors=True), 1):
        cells: list[Any] = []
        for column, cell in enumerate(row, sheet.end[1] + 1 - len(row)):  # empty columns on the left are left out
            if cell != "" and (value := _value(cell)) != "":
                put(cells, column, value)
        if cells:
            yield row_number, cells


def _value(cell: Any) -> Any:
    if isinstance(cell, str):
        return tidy(cell)
    if isinstance(cell, float):
        return number(cell)
    if isinstance(cell, CellError):
        return cell.value
    return str(cell) if isinstance(cell, time | timedelta) else cell
