"""Deleting finished work."""

import time
from datetime import datetime
from functools import partial
from typing import Any

from odf.app.services.actors import operator
from odf.core import Duration
from odf.core.clock import moment
from odf.core.view import View
from odf.engine import Engine
from odf.retention.age import age_in_seconds
from odf.retention.purge import Chunk, next_batch, purge_batch


class Purged(View):
    """The result of `Odf.purge`: how many `transactions` it deleted, split children included. All had ended by
    `before`.
    """

    transactions: int
    before: datetime
    dry_run: bool


def purge(engine: Engine, older_than: Duration | str, entities: bool, dry_run: bool, by: str | None) -> Purged:
    cutoff = max(engine.clock.time() - age_in_seconds(older_than), 0)
    batch, count = Chunk([], 0), 0
    while batch.after is not None:
        batch = _preview(engine, cutoff, batch.after) if dry_run else _purge(engine, cutoff, batch.after, entities)
        count += len(batch.transactions)
    if not dry_run:
        detail: dict[str, Any] = {"transactions": count, "before": moment(cutoff).isoformat(), "entities": entities}
        engine.commit(lambda changes: changes.log("operator.purge", None, **detail), operator(by))
    return Purged(transactions=count, before=moment(cutoff), dry_run=dry_run)


def _preview(engine: Engine, cutoff: float, after: int) -> Chunk:
    with engine.database.read() as link:
        return next_batch(link, cutoff, after)


def _purge(engine: Engine, cutoff: float, after: int, entities: bool) -> Chunk:
    began = time.perf_counter()
    batch = engine.commit(partial(purge_batch, cutoff=cutoff, after=after, entities=entities))
    if batch.after is not None:
        time.sleep((time.perf_counter() - began) / 2)  # leaves the workers their turn at the write lock
    return batch
