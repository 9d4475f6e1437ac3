"""XLS, through xlrd, which tells each cell's number format and takes no memory for empty cells."""

import io
import os
from collections.abc import Iterator
from functools import partial
from typing import IO, Any

import olefile
import xlrd

from odf_files.cells import Line, Sheet, put, tidy
from odf_files.errors import InvalidFile
from odf_files.workbooks.number_formats import Reading, number, reading_of
from odf_files.workbooks.package import check_held, has_password


def sheets(file: IO[bytes], name: str, encoding: str | None) -> list[Sheet]:
    check_held(name, os.fstat(file.fileno()).st_size)
    book = _open(_records(file.read(), name), name, encoding)
    readings = {style.xf_index: _reading(book, style.format_key) for style in book.xf_list}
    return [Sheet(sheet.name, not sheet.visibility, partial(_lines, sheet, readings)) for sheet in book.sheets()]


def _records(content: bytes, name: str) -> bytes:
    """Out of their container. xlrd could do that, but never ends on one whose sectors form a circle."""
    if not content.startswith(olefile.MAGIC):  # before Excel 5, there was none
        return content
    with olefile.OleFileIO(io.BytesIO(content)) as container:
        if container.exists("EncryptedPackage"):  # an XLSX or XLSB file is locked in this way
            raise has_password(name)
        for stream in filter(container.exists, ("Workbook", "Book")):
            return bytes(container.openstream(stream).read())
        if not container.listdir():
            raise ValueError("its list of contents is missing")
    raise InvalidFile(f"{name} is an Office file of another kind, not a workbook")


def _open(records: bytes, name: str, encoding: str | None) -> Any:
    options = {"file_contents": records, "logfile": io.StringIO(), "encoding_override": encoding, "ragged_rows": True}
    try:
        return xlrd.open_workbook(formatting_info=True, **options)
    except Exception as error:
        if "encrypted" in str(error):
            raise has_password(name) from None
    return xlrd.open_workbook(**options)  # an odd style does no harm where only dates are told apart


def _reading(book: Any, key: int) -> Reading:
    known = book.format_map.get(key)
    return reading_of(known.format_str if known else None, key, bool(book.datemode))


def _lines(sheet: Any, readings: dict[int, Reading]) -> Iterator[Line]:
    dates = _reading(sheet.book, 14)
    for row in range(sheet.nrows):
        cells: list[Any] = []
        for column, (kind, value) in enumerate(zip(sheet.row_types(row), sheet.row_values(row), strict=True)):
            if kind in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
                style = sheet.cell_xf_index(row, column) if sheet.formatting_info else -1
                value = readings.get(style, dates if kind == xlrd.XL_CELL_DATE else number)(value)
            elif kind == xlrd.XL_CELL_BOOLEAN:
                value = bool(value)
            else:
                value = xlrd.error_text_from_code.get(value, "#N/A") if kind == xlrd.XL_CELL_ERROR else tidy(value)
            if value != "":
                put(cells, column, value)
        if cells:
            yield row + 1, cells
