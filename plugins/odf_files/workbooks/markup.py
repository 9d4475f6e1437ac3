"""What many programs export under the name .xls: a web page with a table, or the XML of Excel 2003."""

import os
import re
from collections.abc import Iterator
from functools import partial
from io import BufferedReader, BytesIO
from json import detect_encoding
from typing import Any

from lxml import etree

from odf_files.cells import MAX_WIDTH, NO_RESULT, Line, Sheet, put, tidy
from odf_files.errors import InvalidFile, decoding
from odf_files.workbooks.number_formats import iso_moment, number, reading_of
from odf_files.workbooks.package import check_held, elements

_EXCEL = "urn:schemas-microsoft-com:office:spreadsheet"
_SS = f"{{{_EXCEL}}}"
_CHARSET = re.compile(rb"""<meta[^>]+charset=["']?([\w-]+)""", re.IGNORECASE)
_PIECE = 1 << 16


def sheets(file: BufferedReader, name: str, encoding: str | None) -> list[Sheet]:
    check_held(name, os.fstat(file.fileno()).st_size)
    content = file.read()
    head = content[:4096].decode(detect_encoding(content), "ignore")
    if _EXCEL in head and "<html" not in head.lower():
        return _xml_sheets(content.lstrip())
    declared = _CHARSET.search(content[:4096])
    with decoding(name, encoding := encoding or (declared[1].decode() if declared else detect_encoding(content))):
        text = content.decode(encoding)
    opened, closed = (len(re.findall(f"<{mark}table[\\s>]", text, re.IGNORECASE)) for mark in ("", "/"))
    if not opened:
        raise InvalidFile(f"{name} is a web page with no table, or XML of a kind that is not read; save it as XLSX")
    if closed < opened:
        raise ValueError("its table has no end")
    return [Sheet("Sheet1", True, partial(_html_lines, text))]


def _html_lines(text: str) -> Iterator[Line]:
    """The rows of all tables, one below the other, as Excel shows them."""
    covered: dict[int, int] = {}  # for a column, the last row that a cell from above reaches
    for row_number, row in enumerate(_html_rows(text), 1):
        cells: list[Any] = []
        column = 0
        for cell in row.iterchildren("td", "th"):
            while covered.get(column, 0) >= row_number:
                column += 1
            if value := _shown(cell):
                put(cells, column, value)
            across, down = _span(cell, "colspan"), _span(cell, "rowspan")
            if down > 1:
                covered |= dict.fromkeys(range(column, column + across), row_number + down - 1)
            column += across
        if cells:
            yield row_number, cells


def _html_rows(text: str) -> Iterator[Any]:
    parser: Any = etree.HTMLPullParser(tag="tr", remove_comments=True)
    for start in range(0, len(text) + _PIECE, _PIECE):
        parser.feed(text[start : start + _PIECE]) if start < len(text) else parser.close()
        for _, row in parser.read_events():
            yield row
            row.clear()


def _shown(cell: Any) -> str:
    for line_break in cell.iter("br", "p", "div"):
        line_break.tail = f"\u2028{line_break.tail or ''}"
    return tidy("\n".join(" ".join(line.split()) for line in "".join(cell.itertext()).split("\u2028")))


def _span(cell: Any, name: str) -> int:
    count = cell.get(name, "")
    return max(1, min(int(count), MAX_WIDTH)) if count.isdecimal() else 1


def _xml_sheets(content: bytes) -> list[Sheet]:
    formats, found, lines = dict[str, str](), list[Sheet](), list[Line]()
    row_number = 0
    for element in elements(BytesIO(content), "NumberFormat", "Row", "Worksheet"):
        if element.tag == f"{_SS}NumberFormat":
            formats[element.getparent().get(f"{_SS}ID")] = element.get(f"{_SS}Format", "")
        elif element.tag == f"{_SS}Row":
            row_number = int(element.get(f"{_SS}Index", row_number + 1))
            if cells := _xml_cells(element, formats):
                lines.append((row_number, cells))
            row_number += int(element.get(f"{_SS}Span", 0))
        elif element.tag == f"{_SS}Worksheet":
            visible = "Hidden" not in element.findtext("{*}WorksheetOptions/{*}Visible", "")
            found.append(Sheet(element.get(f"{_SS}Name", ""), visible, lines.__iter__))
            lines, row_number = [], 0
    return found


def _xml_cells(row: Any, formats: dict[str, str]) -> list[Any]:
    cells: list[Any] = []
    column = 0
    for cell in row:
        column = int(cell.get(f"{_SS}Index", column + 1))
        if (value := _xml_value(cell, formats.get(cell.get(f"{_SS}StyleID"), ""))) != "":
            put(cells, column - 1, value)
        column += int(cell.get(f"{_SS}MergeAcross", 0))
    return cells


def _xml_value(cell: Any, code: str) -> Any:
    data = cell.find(f"{_SS}Data")
    kind, text = ("", "") if data is None else (data.get(f"{_SS}Type"), tidy("".join(data.itertext())))
    if not text:
        return NO_RESULT if cell.get(f"{_SS}Formula") and kind != "String" else ""
    if kind == "Number":
        return (reading_of(code, 0, False) if code.startswith(("0", '"')) else number)(float(text))
    if kind == "DateTime":
        return iso_moment(text.removeprefix("1899-12-31T"), ":" in code)  # that day stands for none
    return text == "1" if kind == "Boolean" else text
