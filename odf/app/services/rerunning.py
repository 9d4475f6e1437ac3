"""Running finished work again."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

from pydantic import Field

from odf.app.queries import previews, targets
from odf.app.queries.lookup import find_each
from odf.app.queries.selection import given, listed
from odf.app.services.chunks import Progress, in_chunks
from odf.core import UsageError
from odf.core.view import View
from odf.engine import Changes, Engine, Refused, unknown
from odf.transaction.rerun import rerun


class Rerun(View):
    """The result of `Odf.rerun`: the uuids of the new `transactions`, of which a dry run has none.

    `left` counts those that were not run again, by reason. After a dry run, give `previewed` to the real action as a
    filter, to keep it to the same transactions.
    """

    count: int
    transactions: list[str]
    left: dict[str, int]
    dry_run: bool
    previewed: str = Field("", exclude=True, repr=False)

    def remarks(self) -> list[str]:
        """Sentences that tell an operator what was `left`, and why."""
        return [f"Left {count:,}, since {reason}." for reason, count in self.left.items()]


def rerun_all(
    engine: Engine, ids: tuple[object, ...], step: str | None, again: Sequence[str], dry_run: bool,
    progress: Progress | None, by: str | None, **selection: Any,
) -> Rerun:  # fmt: skip
    chosen = [one for each in ids for one in (each if isinstance(each, list | tuple) else [each])]
    if bool(ids) == bool(given(selection)):
        raise UsageError("say which transactions: by id, or by filters")
    steps = [id for graph in engine.catalog.graphs.values() for id in graph.own_steps()]
    for name in (step, *listed(again)):
        if name is not None and name not in steps:
            raise unknown("step", name, steps)
    records = [found.record for found in find_each(engine, chosen, "record")]
    numbers = targets.transactions_of(engine, records) if ids else targets.selected_transactions(engine, selection)
    started, left, taken = list[int](), Counter[str](), set[int]()
    for results in in_chunks(engine, partial(_rerun, step, listed(again), taken), numbers, dry_run, by):
        taken |= {old for old, result in results.items() if isinstance(result, int)}
        started += [result for result in results.values() if isinstance(result, int)]
        left.update(result for result in results.values() if isinstance(result, str))
        if progress:
            progress(len(started))
    uuids = [] if dry_run else [engine.ids.public(number) for number in started]
    previewed = previews.pack(taken) if dry_run else ""
    return Rerun(count=len(started), transactions=uuids, left=dict(left), dry_run=dry_run, previewed=previewed)


def _rerun(
    step: str | None, again: list[str], taken: set[int], numbers: list[int], changes: Changes
) -> dict[int, int | str]:
    """For each transaction its successor, or why it has none. A child goes along with its parent."""
    results = dict[int, int | str]()
    for txn in sorted(changes.txns(numbers), key=lambda txn: txn.id):
        above = txn.parent_id
        while above and above not in taken and not isinstance(results.get(above), int):
            above = changes.txn(above).parent_id
        try:
            if not above:
                results[txn.id] = rerun(changes, txn, step, again)
        except Refused as refusal:
            results[txn.id] = str(refusal)
    return results
