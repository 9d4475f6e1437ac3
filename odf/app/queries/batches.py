"""Submissions, and how far each has come."""

from collections import Counter
from datetime import datetime

from odf.app.queries.lookup import number_of
from odf.app.queries.selection import batch_numbers, known_process
from odf.app.queries.sql import Where, select
from odf.core.clock import moment
from odf.core.view import View
from odf.engine import Engine

# Completed transactions are most, so they are not counted: they are what is left of a batch's size.
_UNFINISHED = """
    SELECT batch_id + 0, status = 'ABORTED', count(*) FROM {{txn}}
    WHERE status <> 'COMPLETED' AND {} {{in}} AND parent_id + 0 IS NULL GROUP BY 1, 2"""
_ERRORS = "SELECT batch_id, count(*) FROM {error} WHERE resolution IS NULL AND batch_id {in} GROUP BY 1"
_FEW = 20_000


class Batch(View):
    """One submission, and how far it has come.

    `open`, `completed` and `aborted` count its transactions, without split children. `errors` counts its open errors,
    those of children too.
    """

    id: str
    name: str
    process: str
    submitted: datetime
    by: str
    open: int
    completed: int
    aborted: int
    errors: int


def batch_name(engine: Engine, batch: str) -> str:
    [(name,)] = select(engine, "SELECT name FROM {batch} WHERE id = ?", batch_numbers(engine, batch)[0])
    return engine.mask(name)


def list_batches(engine: Engine, process: str | None, limit: int | None, after: str | None) -> list[Batch]:
    where = Where().add("process = ?", known_process(engine, process))
    sql, *parameters = where.page({"id": number_of(engine, after)}, True, limit)
    rows = select(engine, f"SELECT id, name, process, time, actor, size FROM {{batch}} WHERE {sql}", *parameters)
    numbers = [row[0] for row in rows]
    column = "batch_id" if sum(row[-1] for row in rows) < _FEW else "status > '' AND batch_id + 0"  # by its index
    counts = Counter({(row[0], bool(row[1])): row[2] for row in select(engine, _UNFINISHED.format(column), numbers)})
    errors = dict[int, int](select(engine, _ERRORS, numbers))
    return [
        Batch(
            id=engine.ids.public(number), name=engine.mask(name), process=process, by=by,
            submitted=moment(time), open=counts[number, False], aborted=counts[number, True],
            completed=size - counts[number, False] - counts[number, True], errors=errors.get(number, 0),
        )
        for number, name, process, time, by, size in rows
    ]  # fmt: skip
