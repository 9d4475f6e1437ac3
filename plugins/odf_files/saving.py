"""Puts a table in a file, which appears whole or not at all."""

import io
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from odf.core import UsageError
from odf_files.writing import write_csv, write_xlsx

Rows = Iterable[Sequence[Any]]
Save = Callable[[Sequence[str], Rows], int]


@contextmanager
def destination(file: Path, overwrite: bool) -> Iterator[Save]:
    """Checks the name before any work is done. Gives what saves a header and rows, and counts the rows."""
    if str(file) == "-":
        yield partial(_counting, _print_csv)
        return
    write = {".csv": _save_csv, ".xlsx": write_xlsx}.get(file.suffix.lower())
    if write is None:
        raise UsageError(f"{file} must end in .csv or .xlsx")
    with replacing(file, overwrite) as draft:
        yield partial(_counting, partial(write, draft))


@contextmanager
def replacing(file: Path, overwrite: bool) -> Iterator[Path]:
    """Gives the path of a draft, which takes the file's place once it is written."""
    if file.exists() and not overwrite:
        raise UsageError(f"{file} exists; choose another name, or replace it with --overwrite")
    try:
        with TemporaryDirectory(prefix=".", dir=file.parent) as scratch:
            draft = Path(scratch, file.name)
            yield draft
            draft.replace(file)
    except OSError as error:
        raise UsageError(f"can't write {file}: {error.strerror}") from None


def _counting(write: Callable[[Sequence[str], Rows], None], header: Sequence[str], rows: Rows) -> int:
    numbers = count()
    write(header, (row for row, _ in zip(rows, numbers, strict=False)))
    return next(numbers)


def _save_csv(file: Path, header: Sequence[str], rows: Rows) -> None:
    with file.open("w", encoding="utf-8-sig", newline="") as stream:
        write_csv(stream, header, rows)


def _print_csv(header: Sequence[str], rows: Rows) -> None:
    stream = io.TextIOWrapper(sys.stdout.buffer, encoding="utf-8", newline="")
    try:
        write_csv(stream, header, rows)
    finally:
        stream.detach()
