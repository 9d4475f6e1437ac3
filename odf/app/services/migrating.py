"""Moving live records to today's definition of their process."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import cache, partial
from itertools import groupby
from operator import attrgetter
from typing import Unpack

from pydantic import Field

from odf.app.queries import previews, targets
from odf.app.queries.definitions import earlier_definitions, outdated_records
from odf.app.queries.selection import Filters
from odf.app.services.chunks import Progress, in_chunks
from odf.core import UsageError
from odf.core.view import View
from odf.engine import Changes, Engine, Graph, Token, migration, unknown

_PAUSE = 0.25


class Migrated(View):
    """The result of `Odf.migrate`: `count` records were moved.

    `passed` counts, for each new step, the moved records that are already past it. `left` counts those that were not
    moved, by reason. After a dry run, give `previewed` to the real action as a filter, to keep it to the same
    transactions.
    """

    count: int
    passed: dict[str, int]
    left: dict[str, int]
    dry_run: bool
    previewed: str = Field("", exclude=True, repr=False)

    def remarks(self) -> list[str]:
        """Sentences that tell an operator of `passed` and `left`."""
        passed = [f"Already past the new step '{step}': {count:,}." for step, count in self.passed.items()]
        return passed + [f"Left {count:,}, since {reason}." for reason, count in self.left.items()]


def migrate(
    engine: Engine, process: str, mapping: Mapping[str, str] | None, dry_run: bool, patience: float,
    progress: Progress | None, by: str | None, **filters: Unpack[Filters],
) -> Migrated:  # fmt: skip
    today = engine.catalog.get(process)
    _check(engine, today, mapping or {})
    ways = cache(lambda definition: migration.Way(engine.catalog.by_hash[definition], today, mapping or {}))
    numbers, moved = outdated_records(engine, today, {**filters, "process": process}), list[int]()
    passed, left = Counter[str](), Counter[str]()
    for turn in range(1 if dry_run else 1 + int(patience / _PAUSE)):
        if turn:
            engine.machine.sleep(_PAUSE)
        work, busy = partial(_migrate, ways, today, dry_run), list[int]()
        for verdicts in in_chunks(engine, work, numbers, dry_run, by):
            for number, reason, steps in verdicts:
                busy += [number] * (reason == migration.RUNNING)
                left.update([reason] if reason and reason != migration.RUNNING else ())
                moved += [number] * (reason is None)
                passed.update(steps)
            if progress:
                progress(len(moved))
        if not (numbers := busy):
            break
    left.update({f"{migration.RUNNING}; migrate again when it has ended": len(numbers)} if numbers else {})
    previewed = previews.pack(targets.transactions_of(engine, moved)) if dry_run else ""
    return Migrated(count=len(moved), passed=dict(passed), left=dict(left), dry_run=dry_run, previewed=previewed)


def _check(engine: Engine, today: Graph, mapping: Mapping[str, str]) -> None:
    earlier = [engine.catalog.by_hash[digest] for digest in earlier_definitions(engine, today)] if mapping else []
    for was, id in mapping.items():
        if id not in today.own_steps():
            raise unknown(f"step of '{today.name}'", id, today.own_steps())
        if not (having := [graph for graph in earlier if was in graph.own_steps()]):
            known = sorted({step for graph in earlier for step in graph.own_steps()})
            raise unknown(f"earlier step of '{today.name}'", was, known)
        if not any(migration.Way(graph, today, {was: id}).successors.get(was) == id for graph in having):
            raise UsageError(f"'{was}' and '{id}' are different kinds of step, so one can't stand for the other")
        if list(mapping.values()).count(id) > 1:
            raise UsageError(f"two steps can't both become '{id}'")


def _migrate(
    ways: Callable[[str], migration.Way], today: Graph, dry_run: bool, numbers: list[int], changes: Changes
) -> list[tuple[int, str | None, list[str]]]:
    """For each record that is still live: why it is left, if it is, and the new steps that it has passed."""
    verdicts, moving = [], dict[migration.Way, list[list[Token]]]()
    targets.tokens_by_id(changes, numbers)  # locks their families, so that the next look misses no token
    found = sorted(targets.tokens_of_records(changes, numbers), key=attrgetter("record_id", "id"))
    for number, group in groupby(found, attrgetter("record_id")):
        tokens = list(group)
        if tokens[0].record.definition != today.hash and tokens[0].process == today.name:
            way = ways(tokens[0].record.definition)
            reason = migration.obstacle(way, tokens)
            passed = way.passed([token.node for token in tokens]) if way.added and not reason else []
            if reason and not dry_run:
                migration.hold(changes, way, tokens)
            verdicts.append((number, reason, passed))
            moving.setdefault(way, []).extend([] if reason else [tokens])
    for way, records in moving.items() if not dry_run else ():
        migration.migrate(changes, way, records)
    return verdicts
