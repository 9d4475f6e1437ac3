"""The lines of a workbook's sheet. The file's content tells its format, whatever its name says."""

import re
from collections.abc import Iterator
from io import BufferedReader
from itertools import islice
from json import detect_encoding

from odf.core import UsageError
from odf_files.cells import SAMPLE, Line, Sheet, filled, tidy
from odf_files.errors import InvalidFile, needing_extra

MAX_ROWS = 1_048_576
_ZIP = b"PK\x03\x04"
_XLS = (b"\xd0\xcf\x11\xe0", b"\x09\x00\x04\x00", b"\x09\x02\x06\x00", b"\x09\x04\x06\x00", b"\x09\x08")
_MARKUP = re.compile(r"\s*<(\?xml|!doctype|!--|(html|head|meta|style|body|div|table|workbook|h\d)[\s>])", re.IGNORECASE)


def is_workbook(start: bytes) -> bool:
    """Whether a file with these first bytes is for `read_workbook`."""
    return start.startswith((_ZIP, *_XLS)) or bool(_MARKUP.match(start.decode(detect_encoding(start), "ignore")))


def read_workbook(
    file: BufferedReader, name: str, sheet: str | None, encoding: str | None, passed: list[str]
) -> Iterator[Line]:
    """The sheet's lines that are not empty. The sheets that it is chosen over are added to `passed`."""
    try:
        with needing_extra(f"reading {name}"):
            sheets = _sheets(file, name, encoding)
        if not sheets:
            raise InvalidFile(f"{name} has no sheet with cells")
        for line in (_only_table(sheets, name, passed) if sheet is None else _named(sheets, name, sheet)).lines():
            if line[0] > MAX_ROWS:
                raise InvalidFile(f"{name} has more than {MAX_ROWS:,} rows, which is the limit")
            yield line
    except (UsageError, MemoryError):
        raise
    except BaseException as error:  # the parsers have no common error for a damaged file, and calamine's may be a panic
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        raise InvalidFile(f"{name} is damaged or cut short: {error}") from None


def _sheets(file: BufferedReader, name: str, encoding: str | None) -> list[Sheet]:
    """Each reader is imported when it is needed, so that a CSV file waits for none."""
    start = file.peek(4)
    if start.startswith(_XLS):
        from odf_files.workbooks import xls

        return xls.sheets(file, name, encoding)
    from odf_files.workbooks import markup, ods, package, xlsx

    if not start.startswith(_ZIP):
        return markup.sheets(file, name, encoding)
    parts = package.Package(file, name)
    if "content.xml" in parts:
        return ods.sheets(parts)
    book = parts.main_part()
    if book.endswith(".bin"):
        from odf_files.workbooks import xlsb

        return xlsb.sheets(parts, file)
    return xlsx.sheets(parts, book)


def _named(sheets: list[Sheet], name: str, wanted: str) -> Sheet:
    for sheet in sheets:
        if tidy(sheet.title).casefold() == tidy(wanted).casefold():
            return sheet
    raise InvalidFile(f"{name} has no sheet '{wanted}'; it has: {', '.join(sheet.title for sheet in sheets)}")


def _only_table(sheets: list[Sheet], name: str, passed: list[str]) -> Sheet:
    """The first sheet, if the others are hidden, empty or one column of notes."""
    shown = [sheet for sheet in sheets if sheet.visible] or sheets
    used = [(sheet, head) for sheet in shown if (head := list(islice(sheet.lines(), SAMPLE)))] if shown[1:] else []
    widths = [max(filled(cells) for _, cells in head) for _, head in used]
    if len(used) > 1 and (widths[0] == 1 or max(widths[1:]) > 1):
        titles = ", ".join(f"'{sheet.title}'" for sheet, _ in used)
        raise InvalidFile(f"{name} has data on the sheets {titles}; choose one with --sheet")
    passed += [f"the notes on the sheet '{sheet.title}'" for sheet, _ in used[1:]]
    passed += [f"the hidden sheet '{sheet.title}'" for sheet in sheets if sheet not in shown]
    return used[0][0] if used else shown[0]
