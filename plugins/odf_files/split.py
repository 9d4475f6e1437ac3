"""A split task that makes a child of each row of a sheet."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar

from pydantic import BaseModel, ValidationError

from odf.core import BusinessError, UsageError, values
from odf.core.typed import describe_invalid
from odf.engine import current_attempt
from odf.transaction import SplitTask
from odf_files.fitting import Fitting, Notation
from odf_files.folder import in_usecase
from odf_files.reading import Row, read_rows


class _BadRow(dict[str, Any]):
    """Its child starts as failed."""

    def __init__(self, variables: Mapping[str, Any], error: BusinessError) -> None:
        super().__init__(variables)
        self.error = error


class SheetSplitTask(SplitTask):
    """Reads the file `path`, by default the record's variable of that name. The other options are `read_rows`'.

    A child's variables are its row's cells, with `_sys_row` and `_sys_origin`. With a `model` they are checked and
    typed, and a row that doesn't fit fails by itself, as `INVALID_ROW`.
    """

    path: str | Path | None = None
    model: ClassVar[type[BaseModel] | None] = None
    encoding: str | None = None
    header: int | None = None
    sheet: str | None = None
    delimiter: str | None = None
    footer: int | None = None
    decimal: str | None = None
    date_format: str | None = None

    def split(self) -> Iterator[Mapping[str, Any]]:
        path = self.path or current_attempt().input().get("path")
        if not path:
            raise UsageError(f"{type(self).__name__} has no file to read: set its `path`, or give the record one")
        options = (self.encoding, self.header, self.sheet, self.delimiter, self.footer, self.decimal, self.date_format)
        return map(self._child, read_rows(in_usecase(path), *options))

    @classmethod
    def recheck(cls, row: Mapping[str, Any]) -> Mapping[str, Any]:
        """A row that didn't fit, when an operator retries it."""
        notation = Notation(cls.decimal, cls.date_format)
        return cls._typed(lambda model: Fitting(model, notation).fit(row), row["_sys_origin"]) if cls.model else row

    def _child(self, row: Row) -> Mapping[str, Any]:
        place = {"_sys_row": row.number, "_sys_origin": row.origin}
        try:
            return (self._typed(row.for_model, row.origin) if self.model else row) | place
        except BusinessError as error:
            return _BadRow(row | place, error)

    @classmethod
    def _typed(cls, fit: Callable[[type[BaseModel]], dict[str, Any]], origin: str) -> dict[str, Any]:
        assert cls.model
        try:
            cells = fit(cls.model)
            own = {name: cell for name, cell in cells.items() if not name.startswith("_sys_")}
            return cells | values.of_model(cls.model.model_validate(own))
        except (ValidationError, UsageError) as error:
            problem = describe_invalid(error, "column") if isinstance(error, ValidationError) else error
            raise BusinessError("INVALID_ROW", f"{origin}: {problem}") from None
