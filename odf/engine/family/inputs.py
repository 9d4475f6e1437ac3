"""Keys of inputs that were taken. One can be given again if its transaction was aborted, and nothing of that stands."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import orjson

from odf.engine.commit import seeds
from odf.engine.commit.rows import Txn
from odf.engine.commit.state import State
from odf.engine.family import kin
from odf.engine.family.effects import Kind, Stage
from odf.store import Link

if TYPE_CHECKING:
    from odf.engine.commit.changes import Changes
    from odf.engine.engine import Engine

_ANOTHER = "ON CONFLICT (name) DO UPDATE SET txn_id = excluded.txn_id"
_FAMILIES = """
    WITH RECURSIVE family (top, id) AS (
        SELECT id, id FROM {txn} WHERE id {in}
        UNION ALL SELECT top, x.id FROM {txn} x JOIN family ON x.parent_id = family.id
    )"""
_FINISHED = f"""{_FAMILIES}
    SELECT DISTINCT top, r.definition, h.step FROM family JOIN {{record}} r ON r.txn_id = family.id
    JOIN {{history}} h ON h.record_id = r.id WHERE h.kind IN ('step.completed', 'command.completed')"""
_EFFECTS = f"""
    SELECT top_id, node, stage FROM {{effect}} WHERE top_id {{in}} AND kind IN ('{Kind.STEP}', '{Kind.HANDLER}')"""
_INTAKE = ("take", "acknowledge", "split")


class Aborted(NamedTuple):
    """The last transaction of an input, and the steps whose effects may stand."""

    txn: int
    standing: list[str]


def seen_keys(link: Link, scope: str, keys: list[str]) -> dict[str, int | None]:
    """Those that were taken, each with its transaction if that is known."""
    prefix = _scoped(scope, "")
    rows = link.all("SELECT name, txn_id FROM {seen} WHERE name {in}", [prefix + key for key in keys])
    return {name.removeprefix(prefix): txn for name, txn in rows}


def lock_keys(link: Link, scope: str, keys: list[str]) -> dict[str, int | None]:
    """The same, and nobody else takes a key of this scope until the commit."""
    link.lock_name(f"seen:{scope}")
    return seen_keys(link, scope, keys)


def keep_keys(link: Link, scope: str, taken: Mapping[str, int | None]) -> None:
    if taken:
        link.insert("seen", ("name", "txn_id"), [(_scoped(scope, key), taken[key]) for key in sorted(taken)], _ANOTHER)


def _scoped(scope: str, key: str) -> str:
    return f"{len(scope)}:{scope}{key}"


def aborted(engine: "Engine", link: Link, seen: Mapping[str, int | None]) -> dict[str, Aborted]:
    """The keys whose business ended in an abort."""
    lines = {key: [txn] for key, txn in seen.items() if txn}
    ended, unsure = dict[str, list[int]](), lines
    while unsure:  # through the transactions that have taken over
        sql = "SELECT id, data, status FROM {txn} WHERE id {in} AND ended IS NOT NULL AND live = 0"
        rows = link.all(sql, [line[-1] for line in unsure.values()])
        found = {number: (State(data).get(kin.Recovered), status) for number, data, status in rows}
        last = {key: found[line[-1]] for key, line in unsure.items() if line[-1] in found}
        ended |= {key: unsure[key] for key, (next, status) in last.items() if not next and status == "ABORTED"}
        unsure = {key: [*unsure[key], next.successor] for key, (next, _) in last.items() if next}
    standing = _standing(engine, link, {txn: line[-1] for line in ended.values() for txn in line}) if ended else {}
    return {key: Aborted(line[-1], sorted(standing.get(line[-1], ()))) for key, line in ended.items()}


def free(changes: "Changes", ended: Mapping[str, Aborted]) -> dict[str, Txn]:
    """Those that can be given again, locked. Once one is, its aborted transaction can't be recovered as well."""
    txns = {txn.id: txn for txn in changes.txns([one.txn for one in ended.values() if not one.standing])}
    return {
        key: txns[one.txn] for key, one in ended.items() if one.txn in txns and kin.Recovered not in txns[one.txn].data
    }


def seed_for(scope: str, key: str, earlier: Txn | None, row: str = "{}") -> str:
    """An input that is given again after a restore gets its old idempotency keys, and after an abort new ones.

    A submitted `row` that was corrected gets new ones too. A monitor's variables have no part in it: they say where
    the input lies, which changes when a mail is put back or a folder moves.
    """
    content = orjson.dumps(orjson.loads(row), option=orjson.OPT_SORT_KEYS).decode()
    return (
        seeds.derive(earlier.seed, "again", content) if earlier else seeds.derive("input", content, _scoped(scope, key))
    )


def replace(changes: "Changes", old: Txn, new: int) -> None:
    old.data.put(kin.Recovered(new))
    changes.save(old)


def _standing(engine: "Engine", link: Link, lasts: dict[int, int]) -> dict[int, set[str]]:
    """A step that has no row among the effects is known from the history."""
    standing, undone = dict[int, set[str]](), set[tuple[int, str]]()
    for top, step, stage in link.all(_EFFECTS, list(set(lasts.values()))):
        if stage == Stage.UNDONE:
            undone.add((top, step))
        elif stage != Stage.OPEN:
            standing.setdefault(top, set()).add(step)
    for txn, definition, step in link.all(_FINISHED, list(lasts)):
        node = engine.catalog.by_hash[definition].nodes[step]
        is_harmless = (node.read_only and node.kind != "missing") or node.kind in _INTAKE
        if not is_harmless and (lasts[txn], step) not in undone:
            standing.setdefault(lasts[txn], set()).add(step)
    return standing
