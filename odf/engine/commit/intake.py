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
from odf.engine.commit.ledger import MAX_BYTES
from odf.engine.commit.ordering import queue_up
from odf.engine.commit.spool import Spool
from odf.engine.definition.graph import Graph
from odf.engine.engine import Engine
from odf.engine.family import inputs
from odf.store.ids import Ids

MAX_KEY = 500
"""The most characters in a key, a reference or a status."""
MAX_BATCH = 150
MAX_PROBLEMS = 20
_CHUNK = 512
_Checked = tuple[str, str | None, str | None, str | None, Moment | None]


@dataclass(frozen=True)
class SubmitOptions:
    """The options of a submission.

    `key` names columns of the rows, and `reference` and `order_by` one. `source` names a batch that has no name.
    """

    key: Sequence[str] = ()
    batch: str | None = None
    reference: str | None = None
    order_by: str | None = None
    priority: int = 0
    not_before: float | None = None
    source: str | None = None


class Submission(Sequence[str]):
    """The new records' ids, which are also their transactions'.

    `duplicates` are the keys that were taken before. For those that were aborted, `standing` has the steps whose
    effects keep them from being given again.
    """

    def __init__(self, ids: Ids) -> None:
        self._ids, self.numbers = ids, array("q")
        self.duplicates: list[str] = []
        self.standing: dict[str, list[str]] = {}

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


def submit(engine: Engine, graph: Graph, rows: Iterable[Any], terms: SubmitOptions, by: str) -> Submission:
    """Rows are checked and spooled first, so a slow source holds no lock and a long one no memory."""
    with Spool() as checked, Spool() as history:
        for chunk in _chunks(_check(graph, rows, terms)):
            checked.add(chunk)
        submission, afterwards = engine.persist(lambda: _store(engine, graph, checked, history, terms, by))
        engine.tell(afterwards)
        engine.publish([], news=True)
        for lines in history:
            engine.publish(lines, news=False)
    return submission


def _chunks(rows: Iterable[_Checked]) -> Iterator[list[_Checked]]:
    chunk, size = list[_Checked](), 0
    for row in rows:
        chunk.append(row)
        if (size := size + len(row[0])) > MAX_BYTES or len(chunk) == _CHUNK:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _store(
    engine: Engine, graph: Graph, checked: Spool, history: Spool, terms: SubmitOptions, by: str
) -> tuple[Submission, list[Callable[[], None]]]:
    submission, afterwards = Submission(engine.ids), []
    history.clear()
    with engine.database.write() as link:
        [batch], name = link.numbers(1), text_of(terms.batch or terms.source or graph.name, MAX_BATCH)
        for place, chunk in enumerate(checked, 1):
            changes = Changes(engine, link, by)
            _start(changes, graph, chunk, terms, submission, batch)
            if place == checked.chunks:
                counts = {"accepted": len(submission), "duplicates": len(submission.duplicates)}
                changes.log("operator.submit", None, process=graph.name, record=None, batch=name, **counts)
                if submission:
                    row = {"name": name, "process": graph.name, "time": changes.now, "actor": by}
                    changes.add("batch", id=batch, size=len(submission), **row)
            changes.finish()
            afterwards += changes.afterwards
            if engine.subscribers:
                history.add(changes.history)
    return submission, afterwards


def _start(
    changes: Changes, graph: Graph, rows: list[_Checked], terms: SubmitOptions, submission: Submission, batch: int
) -> None:
    scope, link, taken = f"{graph.name}/{text_of(terms.batch or '', MAX_BATCH)}", changes.link, dict[str, int]()
    seen = inputs.lock_keys(link, scope, [row[1] or "" for row in rows]) if terms.key else {}
    aborted = inputs.aborted(changes.engine, link, seen) if seen else {}
    free = inputs.free(changes, aborted)
    for variables, key, reference, order, due in rows:
        if key is not None and (key in taken or (key in seen and key not in free)):
            submission.duplicates.append(key)
            submission.standing |= {key: aborted[key].standing} if key in aborted and aborted[key].standing else {}
            continue
        seed = None if key is None else inputs.seed_for(scope, key, free.get(key), variables)
        txn = changes.start_transaction("IN_PROGRESS", reference, seed=seed)
        txn.batch_id = batch
        token = changes.start_record(txn, graph, variables, priority=terms.priority)
        if key is not None:
            taken[key] = txn.id
            if key in free:
                inputs.replace(changes, free[key], txn.id)
        if due:
            set_due(changes, token.record, due)
        if terms.not_before is not None:
            changes.delay(token, terms.not_before)
            if terms.not_before > changes.now:  # so that Insights doesn't take this wait for queueing
                changes.log("step.postponed", token)
        if order is not None:
            queue_up(changes, token, f"order:{graph.name}:{order}", terms.not_before or 0)
        submission.numbers.append(txn.id)
    inputs.keep_keys(link, scope, taken)


def _check(graph: Graph, rows: Iterable[Any], terms: SubmitOptions) -> Iterator[_Checked]:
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


def _check_row(graph: Graph, row: Any, terms: SubmitOptions) -> _Checked:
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
    key = _key([_column(row, name) for name in terms.key]) if terms.key else None
    reference = _column(row, terms.reference) if terms.reference else key
    variables, order = values.encode(row), _column(row, terms.order_by) if terms.order_by else None
    return variables, key, reference, order, graph.due(variables) if graph.due else None


def _key(cells: list[str]) -> str:
    """Several make one that no other cells could."""
    key = cells[0] if len(cells) == 1 else " / ".join(cell.replace("/", "//") for cell in cells)
    if len(key) > MAX_KEY:
        raise UsageError(f"its key has more than {MAX_KEY} characters")
    return key


def _column(row: Mapping[str, Any], name: str) -> str:
    if name not in row:
        raise UsageError(f"it has no column '{name}'; it has: {', '.join(map(str, islice(row, 20)))}")
    text = "" if row[name] is None else text_of(row[name], MAX_KEY + 1).strip()
    if not text or len(text) > MAX_KEY or isinstance(row[name], dict | list):
        raise UsageError(f"column '{name}' must hold a plain value of 1 to {MAX_KEY} characters")
    return text
