"""A split task that makes a child of each row of a sheet."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from pydantic import BaseModel

from odf.core import BusinessError, TaskVariable, UsageError
from odf.engine import current_attempt
from odf.transaction import SplitTask
from odf_files.errors import InvalidFile
from odf_files.fitting import Fitting, column_named, typed
from odf_files.folder import in_usecase
from odf_files.grouping import Grouping
from odf_files.notation import Notation
from odf_files.options import VARIABLES, for_a_retry, options_of
from odf_files.reading import Header, Row, read_rows

_NOTATION = "_sys_notation"


class _BadRow(dict[str, Any]):
    """Its child starts as failed."""

    def __init__(self, variables: Mapping[str, Any], error: BusinessError) -> None:
        super().__init__(variables)
        self.error = error


class SheetSplitTask(SplitTask):
    """A split that makes a child transaction of each row of a spreadsheet.

    It reads the file `path`, by default the record's variable of that name, with the options of `read_rows`. A child's
    variables are its row's cells, with `_sys_row` and `_sys_origin`. With a `model` they are checked and typed, and a
    row that doesn't fit fails by itself, as `INVALID_ROW`. With `group_by`, the rows that have the same value in these
    columns make one child, and that value is its reference. Otherwise `reference_column` gives it one.

    A record's variable such as `read_footer` or `read_encoding` sets that option for its file alone.
    """

    path: str | Path | None = None
    model: ClassVar[type[BaseModel] | None] = None
    group_by: ClassVar[str | Sequence[str]] = ()
    reference_column: ClassVar[str | None] = None
    encoding: str | None = None
    header: Header = None
    sheet: str | None = None
    delimiter: str | None = None
    footer: int | None = None
    decimal: str | None = None
    date_format: str | None = None

    def split(self) -> Iterator[Mapping[str, Any]]:
        variables = current_attempt().input()
        if not (path := self.path or variables.get("path")):
            advice = 'set its `path`, or submit a record that names the file, as in {"path": "march.csv"}, not its rows'
            raise UsageError(f"{type(self).__name__} has no file to read: {advice}")
        rows = _advising(read_rows(in_usecase(path), **options_of(self, variables)))
        if not self.group_by:
            models = [self.model] if self.model else []
            return (_child(row, self._referenced(row), partial(self._typed, row), models) for row in rows)
        grouping = Grouping(self.group_by, self.model)
        groups = ((group[0], grouping.cells(group)) for group in grouping.groups(rows))
        return (
            _child(row, cells, partial(grouping.typed, cells, row.notation(*grouping.models)), grouping.models)
            for row, cells in groups
        )

    @classmethod
    def recheck(cls, row: Mapping[str, Any]) -> Mapping[str, Any]:
        """Check a row that didn't fit again, when an operator retries it. Its figures are read as its file's were."""
        row = dict(row)
        stored = row.pop(_NOTATION, None)
        notation = Notation.restored(stored) if stored else Notation()
        with _as_invalid(row["_sys_origin"]):
            options = options_of(cls, {name: row.pop(name) for name in VARIABLES if name in row})
            notation = replace(
                notation, **{name: options[name] for name in ("decimal", "date_format") if options[name]}
            )
            if cls.group_by:
                return Grouping(cls.group_by, cls.model).typed(row, notation)
            return typed(cls.model, Fitting(cls.model, notation).fit(row)) if cls.model else row

    def _typed(self, row: Row) -> dict[str, Any]:
        return typed(self.model, row.for_model(self.model)) if self.model else row

    def _referenced(self, row: Row) -> Row:
        if self.reference_column:
            if not (column := column_named(self.reference_column, row)):
                raise InvalidFile(f"{row.origin} has no column '{self.reference_column}' to take its reference from")
            row[TaskVariable.REFERENCE] = str(row[column])
        return row


def _advising(rows: Iterator[Row]) -> Iterator[Row]:
    try:
        yield from rows
    except InvalidFile as error:
        raise InvalidFile(for_a_retry(error.message)) from None


def _child(
    first: Row, cells: dict[str, Any], check: Callable[[], dict[str, Any]], models: list[type[BaseModel]]
) -> Mapping[str, Any]:
    place = {"_sys_row": first.number, "_sys_origin": first.origin}
    try:
        with _as_invalid(first.origin):
            return check() | place
    except BusinessError as error:
        return _BadRow(cells | place | {_NOTATION: first.notation(*models).stored()}, error)


@contextmanager
def _as_invalid(origin: str) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise BusinessError("INVALID_ROW", for_a_retry(f"{origin}: {error}")) from None
