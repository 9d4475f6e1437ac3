"""XLSX, Strict too, a row at a time. Of its styles only number formats are read, so an odd one does no harm."""

import re
from collections.abc import Iterator
from datetime import datetime
from functools import cache, cached_property, partial
from typing import Any

from odf_files.cells import NO_RESULT, Line, Sheet, put, tidy
from odf_files.workbooks.number_formats import Reading, iso_moment, number, reading_of
from odf_files.workbooks.package import Package, local

_ESCAPES = re.compile(r"(?:_x(?:00[0-9A-F]{2}|FFF[EF])_|_xD[89AB][0-9A-F]{2}__xD[C-F][0-9A-F]{2}_)", re.IGNORECASE)
"""Writers escape what XML can't hold. Some don't escape the like of `banner_x1080_v2`, so that stays as it is."""
_YES, _NO = ("1", "true"), ("0", "false")
_PLACEHOLDERS = (None, "", "0", "0.0")
_NO_CELLS = ("chartsheet", "dialogsheet", "xlMacrosheet", "xlIntlMacrosheet")


def sheets(package: Package, part: str) -> list[Sheet]:
    book, found = _Book(package, part), []
    for sheet in book.listed:
        if sheet.get("id"):  # a module of macros is listed without one
            kind, target = book.relations[sheet["id"]]
            if kind not in _NO_CELLS:
                visible = sheet.get("state", "").lower() not in ("hidden", "veryhidden")
                found.append(Sheet(_unescaped(sheet["name"]), visible, partial(book.lines, target)))
    return found


class _Book:
    def __init__(self, package: Package, part: str) -> None:
        self._package, self.relations = package, package.relations(part)
        self.listed: list[dict[str, str]] = []
        settings: dict[str, str] = {}
        for element in package.elements(part, "sheet", "workbookPr", "calcPr"):
            attributes = {local(name): value for name, value in element.items()}
            if local(element.tag) == "sheet":
                self.listed.append(attributes)
            else:
                settings |= attributes
        self._from_1904 = settings.get("date1904") in _YES
        self._uncalculated = settings.get("fullCalcOnLoad") in _YES or settings.get("calcOnSave") in _NO
        self._calculated = cache(self._columns_with_results)

    def lines(self, part: str) -> Iterator[Line]:
        row_number = 0
        for row in self._package.elements(part, "row", held=False):
            row_number = int(row.get("r") or row_number + 1)
            cells: list[Any] = []
            for column, cell, content, is_formula in _cells(row):
                if is_formula and content in _PLACEHOLDERS and self._lacks_result(part, column, cell, content):
                    put(cells, column, NO_RESULT)
                elif (value := self._value(cell, content)) != "":
                    put(cells, column, value)
            if cells:
                yield row_number, cells

    def _value(self, cell: Any, content: str | None) -> Any:
        if not content:
            return ""
        kind = cell.get("t", "n")
        if kind == "s":
            return self._texts[int(content)]
        if kind == "b":
            return content.lower() in _YES
        if kind not in ("n", "d"):
            return _unescaped(content)
        reading = self._readings.get(cell.get("s", "0"), number)
        if kind == "d":
            return iso_moment(content, isinstance(reading(100), datetime))
        try:
            return reading(int(content) if content.isdigit() else float(content))
        except ValueError:  # text that its writer has not marked as such
            return _unescaped(content)

    def _lacks_result(self, part: str, column: int, cell: Any, content: str | None) -> bool:
        """A program that can't calculate saves 0 or nothing for each formula, and asks Excel to calculate."""
        if content is None or (not content and cell.get("t", "n") == "n"):
            return True
        return self._uncalculated and column not in self._calculated(part)

    def _columns_with_results(self, part: str) -> set[int]:
        cells = (cell for row in self._package.elements(part, "row", held=False) for cell in _cells(row))
        return {column for column, _, content, is_formula in cells if is_formula and content not in _PLACEHOLDERS}

    @cached_property
    def _texts(self) -> list[str]:
        return [_unescaped(_joined(item)) for item in self._elements("sharedStrings", "si")]

    @cached_property
    def _readings(self) -> dict[str, Reading]:
        """By the number of a cell's style."""
        codes, used = dict[str, str](), list[str]()
        for group in self._elements("styles", "numFmts", "cellXfs"):
            codes |= {one.get("numFmtId"): one.get("formatCode") for one in group.iter("{*}numFmt")}
            used += [one.get("numFmtId", "") for one in group.iter("{*}xf")]
        readings = {
            one: reading_of(codes.get(one), int(one) if one.isdigit() else 0, self._from_1904) for one in {*used}
        }
        return {str(style): readings[one] for style, one in enumerate(used)}

    def _elements(self, kind: str, *tags: str) -> Iterator[Any]:
        for part in (*(part for one, part in self.relations.values() if one == kind), f"xl/{kind.lower()}.xml"):
            if part in self._package:
                return self._package.elements(part, *tags)
        return iter(())


def _cells(row: Any) -> Iterator[tuple[int, Any, str | None, bool]]:
    """Each cell's column, its element, its content, and whether it is a formula."""
    column = -1
    for cell in row:
        place = cell.get("r")
        column = _column(place.rstrip("0123456789")) if place else column + 1
        content, is_formula = None, False
        for child in cell:
            tag = child.tag[-2:]
            if tag in ("}v", "v"):
                content = child.text or content or ""
            elif tag == "is":
                content = _joined(child)
            elif tag in ("}f", "f"):
                is_formula = True
        if content or is_formula:
            yield column, cell, content, is_formula


@cache
def _column(letters: str) -> int:
    if not re.fullmatch(r"\$?[A-Za-z]{1,3}\$?", letters):
        raise ValueError(f"{letters[:20]!r} is not a column")
    return sum(26**place * (ord(one) - 64) for place, one in enumerate(letters.strip("$").upper()[::-1])) - 1


def _joined(item: Any) -> str:
    """Text may come in runs of different fonts. A guide to its pronunciation is not part of it."""
    if len(item) == 1 and item[0].tag.endswith("}t"):
        return item[0].text or ""
    return "".join(run.text or "" for run in item.iter("{*}t") if local(run.getparent().tag) != "rPh")


def _unescaped(text: str) -> str:
    if "_x" in text:
        text = _ESCAPES.sub(lambda found: bytes.fromhex(re.sub("[_xX]", "", found[0])).decode("utf-16-be"), text)
    return tidy(text)
