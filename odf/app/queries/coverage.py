"""What an action on errors would cover, and which actions an error would refuse. It only reads."""

from collections.abc import Sequence
from typing import Any

from odf.app.models import ErrorsAtStep
from odf.app.queries.lookup import find, find_each, number_of
from odf.app.queries.selection import of_errors
from odf.app.queries.sql import Where, select
from odf.core.view import View
from odf.engine import EXEMPT, Doubt, Ending, Engine, Rewind, State, stopping, undo_log

_ROOTS = "SELECT root_id FROM {{error}} e WHERE {}"
_LIVE = "SELECT count(*) FROM {{token}} WHERE id = record_id AND root_id IN ({})"
# Children that wait for their join with no record left, and the records of independent ones.
_BELOW = """
    WITH RECURSIVE roots (id) AS ({}), below (id) AS (
        SELECT id FROM {{txn}} WHERE parent_id IS NOT NULL AND parent_id IN (SELECT id FROM roots)
        UNION SELECT x.id FROM {{txn}} x JOIN below ON x.parent_id = below.id
    ) SELECT sum(CASE WHEN live = 0 THEN 1 WHEN root_id IN (SELECT id FROM roots) THEN 0 ELSE live END)
    FROM {{txn}} WHERE id IN (SELECT id FROM below) AND (live > 0 OR ended IS NULL)"""
_STRANDED = "SELECT 1 FROM {record} r JOIN {txn} x ON x.id = r.txn_id WHERE r.id = ? AND x.ended IS NULL"
_TOKENS = """
    SELECT e.id, definition, node, role, t.data, root.data FROM {error} e JOIN {token} t ON t.id = e.token_id
    JOIN {record} r ON r.id = t.record_id JOIN {txn} root ON root.id = t.root_id WHERE e.id {in}"""


class Coverage(View):
    """What an action on some open errors would take.

    `places` counts the errors at each step, the most first. `newest` is the id of the last that opened: give it to the
    action as `up_to`, so that it takes no later one. If `families` was asked for, `ending` counts the records that an
    abort would end.
    """

    places: list[ErrorsAtStep]
    newest: str | None
    ending: int

    @property
    def count(self) -> int:
        """How many errors there are in all."""
        return sum(place.count for place in self.places)


def coverage(
    engine: Engine, ids: Sequence[object] | None, group: str | None, in_doubt: bool, families: bool
) -> Coverage:
    where = of_errors(engine, Where("resolution IS NULL"), {"group": group})
    where.add("id {in}", None if ids is None else [one.number for one in find_each(engine, ids, "error")])
    sql, *parameters = where.add("in_doubt = ?", int(in_doubt) or None).clause()
    counts = f"SELECT process, step, count(*), max(id) FROM {{error}} e WHERE {sql} GROUP BY cause, process, step"
    rows, places = select(engine, counts, *parameters), dict[tuple[str, str], int]()
    for process, step, count, _ in rows:
        places[process, step] = places.get((process, step), 0) + count
    return Coverage(
        places=[
            ErrorsAtStep(process=at[0], step=at[1], count=n) for at, n in sorted(places.items(), key=lambda p: -p[1])
        ],
        newest=engine.ids.public(max(row[3] for row in rows)) if rows else None,
        ending=_ending(engine, _ROOTS.format(sql), parameters) if families and rows else 0,
    )


def family_size(engine: Engine, record: object) -> int:
    roots = "SELECT root_id FROM {record} r JOIN {txn} x ON x.id = r.txn_id WHERE r.id = ?"
    number = find(engine, record, "record").record
    return _ending(engine, roots, [number]) or len(select(engine, _STRANDED, number))


def refusals(engine: Engine, errors: Sequence[str]) -> dict[str, set[str]]:
    refused = {id: set[str]() for id in errors}
    rows = select(engine, _TOKENS, [number_of(engine, id) for id in errors]) if errors else []
    for number, definition, step, role, own, family in rows:
        node, data = engine.catalog.by_hash[definition].nodes[step], State(own)
        ending = State(family).get(Ending)
        is_stopped = stopping.Stopped in data or (stopping.Stopping in data and node.kind != "missing")
        only_retries = is_stopped and undo_log.Undoing not in data
        stands_for_an_undo = role == EXEMPT and node.kind == "missing"
        must_run = Rewind in data or (node.unskippable and not stands_for_an_undo)
        actions = {
            "skip": must_run and Doubt not in data and not only_retries,
            "abort": ending and ending.status == "ABORTED",
        }
        refused[engine.ids.public(number)] = {action for action, refuses in actions.items() if refuses}
    return refused


def _ending(engine: Engine, roots: str, parameters: list[Any]) -> int:
    statements = (_LIVE.format(roots), _BELOW.format(roots))
    return sum(int(select(engine, sql, *parameters)[0][0] or 0) for sql in statements)
