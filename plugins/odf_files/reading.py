"""Reads the rows of a CSV file or a workbook, one at a time."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from io import BufferedReader
from itertools import chain
from json import detect_encoding
from pathlib import Path
from typing import Any, Literal, TypeVar, overload

from loguru import logger
from pydantic import BaseModel

from odf.core import UsageError
from odf_files.cells import Line, letter, printable
from odf_files.delimited import read_delimited
from odf_files.errors import InvalidFile
from odf_files.fitting import Fitting, validated
from odf_files.footer import refusing_footer, without_last
from odf_files.layout import SAY_HEADER, refuse_uncalculated, split_header, without_header
from odf_files.notation import Evidence, Notation, survey
from odf_files.workbooks import is_workbook, read_workbook

M = TypeVar("M", bound=BaseModel)
Header = int | Literal[False] | None

MAX_FILE = 2_000_000_000
_OTHER_KINDS = {
    b"%PDF-": "a PDF",
    b"\x1f\x8b": "packed with gzip",
    b"7z\xbc\xaf": "packed with 7-Zip",
    b"\x89PNG": "a picture",
    b"\xff\xd8\xff": "a picture",
    b"MIME-Version:": "a mail or a web archive",
}


class Row(dict[str, Any]):
    """One row's cells by column name. An empty cell is `""`. `number` is the row's, as a spreadsheet shows it."""

    __slots__ = ("_table", "number")
    _table: "_Table"
    number: int

    @property
    def origin(self) -> str:
        """Where it stands, such as `march.csv, row 4`."""
        return f"{self._table.name}, row {self.number}"

    def notation(self, *models: type[BaseModel]) -> Notation:
        """How the file writes the numbers and dates of these models."""
        return self._table.notation(*models)

    def for_model(self, model: type[BaseModel]) -> dict[str, Any]:
        """The cells as `model` should be given them. Raises `UsageError` for a figure that is ambiguous."""
        fittings = self._table.fittings
        if model not in fittings:
            fittings[model] = Fitting(model, self.notation(model))
        return fittings[model].fit(self)


@overload
def read_rows(
    path: str | Path, encoding: str | None = None, header: Header = None, sheet: str | None = None,
    delimiter: str | None = None, footer: int | None = None, decimal: str | None = None, date_format: str | None = None,
    *, model: None = None,
) -> Iterator[Row]: ...  # fmt: skip
@overload
def read_rows(
    path: str | Path, encoding: str | None = None, header: Header = None, sheet: str | None = None,
    delimiter: str | None = None, footer: int | None = None, decimal: str | None = None, date_format: str | None = None,
    *, model: type[M],
) -> Iterator[M]: ...  # fmt: skip
def read_rows(
    path: str | Path, encoding: str | None = None, header: Header = None, sheet: str | None = None,
    delimiter: str | None = None, footer: int | None = None, decimal: str | None = None, date_format: str | None = None,
    *, model: type[BaseModel] | None = None,
) -> Iterator[Any]:  # fmt: skip
    """The rows of a CSV file or a workbook. What is wrong or ambiguous raises `InvalidFile` when it is reached.

    `header` is the number of the row with the column names, or `False` if there is none. `footer` is how many rows
    to leave out at the end. With a `model`, each row comes as an instance of it. `decimal` and `date_format` say how
    figures are written, and matter where rows are given to a model.
    """
    if (header is not None and header is not False and header < 1) or (footer is not None and footer < 0):
        raise UsageError("the header's row is counted from 1, and the footer's rows from 0; for none, say --no-header")
    source = _Source(Path(path), encoding, header, sheet, delimiter, footer, Notation(decimal, date_format))
    with source.open() as (table, rows):
        if table.passed:
            logger.info("{}: passed over {}", table.name, ", and ".join(table.passed))
        yield from map(partial(_instance, model), rows) if model else rows


def _instance(model: type[M], row: Row) -> M:
    try:
        return validated(model, row.for_model(model))
    except UsageError as error:
        raise InvalidFile(f"{row.origin}: {error}") from None


@dataclass(frozen=True)
class _Source:
    """A file, with the options to read it by."""

    path: Path
    encoding: str | None
    header: Header
    sheet: str | None
    delimiter: str | None
    footer: int | None
    notation: Notation

    @contextmanager
    def open(self) -> Iterator[tuple["_Table", Iterator[Row]]]:
        name, passed = printable(self.path.name), list[str]()
        with _open(self.path) as file:
            stamp, delimiter = _stamp(os.fstat(file.fileno())), None
            if is_workbook(_start(file, name, self.encoding)):
                lines = read_workbook(file, name, self.sheet, self.encoding, passed)
            else:
                lines, delimiter = read_delimited(file, name, self.encoding, self.delimiter, self.header)
            if self.header is False:
                names, lines = without_header(lines, name, ragged=not delimiter)
            else:
                names, lines = split_header(lines, name, self.header, passed)
            lines = refusing_footer(lines, name) if self.footer is None else without_last(lines, self.footer, name)
            if not delimiter:
                lines = (refuse_uncalculated(line, name) for line in lines)
            table = _Table(self, stamp, name, names, delimiter, passed)
            yield table, map(table.row, lines)


def _open(path: Path) -> BufferedReader:
    try:
        return path.open("rb")
    except OSError as error:
        raise UsageError(f"can't read {printable(str(path))}: {error.strerror}") from None


def _stamp(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns


def _start(file: BufferedReader, name: str, encoding: str | None) -> bytes:
    """The file's first bytes, unless they or its size show that it is no table."""
    size, start = os.fstat(file.fileno()).st_size, file.peek(512)[:512]
    if size > MAX_FILE:
        raise InvalidFile(f"{name} has {size:,} bytes, and the limit is {MAX_FILE:,}")
    if kind := next((kind for mark, kind in _OTHER_KINDS.items() if start.startswith(mark)), None):
        raise InvalidFile(f"{name} is {kind}, not a CSV file or a workbook")
    if not encoding and not is_workbook(start) and "\0\0" in start.decode(detect_encoding(start), "ignore"):
        raise InvalidFile(f"{name} is neither text nor a workbook; it is damaged, or a file of another kind")
    return start


class _Table:
    """Where the header was named, a column that has values and no name is named by its letter."""

    def __init__(
        self, source: _Source, stamp: tuple[int, int], name: str, names: list[str], delimiter: str | None,
        passed: list[str],
    ) -> None:  # fmt: skip
        self.name, self.passed, self.notation = name, passed, cache(self._notation)
        self.fittings: dict[type[BaseModel], Fitting] = {}
        self._source, self._stamp, self._names, self._delimiter = source, stamp, names, delimiter
        self._certain, self._regular = source.header is not None, len(names) if all(names) else None

    def _notation(self, *models: type[BaseModel]) -> Notation:
        points = self._delimiter == "," and len(self._names) > 1
        plain = replace(self._source.notation, points=points, by_place=self._source.header is False and not models[1:])
        return replace(plain, look=cache(partial(self._survey, [Fitting(model, plain) for model in models])))

    def _survey(self, fittings: list[Fitting]) -> Evidence:
        """Reads the file once more. One that is gone, or has changed, proves nothing."""
        with suppress(OSError, UsageError):
            path, names = self._source.path, dict.fromkeys(filter(None, self._names))
            if path.is_file() and _stamp(path.stat()) == self._stamp:
                columns = dict(chain.from_iterable(one.figure_columns(names).items() for one in fittings))
                with self._source.open() as (_, rows):
                    return survey(_until_fault(rows), columns)
        return {}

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


def _until_fault(rows: Iterator[Row]) -> Iterator[tuple[int, Row]]:
    """The first reading meets the same fault, and reports it."""
    with suppress(InvalidFile):
        yield from ((row.number, row) for row in rows)
