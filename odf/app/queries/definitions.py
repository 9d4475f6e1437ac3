"""Live records on earlier definitions of their process, and what would become of them."""

from collections import Counter
from collections.abc import Mapping
from functools import cache, partial
from itertools import groupby
from operator import itemgetter
from shlex import quote
from typing import Any

from odf.app.queries.selection import RECORDS, narrowed
from odf.app.queries.sql import Where, select
from odf.core.view import View
from odf.engine import STANDING, UNDO, Engine, Graph, Missing, migration

_ON_OTHER = "SELECT id FROM {token} t WHERE process = ? AND (SELECT definition FROM {record} o WHERE o.id = t.id) <> ?"
_LIVE = f"""
    SELECT t.record_id, r.definition, t.node FROM {{token}} t JOIN {{record}} r ON r.id = t.record_id
    WHERE t.role <> {STANDING} ORDER BY t.record_id, t.id"""


class Outlook(View):
    """What becomes of a process's live records under today's code.

    `current` counts those that are on today's definition. Of the others, `unchanged` would finish as before, `missing`
    would miss a new step, and `held` would stop at a step that is gone. `missed` and `held_at` count the last two kinds
    by step.
    """

    current: int = 0
    unchanged: int = 0
    missing: int = 0
    held: int = 0
    missed: dict[str, int] = {}  # noqa: RUF012
    held_at: dict[str, int] = {}  # noqa: RUF012

    def remarks(self, process: str) -> list[str]:
        """A sentence for each step that records would miss or be held at, with the command that prevents it."""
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


def check_live(engine: Engine) -> dict[str, Outlook]:
    tallies, outlook = dict[str, Counter[tuple[str, str]]](), cache(partial(_outlook, engine))
    with engine.database.read() as link:
        records = (list(tokens) for _, tokens in groupby(link.stream(_LIVE), itemgetter(0)))
        places = Counter((tokens[0][1], tuple(dict.fromkeys(row[2] for row in tokens))) for tokens in records)
    for (definition, steps), count in places.items():
        tally = tallies.setdefault(engine.catalog.by_hash[definition].name, Counter())
        tally.update(dict.fromkeys(outlook(definition, steps), count))
    return {name: _outlook_of(tally) for name, tally in sorted(tallies.items())}


def _outlook(engine: Engine, definition: str, steps: tuple[str, ...]) -> list[tuple[str, str]]:
    old = engine.catalog.by_hash[definition]
    today, steps = engine.catalog.graphs.get(old.name), tuple(step for step in steps if step != UNDO)
    if old is today:
        return [("current", "")]
    ahead = set[str]().union(*map(old.onward_from, steps))
    if gone := sorted(id for id in ahead if isinstance(old.nodes[id], Missing) and old.nodes[id].was != "fallback"):  # type: ignore[attr-defined]
        return [("held", ""), *(("held_at", id) for id in gone)]
    if today:
        way = migration.Way(old, today, {})
        places = [way.successors[id] for id in steps if id in way.successors]
        behind = way.passed([id for id in steps if id in way.successors])
        if missed := [id for id in way.added if id not in behind and any(id in today.onward_from(p) for p in places)]:
            return [("missing", ""), *(("missed", id) for id in missed)]
    return [("unchanged", "")]


def outdated_records(engine: Engine, today: Graph, selection: Mapping[str, Any]) -> list[int]:
    """The selected live records that are not on today's definition."""
    has_other = earlier_definitions(engine, today)
    live = [row[0] for row in select(engine, _ON_OTHER, today.name, today.hash)] if has_other else []
    sql, *parameters = narrowed(engine, Where("x.standing = 0").add("r.id {in}", live), selection).clause()
    return [row[0] for row in select(engine, f"SELECT r.id FROM {RECORDS} WHERE {sql} ORDER BY r.id", *parameters)]


def earlier_definitions(engine: Engine, today: Graph) -> list[str]:
    """The hashes of the other definitions that this process has had."""
    rows = select(engine, "SELECT hash FROM {definition} WHERE process = ? AND hash <> ?", today.name, today.hash)
    return [row[0] for row in rows]


def _outlook_of(tally: Counter[tuple[str, str]]) -> Outlook:
    by_step = {kind: {step: n for (one, step), n in tally.items() if one == kind} for kind in ("missed", "held_at")}
    return Outlook.model_validate({kind: count for (kind, step), count in tally.items() if not step} | by_step)
