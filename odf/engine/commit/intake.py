"""Takes submitted rows in, all or none."""

from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, overload

from pydantic import BaseModel, ValidationError

from odf.core import UsageError, values
from odf.core.errors import UnstorableValue
from odf.core.failure import text_of
from odf.core.typed import describe_invalid
from odf.engine.commit.changes import Changes
from odf.engine.commit.deadlines import Moment, set_due
from odf.engine.commit.ordering import queue_up
from odf.engine.commit.spool import Spool
from odf.engine.definition.graph import Graph
from odf.engine.engine import Engine
from odf.store import Link
from odf.store.ids import Ids

MAX_KEY = 500
MAX_BATCH = 150
MAX_PROBLEMS = 20
_CHUNK = 512
_Checked = tuple[str, str | None, str | None, str | None, Moment | None]


@dataclass(frozen=True)
class Terms:
    """`key`, `reference` and `order_by` name a column of the rows."""

    key: str | None = None
    batch: str | None = None
    reference: str | None = None
    order_by: str | None = None
    priority: int = 0
    not_before: float | None = None


class Submission(Sequence[str]):
    """The new records' ids, which are also their transactions'. `duplicates` are the keys that were taken before."""

    def __init__(self, ids: Ids) -> None:
        self._ids, self.numbers = ids, array("q")
        self.duplicates: list[str] = []

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> list[str]: ...
    def __getitem__(self, index: int | slice) -> str | list[str]:
        found = self.numbers[index]
        return self._ids.public(found) if isinstance(found, int) else [self._ids.public(number) for number in found]

    def __len__(self) -> int:
        return len(self.numbers)

    def __repr__(self) -> str:
        return f"Submission(accepted={len(self)}, duplicates={len(self.duplicates)})"


def submit(engine: Engine, graph: Graph, rows: Iterable[Any], terms: Terms, by: str) -> Submission:
    """Rows are checked and spooled first, so a slow source holds no lock and a long one no memory."""
    with Spool() as checked, Spool() as history:
        rest = _check(graph, rows, terms)
        while chunk := list(islice(rest, _CHUNK)):
            checked.add(chunk)
        submission, afterwards = engine.persist(lambda: _store(engine, graph, checked, history, terms, by))
        engine.tell(afterwards)
        engine.publish([], news=True)
        for lines in history:
            engine.publish(lines, news=False)
    return submission


def _store(
    engine: Engine, graph: Graph, checked: Spool, history: Spool, terms: Terms, by: str
) -> tuple[Submission, list[Callable[[], None]]]:
    submission, afterwards = Submission(engine.ids), []
    history.clear()
    with engine.database.write() as link:
        for place, chunk in enumerate(checked, 1):
            changes = Changes(engine, link, by)
            _start(changes, graph, chunk, terms, submission)
            if place == checked.chunks:
                counts = {"accepted": len(submission), "duplicates": len(submission.duplicates)}
                changes.log("operator.submit", None, process=graph.name, record=None, **counts)
            changes.finish()
            afterwards += changes.afterwards
            if engine.subscribers:
                history.add(changes.history)
    return submission, afterwards


def _start(changes: Changes, graph: Graph, rows: list[_Checked], terms: Terms, submission: Submission) -> None:
    scope = f"{graph.name}/{text_of(terms.batch or '', MAX_BATCH)}"
    fresh = take_keys(changes.link, scope, [row[1] or "" for row in rows]) if terms.key else set()
    for variables, key, reference, order, due in rows:
        if key is not None:
            if key not in fresh:
                submission.duplicates.append(key)
                continue
            fresh.remove(key)
        txn = changes.start_transaction("IN_PROGRESS", reference)
        token = changes.start_record(txn, graph, variables, priority=terms.priority)
        if due:
            set_due(changes, token.record, due)
        if terms.not_before is not None:
            changes.delay(token, terms.not_before)
        if order is not None:
            queue_up(changes, token, f"order:{graph.name}:{order}", terms.not_before or 0)
        submission.numbers.append(txn.id)


def take_keys(link: Link, scope: str, keys: list[str]) -> set[str]:
    """Remember the keys for good, and return those that are new."""
    link.lock_name(f"seen:{scope}")
    fresh = set(keys) - seen_keys(link, scope, keys)
    link.insert("seen", ("name",), [(_scoped(scope, key),) for key in sorted(fresh)])
    return fresh


def seen_keys(link: Link, scope: str, keys: list[str]) -> set[str]:
    names = link.column("SELECT name FROM {seen} WHERE name {in}", [_scoped(scope, key) for key in keys])
    prefix = _scoped(scope, "")
    return {name.removeprefix(prefix) for name in names}


def _scoped(scope: str, key: str) -> str:
    return f"{len(scope)}:{scope}{key}"


def _check(graph: Graph, rows: Iterable[Any], terms: Terms) -> Iterator[_Checked]:
    if isinstance(rows, Mapping | str | bytes) or not isinstance(rows, Iterable):
        raise UsageError(f"submit takes a list of rows, not a {type(rows).__name__}")
    if len(str(terms.batch)) > MAX_BATCH:
        raise UsageError(f"a batch's name has at most {MAX_BATCH} characters")
    problems: list[str] = []
    for place, row in enumerate(rows, 1):
        try:
            checked = _check_row(graph, row, terms)
        except (UsageError, UnstorableValue) as error:
            problems.append(f"{getattr(row, 'origin', f'row {place}')}: {error}")
            if len(problems) == MAX_PROBLEMS:
                problems.append("... and the rest was not read")
                break
        else:
            if not problems:
                yield checked
    if problems:
        raise UsageError("nothing was submitted:\n  " + "\n  ".join(problems))


def _check_row(graph: Graph, row: Any, terms: Terms) -> _Checked:
    if type(row) is not dict and isinstance(row, BaseModel):
        row = values.of_model(row)
    if type(row) is not dict and not isinstance(row, Mapping):
        raise UsageError(f"a row is an object with named fields, not a {type(row).__name__}")
    if graph.input:
        row = row.for_model(graph.input) if hasattr(row, "for_model") else row  # a sheet's row types its own cells
        try:
            row = {**row, **values.of_model(graph.input.model_validate(dict(row)))}
        except ValidationError as error:
            raise UsageError(describe_invalid(error, "column")) from None
    key = _column(row, terms.key) if terms.key else None
    reference = _column(row, terms.reference) if terms.reference else key
    variables, order = values.encode(row), _column(row, terms.order_by) if terms.order_by else None
    return variables, key, reference, order, graph.due(variables) if graph.due else None


def _column(row: Mapping[str, Any], name: str) -> str:
    if name not in row:
        raise UsageError(f"it has no column '{name}'; it has: {', '.join(map(str, islice(row, 20)))}")
    text = "" if row[name] is None else text_of(row[name], MAX_KEY + 1).strip()
    if not text or len(text) > MAX_KEY or isinstance(row[name], dict | list):
        raise UsageError(f"column '{name}' must hold a plain value of 1 to {MAX_KEY} characters")
    return text
