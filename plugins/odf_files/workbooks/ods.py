"""ODS, a row at a time. python-calamine would hold every empty cell in memory, and read an id shown as 007 as 7."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial
from itertools import islice
from typing import Any

from isodate import parse_duration

from odf_files.cells import MAX_WIDTH, NO_RESULT, SAMPLE, Line, Sheet, is_error, put, tidy
from odf_files.errors import InvalidFile
from odf_files.workbooks.number_formats import iso_moment, number
from odf_files.workbooks.package import Package, has_password, local

MAX_REPEATED = 20_000_000
"""Cells in rows that are stored once, with a count."""
_OFFICE, _TABLE, _TEXT, _STYLE = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("office", "table", "text", "style")
)
_KIND, _VALUE, _COLUMNS, _PARAGRAPH = (
    f"{_OFFICE}value-type",
    f"{_OFFICE}value",
    f"{_TABLE}number-columns-repeated",
    f"{_TEXT}p",
)
_PADDED = re.compile(r"(?:[A-Za-z]+[-/]?)?(0\d[\d -]*)")


def sheets(package: Package) -> list[Sheet]:
    """All sheets are in one part. The pass that lists them keeps their first lines, which is all that most have."""
    _check_kind(package)
    hidden, found, head = set(), list[Sheet](), list[Line]()
    rows = _Rows(package.name)
    for element in package.elements("content.xml", "table-properties", "table-row", "table", held=False):
        if element.tag == f"{_TABLE}table-row":
            if len(head) < SAMPLE:
                head += islice(rows.lines(element), SAMPLE - len(head))
        elif element.tag == f"{_TABLE}table":
            visible = element.get(f"{_TABLE}style-name") not in hidden
            found.append(Sheet(element.get(f"{_TABLE}name", ""), visible, partial(_lines, package, len(found), head)))
            rows, head = _Rows(package.name), []
        elif element.get(f"{_TABLE}display") == "false":
            hidden.add(element.getparent().get(f"{_STYLE}name"))
    return found


def _check_kind(package: Package) -> None:
    manifest = "meta-inf/manifest.xml"
    if manifest in package and list(package.elements(manifest, "encryption-data")):
        raise has_password(package.name)
    if "mimetype" in package:
        with package.open("mimetype") as kind:
            if b"spreadsheet" not in kind.read(100):
                raise InvalidFile(f"{package.name} is a document of another kind, not a workbook")


def _lines(package: Package, place: int, head: list[Line]) -> Iterator[Line]:
    yield from head
    if len(head) == SAMPLE:
        yield from islice(_all_lines(package, place), SAMPLE, None)


def _all_lines(package: Package, place: int) -> Iterator[Line]:
    rows = _Rows(package.name)
    for element in package.elements("content.xml", "table-row", "table", held=False):
        if element.tag == f"{_TABLE}table":
            if (place := place - 1) < 0:
                return
        elif not place:
            yield from rows.lines(element)


class _Rows:
    """Numbers one sheet's rows."""

    def __init__(self, name: str) -> None:
        self._name, self._next, self._repeated = name, 1, 0

    def lines(self, row: Any) -> Iterator[Line]:
        cells, count = _cells(row), int(row.get(f"{_TABLE}number-rows-repeated", 1))
        first, self._next = self._next, self._next + count
        self._repeated += (count - 1) * len(cells)
        if self._repeated > MAX_REPEATED:
            raise InvalidFile(f"{self._name} repeats more than {MAX_REPEATED:,} cells, which is the limit")
        return ((row_number, cells) for row_number in range(first, self._next if cells else 0))


def _cells(row: Any) -> list[Any]:
    cells: list[Any] = []
    column = 0
    for cell in row:
        count = int(cell.get(_COLUMNS, 1))
        if (value := _value(cell)) != "":
            if column + count > MAX_WIDTH:
                raise ValueError(f"a row has more than {MAX_WIDTH:,} cells")
            put(cells, column, value)
            cells += [value] * (count - 1)
        column += count
    return cells


def _value(cell: Any) -> Any:
    kind = cell.get(_KIND)
    if kind is None and not len(cell):
        return NO_RESULT if cell.get(f"{_TABLE}formula") else ""
    shown = tidy("\n".join([_text(child) for child in cell if child.tag == _PARAGRAPH]))
    if kind in ("float", "currency", "percentage") and not is_error(shown):
        value = number(float(cell.get(_VALUE)))
        padded = _PADDED.fullmatch(shown)
        return shown if padded and int(re.sub(r"\D", "", padded[1])) == value else value
    if kind == "date":
        return iso_moment(cell.get(f"{_OFFICE}date-value"), ":" in shown)
    if kind == "time":
        span = parse_duration(cell.get(f"{_OFFICE}time-value"))
        return str((datetime.min + span).time() if timedelta() <= span < timedelta(1) else span)
    if kind == "boolean":
        return cell.get(f"{_OFFICE}boolean-value") == "true"
    return tidy(cell.get(f"{_OFFICE}string-value", "")) or shown


def _text(element: Any) -> str:
    parts = [element.text or ""]
    for child in element:
        space = {"s": " ", "tab": "\t", "line-break": "\n", "annotation": ""}.get(local(child.tag))
        count = min(int(child.get(f"{_TEXT}c", 1)), 1000)
        parts += [_text(child) if space is None else space * count, child.tail or ""]
    return "".join(parts)
