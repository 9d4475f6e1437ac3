"""Submissions, and how far each has come."""

from collections import Counter
from datetime import datetime

from odf.app.lookup import number_of
from odf.app.selection import Selecting
from odf.app.where import Where
from odf.core.clock import moment
from odf.core.view import View

# Completed transactions are most, so they are not counted: they are what is left of a batch's size.
_UNFINISHED = """
    SELECT batch_id + 0, status = 'ABORTED', count(*) FROM {{txn}}
    WHERE status <> 'COMPLETED' AND {} {{in}} AND parent_id + 0 IS NULL GROUP BY 1, 2"""
_ERRORS = "SELECT batch_id, count(*) FROM {error} WHERE resolution IS NULL AND batch_id {in} GROUP BY 1"
_FEW = 20_000


class Batch(View):
    """It counts transactions, without split children. `errors` are those that are open, in children too."""

    id: str
    name: str
    process: str
    submitted: datetime
    by: str
    open: int
    completed: int
    aborted: int
    errors: int


class Batches(Selecting):
    def batch_name(self, batch: str) -> str:
        """The name of the batch with this name or id."""
        [(name,)] = self._all("SELECT name FROM {batch} WHERE id = ?", self._batch_numbers(batch)[0])
        return self._engine.mask(name)

    def batches(self, process: str | None = None, *, limit: int | None = 50, after: str | None = None) -> list[Batch]:
        """The submissions, newest first. `after` is the last id of the page before."""
        where = Where().add("process = ?", self._process(process))
        sql, *parameters = where.page({"id": number_of(self._engine, after)}, True, limit)
        rows = self._all(f"SELECT id, name, process, time, actor, size FROM {{batch}} WHERE {sql}", *parameters)
        numbers = [row[0] for row in rows]
        column = "batch_id" if sum(row[-1] for row in rows) < _FEW else "status > '' AND batch_id + 0"  # by its index
        counts = Counter({(row[0], bool(row[1])): row[2] for row in self._all(_UNFINISHED.format(column), numbers)})
        errors = dict[int, int](self._all(_ERRORS, numbers))
        return [
            Batch(
                id=self._engine.ids.public(number), name=self._engine.mask(name), process=process, by=by,
                submitted=moment(time), open=counts[number, False], aborted=counts[number, True],
                completed=size - counts[number, False] - counts[number, True], errors=errors.get(number, 0),
            )
            for number, name, process, time, by, size in rows
        ]  # fmt: skip
