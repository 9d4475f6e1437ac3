"""Deleting finished work."""

import time
from datetime import datetime
from functools import partial
from typing import Any

from odf.app.facet import Facet, operator
from odf.core import Duration
from odf.core.clock import moment
from odf.core.view import View
from odf.retention.age import age_in_seconds
from odf.retention.purge import Batch, next_batch, purge_batch


class Purged(View):
    """`transactions` counts split children too. All of them had ended by `before`."""

    transactions: int
    before: datetime
    dry_run: bool


class Housekeeping(Facet):
    def purge(
        self, older_than: Duration | str, *, entities: bool = False, dry_run: bool = False, by: str | None = None
    ) -> Purged:
        """Delete the families that finished at least this long ago, such as `"90d"`. Nothing open is touched.

        Their keys stay seen, and their entities stay unless `entities` is set. `dry_run` only counts.
        """
        cutoff = max(self._engine.clock.time() - age_in_seconds(older_than), 0)
        batch, count = Batch([], 0), 0
        while batch.after is not None:
            batch = self._preview(cutoff, batch.after) if dry_run else self._purge(cutoff, batch.after, entities)
            count += len(batch.transactions)
        if not dry_run:
            detail: dict[str, Any] = {"transactions": count, "before": moment(cutoff).isoformat(), "entities": entities}
            self._engine.commit(lambda changes: changes.log("operator.purge", None, **detail), operator(by))
        return Purged(transactions=count, before=moment(cutoff), dry_run=dry_run)

    def _preview(self, cutoff: float, after: int) -> Batch:
        with self._engine.database.read() as link:
            return next_batch(link, cutoff, after)

    def _purge(self, cutoff: float, after: int, entities: bool) -> Batch:
        began = time.perf_counter()
        batch = self._engine.commit(partial(purge_batch, cutoff=cutoff, after=after, entities=entities))
        if batch.after is not None:
            time.sleep((time.perf_counter() - began) / 2)  # leaves the workers their turn at the write lock
        return batch
