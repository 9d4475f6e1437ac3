"""Submissions, and how far each has come."""

from collections import Counter
from datetime import datetime

from odf.app.lookup import number_of
from odf.app.selection import Selecting
from odf.app.where import Where
from odf.core.clock import moment
from odf.core.view import View

_COUNTS = """
    SELECT batch_id, CASE WHEN ended IS NULL THEN '' ELSE status END, count(*) FROM {txn}
    WHERE batch_id {in} AND parent_id IS NULL GROUP BY 1, 2"""
_ERRORS = """
    SELECT batch_id, 'errors', count(*) FROM {error} e JOIN {txn} x ON x.id = e.txn_id
    WHERE resolution IS NULL AND batch_id + 0 {in} GROUP BY 1"""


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
        rows = self._all(f"SELECT id, name, process, time, actor FROM {{batch}} WHERE {sql}", *parameters)
        numbers = [row[0] for row in rows]
        counts = Counter({row[:2]: row[2] for sql in (_COUNTS, _ERRORS) for row in self._all(sql, numbers)})
        return [
            Batch(
                id=self._engine.ids.public(number), name=self._engine.mask(name), process=process, by=by,
                submitted=moment(time), open=counts[number, ""], completed=counts[number, "COMPLETED"],
                aborted=counts[number, "ABORTED"], errors=counts[number, "errors"],
            )
            for number, name, process, time, by in rows
        ]  # fmt: skip
