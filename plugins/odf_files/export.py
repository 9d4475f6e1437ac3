"""Records and errors as tables. They are read a page at a time, so memory doesn't grow with their number."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from odf.core import ErrorEntity, values
from odf_files.cells import MAX_COLUMNS

if TYPE_CHECKING:
    from odf.app import Odf, Record

PAGE = 500
Table = tuple[list[str], Iterator[list[Any]]]
"""A header, and rows."""
_Entry = tuple[list[Any], Mapping[str, Any]]
_RECORDS = (
    "record", "process", "reference", "outcome", "transaction_status", "step", "started", "ended", "error_type",
    "error_code", "error",
)  # fmt: skip
_ERRORS = (
    "error_id", "record", "process", "reference", "step", "error_type", "error_code", "error", "attempts", "time",
    "group", "resolution", "resolved_by",
)  # fmt: skip
_REST = "(other variables)"


def records_table(odf: "Odf", process: str | None = None, **filters: Any) -> Table:
    """A row for each record, with the error that it waits on or was aborted with. `filters` are `Odf.records`'."""
    pages = _pages(partial(odf.records, process, **filters))
    return _table(_RECORDS, (entry for page in pages for entry in _record_entries(odf, page)))


def errors_table(odf: "Odf", process: str | None = None, **filters: Any) -> Table:
    """A row for each error, with its step's input. `filters` are `Odf.errors`'."""
    pages = _pages(partial(odf.errors, process, **filters))
    return _table(_ERRORS, (_error_entry(error) for page in pages for error in page))


def _pages(read: Callable[..., list[Any]]) -> Iterator[list[Any]]:
    after = None
    while page := read(after=after, limit=PAGE):
        yield page
        after = page[-1].id


def _record_entries(odf: "Odf", records: "list[Record]") -> Iterator[_Entry]:
    troubled = [record.id for record in records if record.state != "completed"]
    found = odf.errors(records=troubled, include_closed=True) if troubled else []
    last = {error.record: error for error in sorted(found, key=lambda error: error.resolution is None)}
    for record in records:
        error = last.get(record.id)
        if error and error.resolution not in (None, "aborted"):
            error = None
        cause = [error.type.value, error.code, error.message] if error else [None] * 3
        facts = [record.id, record.process, record.reference, record.state, record.status]
        times = [time and time.isoformat(" ", "seconds") for time in (record.started, record.ended)]
        yield [*facts, error.step if error else record.step, *times, *cause], record.variables


def _error_entry(error: ErrorEntity) -> _Entry:
    place = [error.id, error.record, error.process, error.reference, error.step]
    cause = [error.type.value, error.code, error.message, error.attempts, error.time.isoformat(" ", "seconds")]
    return [*place, *cause, error.group, error.resolution, error.resolved_by], error.input


def _table(fixed: Sequence[str], entries: Iterable[_Entry]) -> Table:
    rows = _spooled(fixed, entries)
    return next(rows), rows


def _spooled(fixed: Sequence[str], entries: Iterable[_Entry]) -> Iterator[list[Any]]:
    """The header, then the rows. They wait on disk, since the last of them may bring a new variable."""
    names: dict[str, None] = {}
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="\n") as spool:
        for facts, variables in entries:
            shown = {name: one for name, one in variables.items() if name[:5] != "_sys_" or name == "_sys_origin"}
            if len(names) <= MAX_COLUMNS:
                names |= dict.fromkeys(shown)
            spool.write(f"{values.dump(facts)}\n{values.encode(shown)}\n")
        columns = list(names)[:MAX_COLUMNS]
        overflow = len(columns) < len(names)
        yield [*fixed, *(f"variables.{name}" if name in fixed else name for name in columns), *[_REST] * overflow]
        spool.seek(0)
        for facts_text, variables_text in zip(spool, spool, strict=True):
            rest = values.decode(variables_text)
            cells = [rest.pop(name, None) for name in columns]
            yield [*values.decode(facts_text), *cells, *[rest or None] * overflow]
