"""Changing a process while records are in it: what would become of them, and moving them along."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import cache, partial
from itertools import groupby
from operator import attrgetter, itemgetter
from shlex import quote
from typing import Any, Unpack

from pydantic import Field

from odf.app import previews
from odf.app.chunks import Progress, in_chunks
from odf.app.selection import RECORDS, Filters, Selecting
from odf.app.where import Where
from odf.core import UsageError
from odf.core.view import View
from odf.engine import STANDING, UNDO, Changes, Graph, Missing, Token, migration, unknown

_PAUSE = 0.25
_ON_OTHER = "SELECT id FROM {token} t WHERE process = ? AND (SELECT definition FROM {record} o WHERE o.id = t.id) <> ?"
_LIVE = f"""
    SELECT t.record_id, r.definition, t.node FROM {{token}} t JOIN {{record}} r ON r.id = t.record_id
    WHERE t.role <> {STANDING} ORDER BY t.record_id, t.id"""


class Outlook(View):
    """A process's live records: `current` ones are on today's definition, and the others would finish `unchanged`,
    miss a new step, or be held. `missed` and `held_at` count those by step.
    """

    current: int = 0
    unchanged: int = 0
    missing: int = 0
    held: int = 0
    missed: dict[str, int] = {}  # noqa: RUF012
    held_at: dict[str, int] = {}  # noqa: RUF012

    def remarks(self, process: str) -> list[str]:
        command = f"odf migrate {quote(process)}"
        return [
            *(
                f"{count:,} will miss the new step '{step}', unless you run: {command}"
                for step, count in self.missed.items()
            ),
            *(
                f"{count:,} will be held at '{step}', which is gone: {command} [--map {quote(f'{step}=NEW')}]"
                for step, count in self.held_at.items()
            ),
        ]


class Migrated(View):
    """`passed` counts, for each new step, the moved records that are past it. `left` counts the others by reason.

    A dry run's `previewed` is a filter for the transactions that it would take.
    """

    count: int
    passed: dict[str, int]
    left: dict[str, int]
    dry_run: bool
    previewed: str = Field("", exclude=True, repr=False)

    def remarks(self) -> list[str]:
        passed = [f"Already past the new step '{step}': {count:,}." for step, count in self.passed.items()]
        return passed + [f"Left {count:,}, since {reason}." for reason, count in self.left.items()]


class Changing(Selecting):
    def check_live(self) -> dict[str, Outlook]:
        """What becomes of each process's live records under this code. It changes nothing."""
        tallies, outlook = dict[str, Counter[tuple[str, str]]](), cache(self._outlook)
        with self._engine.database.read() as link:
            records = (list(tokens) for _, tokens in groupby(link.stream(_LIVE), itemgetter(0)))
            places = Counter((tokens[0][1], tuple(dict.fromkeys(row[2] for row in tokens))) for tokens in records)
        for (definition, steps), count in places.items():
            tally = tallies.setdefault(self._engine.catalog.by_hash[definition].name, Counter())
            tally.update(dict.fromkeys(outlook(definition, steps), count))
        return {name: _outlook_of(tally) for name, tally in sorted(tallies.items())}

    def _outlook(self, definition: str, steps: tuple[str, ...]) -> list[tuple[str, str]]:
        old = self._engine.catalog.by_hash[definition]
        today, steps = self._engine.catalog.graphs.get(old.name), tuple(step for step in steps if step != UNDO)
        if old is today:
            return [("current", "")]
        ahead = set[str]().union(*map(old.onward_from, steps))
        if gone := sorted(id for id in ahead if isinstance(old.nodes[id], Missing) and old.nodes[id].was != "fallback"):  # type: ignore[attr-defined]
            return [("held", ""), *(("held_at", id) for id in gone)]
        if today:
            way = migration.Way(old, today, {})
            places = [way.successors[id] for id in steps if id in way.successors]
            behind = way.passed([id for id in steps if id in way.successors])
            if missed := [
                id for id in way.added if id not in behind and any(id in today.onward_from(p) for p in places)
            ]:
                return [("missing", ""), *(("missed", id) for id in missed)]
        return [("unchanged", "")]

    def migrate(
        self, process: str, mapping: Mapping[str, str] | None = None, *, dry_run: bool = False,
        patience: float = 5, progress: Progress | None = None, by: str | None = None, **filters: Unpack[Filters],
    ) -> Migrated:  # fmt: skip
        """Move live records to today's definition, with their timers, tasks, undos and keys.

        `mapping` gives the new name of each renamed step that odf can't tell by itself. Workers may go on meanwhile;
        a running step is waited for, `patience` seconds at most.
        A migration that was cut off is resumed by giving it again.
        """
        today = self._engine.catalog.get(process)
        self._check(today, mapping or {})
        ways = cache(lambda definition: migration.Way(self._engine.catalog.by_hash[definition], today, mapping or {}))
        numbers, moved = self._outdated(today, {**filters, "process": process}), list[int]()
        passed, left = Counter[str](), Counter[str]()
        for turn in range(1 if dry_run else 1 + int(patience / _PAUSE)):
            if turn:
                self._engine.machine.sleep(_PAUSE)
            work, busy = partial(_migrate, ways, today, dry_run), list[int]()
            for verdicts in in_chunks(self._engine, work, numbers, dry_run, by):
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
        txns = self._all("SELECT txn_id FROM {record} WHERE id {in}", moved) if dry_run else []
        previewed = previews.pack(row[0] for row in txns) if dry_run else ""
        return Migrated(count=len(moved), passed=dict(passed), left=dict(left), dry_run=dry_run, previewed=previewed)

    def _outdated(self, today: Graph, selection: Mapping[str, Any]) -> list[int]:
        """Looked for among the live records, and only if the process ever had another definition."""
        has_other = self._all("SELECT 1 FROM {definition} WHERE process = ? AND hash <> ?", today.name, today.hash)
        live = [row[0] for row in self._all(_ON_OTHER, today.name, today.hash)] if has_other else []
        sql, *parameters = self._narrowed(Where("x.standing = 0").add("r.id {in}", live), selection).clause()
        return [row[0] for row in self._all(f"SELECT r.id FROM {RECORDS} WHERE {sql} ORDER BY r.id", *parameters)]

    def _check(self, today: Graph, mapping: Mapping[str, str]) -> None:
        stored = self._all("SELECT hash FROM {definition} WHERE process = ? AND hash <> ?", today.name, today.hash)
        earlier = [self._engine.catalog.by_hash[row[0]] for row in stored] if mapping else []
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


def _outlook_of(tally: Counter[tuple[str, str]]) -> Outlook:
    by_step = {kind: {step: n for (one, step), n in tally.items() if one == kind} for kind in ("missed", "held_at")}
    return Outlook.model_validate({kind: count for (kind, step), count in tally.items() if not step} | by_step)


def _migrate(
    ways: Callable[[str], migration.Way], today: Graph, dry_run: bool, numbers: list[int], changes: Changes
) -> list[tuple[int, str | None, list[str]]]:
    """For each record that is still live: why it is left, if it is, and the new steps that it has passed."""
    verdicts, moving = [], dict[migration.Way, list[list[Token]]]()
    changes.tokens("t.id {in}", numbers)  # locks their families, so that the next look misses no token
    found = sorted(changes.tokens("t.record_id {in}", numbers), key=attrgetter("record_id", "id"))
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
