"""A split task that makes a child of each row of a sheet."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar

from pydantic import BaseModel, ValidationError

from odf.core import BusinessError, UsageError
from odf.engine import current_attempt
from odf.engine.intake import describe_invalid
from odf.transaction import SplitTask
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

    def _child(self, row: Row) -> Mapping[str, Any]:
        place = {"_sys_row": row.number, "_sys_origin": row.origin}
        if self.model is None:
            return row | place
        try:
            cells = row.for_model(self.model)
            return cells | self.model.model_validate(cells).model_dump(by_alias=True) | place
        except (ValidationError, UsageError) as error:
            problem = describe_invalid(error, "column") if isinstance(error, ValidationError) else error
            return _BadRow(row | place, BusinessError("INVALID_ROW", f"{row.origin}: {problem}"))
