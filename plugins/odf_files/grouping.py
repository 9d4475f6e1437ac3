"""Several rows of a sheet as one piece of business, such as the lines of an invoice."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, get_args, get_origin

from pydantic import BaseModel

from odf.core import TaskVariable, UsageError
from odf.core.typed import is_model
from odf_files.errors import InvalidFile
from odf_files.fitting import Fitting, column_named, typed
from odf_files.notation import Notation
from odf_files.reading import Row

_DISPUTED = "_sys_disputed"


class Grouping:
    """A model with a list of models describes a whole group. Any other describes each of its `rows`."""

    def __init__(self, columns: str | Sequence[str], model: type[BaseModel] | None) -> None:
        self._columns = [columns] if isinstance(columns, str) else list(columns)
        fields = model.model_fields.items() if model else ()
        lists = {field.alias or name: inner for name, field in fields if (inner := _listed_model(field.annotation))}
        if len(lists) > 1:
            raise UsageError(f"with group_by, a model has one list of models, for the rows; not {' and '.join(lists)}")
        self._whole = model if lists else None
        self._field, self._line = next(iter(lists.items()), ("rows", model))
        self.models = [one for one in (self._whole, self._line) if one]

    def groups(self, rows: Iterable[Row]) -> Iterable[list[Row]]:
        """In the order of their first rows, wherever the others stand."""
        groups, columns = dict[tuple[str, ...], list[Row]](), list[str]()
        for row in rows:
            columns = columns or [self._column(name, row) for name in self._columns]
            if blank := next((column for column in columns if row[column] == ""), None):
                raise InvalidFile(f"{row.origin}: column '{blank}' is empty, so the row is in no group; fill it in")
            groups.setdefault(tuple(str(row[column]) for column in columns), []).append(row)
        return groups.values()

    def _column(self, name: str, row: Row) -> str:
        if (column := column_named(name, row)) is None:
            raise InvalidFile(f"{row.origin} has no column '{name}' to group by; it has: {', '.join(row)}")
        return column

    def cells(self, group: list[Row]) -> dict[str, Any]:
        """The group as it stands in the sheet. What all its rows share needs filling in only once."""
        first, keys = group[0], {name: self._column(name, group[0]) for name in self._columns}
        columns = Fitting(self._whole, Notation()).columns(first) if self._whole else keys
        filled = {name: {str(row[one]): row[one] for row in group if row[one] != ""} for name, one in columns.items()}
        shared = {name: next(iter(cells.values()), "") for name, cells in filled.items() if len(cells) < 2}
        disputed = {name: list(cells)[:2] for name, cells in filled.items() if len(cells) > 1}
        return shared | ({_DISPUTED: disputed} if disputed else {}) | {
            self._field: [row | {"_sys_row": row.number} for row in group],
            TaskVariable.REFERENCE.value: " ".join(str(first[column]) for column in keys.values()),
        }  # fmt: skip

    def typed(self, cells: Mapping[str, Any], notation: Notation) -> dict[str, Any]:
        """Raises `UsageError` for what doesn't fit."""
        for name, (one, other) in cells.get(_DISPUTED, {}).items():
            if name not in cells:
                raise UsageError(f"its rows disagree on '{name}': one has '{one:.50}', and another '{other:.50}'")
        lines = cells[self._field]
        if self._line:
            fitting = Fitting(self._line, notation)
            lines = [_typed_line(self._line, fitting, line) for line in lines]
        group = {name: cell for name, cell in cells.items() if name != _DISPUTED} | {self._field: lines}
        if not self._whole:
            return group
        known = {one for name, field in self._line.model_fields.items() for one in (name, field.alias)}  # type: ignore[union-attr]
        group[self._field] = [{name: cell for name, cell in line.items() if name in known} for line in lines]
        return typed(self._whole, Fitting(self._whole, notation).fit(group))


def _typed_line(model: type[BaseModel], fitting: Fitting, line: Mapping[str, Any]) -> dict[str, Any]:
    try:
        return typed(model, fitting.fit(line))
    except UsageError as error:
        raise UsageError(f"in row {line.get('_sys_row', '?')}, {error}") from None


def _listed_model(annotation: Any) -> type[BaseModel] | None:
    inner = get_args(annotation)[0] if get_origin(annotation) in (list, tuple, Sequence) else None
    return inner if is_model(inner) else None
