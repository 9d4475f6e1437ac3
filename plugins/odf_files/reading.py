"""Reads a CSV or XLSX file's rows, one at a time."""

import os
from collections.abc import Iterator
from io import BufferedReader
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from odf.core import UsageError
from odf_files.cells import Line, letter
from odf_files.delimited import read_delimited
from odf_files.errors import InvalidFile
from odf_files.fitting import Fitting, Notation
from odf_files.footer import refusing_footer, without_last
from odf_files.layout import SAY_HEADER, split_header

MAX_FILE = 2_000_000_000
_ZIP, _OLD_OFFICE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


class Row(dict[str, Any]):
    """One row's cells by column name. An empty cell is `""`. `number` is the row's, as a spreadsheet shows it."""

    __slots__ = ("_table", "number")
    _table: "_Table"
    number: int

    @property
    def origin(self) -> str:
        return f"{self._table.name}, row {self.number}"

    @property
    def notation(self) -> Notation:
        return self._table.notation

    def for_model(self, model: type[BaseModel]) -> dict[str, Any]:
        """The cells as `model` should be given them. Raises `UsageError` for a figure that is ambiguous."""
        fittings = self._table.fittings
        if model not in fittings:
            fittings[model] = Fitting(model, self._table.notation)
        return fittings[model].fit(self)


def read_rows(
    path: str | Path, encoding: str | None = None, header: int | None = None, sheet: str | None = None,
    delimiter: str | None = None, footer: int | None = None, decimal: str | None = None, date_format: str | None = None,
) -> Iterator[Row]:  # fmt: skip
    """The rows of a CSV or XLSX file. What is wrong or ambiguous raises `InvalidFile` when the reading reaches it.

    `header` is the number of the row with the column names, and `footer` how many rows to leave out at the end.
    `decimal` and `date_format` say how figures are written, and matter where rows are given to a model.
    """
    if (header is not None and header < 1) or (footer is not None and footer < 0):
        raise UsageError("the header's row is counted from 1, and the footer's rows from 0")
    path = Path(path)
    with _open(path) as file:
        if _is_workbook(file, path):
            from odf_files.workbook import read_workbook

            lines, delimiter = read_workbook(file, path.name, sheet), None
        else:
            lines, delimiter = read_delimited(file, path.name, encoding, delimiter, header)
        names, lines = split_header(lines, path.name, header)
        notation = Notation(decimal, date_format, points=delimiter == "," and len(names) > 1)
        table = _Table(path.name, names, delimiter, bool(header), notation)
        yield from map(table.row, refusing_footer(lines, path.name) if footer is None else without_last(lines, footer))


def _open(path: Path) -> BufferedReader:
    try:
        return path.open("rb")
    except OSError as error:
        raise UsageError(f"can't read {path}: {error.strerror}") from None


def _is_workbook(file: BufferedReader, path: Path) -> bool:
    """Or raise, if it is no CSV either."""
    size, start, suffix = os.fstat(file.fileno()).st_size, file.peek(4)[:4], path.suffix.lower()
    if size > MAX_FILE:
        raise InvalidFile(f"{path.name} has {size:,} bytes, and the limit is {MAX_FILE:,}")
    if start == _OLD_OFFICE or suffix in (".ods", ".xlsb", ".numbers"):
        raise InvalidFile(f"{path.name} has a password, or a format other than XLSX; save it as plain XLSX or as CSV")
    return start == _ZIP or (size > 0 and suffix in (".xlsx", ".xlsm", ".xls"))


class _Table:
    """With a `certain` header, a column that has values and no name is named by its letter."""

    def __init__(self, name: str, names: list[str], delimiter: str | None, certain: bool, notation: Notation) -> None:
        self.name, self.notation = name, notation
        self.fittings: dict[type[BaseModel], Fitting] = {}
        self._names, self._delimiter, self._certain = names, delimiter, certain
        self._regular = len(names) if all(names) else None

    def row(self, line: Line) -> Row:
        number, cells = line
        row = Row(zip(self._names, cells, strict=True)) if len(cells) == self._regular else self._ragged(number, cells)
        row._table, row.number = self, number
        return row

    def _ragged(self, number: int, cells: list[Any]) -> Row:
        names, where = self._names, f"{self.name}, row {number}"
        if self._delimiter and any(cells[len(names) :]):
            advice = f"put quotes around a value that holds {self._delimiter!r}, or check --delimiter and --header"
            raise InvalidFile(f"{where} has {len(cells)} cells, and the header has {len(names)}; {advice}")
        if self._delimiter and len(cells) == 1 and any(names[1:]):
            advice = "if it is a note below the table, leave it out with --footer"
            raise InvalidFile(f"{where} has no {self._delimiter!r}, and the header has {len(names)} cells; {advice}")
        row = Row.fromkeys(filter(None, names), "")
        for index, cell in enumerate(cells):
            if index < len(names) and names[index]:
                row[names[index]] = cell
            elif cell != "":
                if not self._certain or letter(index) in names:
                    raise InvalidFile(
                        f"{where}: column {letter(index)} has a value and no name; name it, or {SAY_HEADER}"
                    )
                row[letter(index)] = cell
        return row  # type: ignore[return-value]
