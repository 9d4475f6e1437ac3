"""The one set of filters behind every list, export and action."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime
from string import ascii_letters, digits
from typing import Any, TypedDict, get_args

from odf.app.models import RecordState
from odf.app.queries import previews
from odf.app.queries.lookup import NotFound
from odf.app.queries.sql import Where, select
from odf.core import UsageError
from odf.engine import FAILED, HELD, READY, RUNNING, STANDING, WAITING, Engine, unknown

STATES: dict[int, RecordState] = {
    FAILED: "failed",
    RUNNING: "running",
    READY: "ready",
    WAITING: "waiting",
    HELD: "waiting",
}
RECORDS = "{record} r JOIN {txn} x ON x.id = r.txn_id"
_LOWEST_STATE = "(SELECT min(state) FROM {token} u WHERE u.record_id = t.id) BETWEEN ? AND ?"
# A main token without children is its record's only one, so most rows are told apart without a second look-up.
_IN_STATE = f"CASE WHEN t.pending = 0 THEN t.state BETWEEN ? AND ? ELSE {_LOWEST_STATE} END"
_LIVE = "SELECT id FROM {record} WHERE outcome IS NULL AND process {in}"
_TIMED = {"at risk": f"{_LIVE} AND at_risk <= ? AND due + 0 > ?", "late": f"{_LIVE} AND due <= ?"}
_WORD = f"'{ascii_letters}{digits} _.-'"
WAITS_FOR = f"""
    CASE WHEN state = {HELD} THEN 'family'
    WHEN wait_key IS NOT NULL THEN substr(wait_key, 1, length(wait_key) - length(ltrim(wait_key, {_WORD})))
    WHEN pending > 0 OR due IS NULL THEN 'children' WHEN attempt > 0 THEN 'retry' ELSE 'timer' END"""
"""One word for why a token rests. A wait key starts with it."""
BY_RECORD = "CASE WHEN id = record_id AND pending = 0 THEN 0 ELSE record_id END"
RECORD_COUNT = "sum(CASE WHEN whose = 0 THEN tokens ELSE 1 END)"
"""Counts records from their `tokens`, grouped by `BY_RECORD` as `whose`. Most have one, so this beats `DISTINCT`."""
WAITS_ITSELF = f"state >= {WAITING} AND (role <> {STANDING} OR attempt > 0) AND (pending = 0 OR wait_key IS NOT NULL)"
"""The tokens that wait, without idle monitors and those that only hold others."""
_FAILED_WITH = "r.id IN (SELECT record_id FROM {{error}} WHERE resolution IS NULL AND {} = ?)"


class Filters(TypedDict, total=False):
    """The keywords that choose records, for a list or an action. A record must meet all that are not `None`.

    - `step` is where it is now. `state` and `waits_for` are what it does, at that step if one is given.
    - `status` and `reference` are its transaction's.
    - `code` and `group` are those of one of its open errors.
    - `batch` is the name or the id of its submission.
    - `since` and `until` bound the time at which it started.
    - `timing` is `at risk` or `late`.
    - `where` has variables and their values, which are compared as text.
    - `previewed` comes from a dry run's result, and keeps to the transactions that the dry run would have taken.
    """

    step: str | None
    state: str | None
    waits_for: str | None
    status: str | None
    reference: str | None
    timing: str | None
    code: str | None
    group: str | None
    batch: str | None
    since: datetime | None
    until: datetime | None
    where: Mapping[str, Any] | None
    previewed: str | None


class Selection(Filters, total=False):
    """All of `Filters`, and the `process`."""

    process: str | None


def given(selection: Mapping[str, Any]) -> dict[str, Any]:
    """Without the filters that are left out."""
    if odd := [name for name in selection if name not in Selection.__annotations__]:
        raise unknown("filter", odd[0], list(Selection.__annotations__))
    return {name: value for name, value in selection.items() if value is not None and value != {}}


def narrowed(engine: Engine, where: Where, selection: Mapping[str, Any], by_token: bool = False) -> Where:
    """Adds conditions on `RECORDS`. With `by_token`, the record's main token is joined as `t`."""
    chosen = given(selection)
    state, timing, since, until = map(chosen.get, ("state", "timing", "since", "until"))
    if state is not None and state not in get_args(RecordState):
        raise unknown("state", state, list(get_args(RecordState)))
    if timing is not None and timing not in _TIMED:
        raise unknown("timing", timing, list(_TIMED))
    for bound in (since, until):
        if not isinstance(bound, datetime | None):
            raise UsageError(f"since and until are datetimes, not {bound!r}")
    where.add("r.process || '' = ?", known_process(engine, chosen.get("process")))  # not by its index
    where.add("x.status = ? AND x.standing = 0", chosen.get("status")).add("x.reference = ?", chosen.get("reference"))
    where.add("r.started >= ?", since).add("r.started < ?", until)
    live = [number for number, name in STATES.items() if name == state]
    if is_placed := bool(chosen.keys() & {"step", "waits_for"}):
        tokens = Where().add("node = ?", chosen.get("step"))
        tokens.add(f"{WAITS_ITSELF} AND {WAITS_FOR} = ?", chosen.get("waits_for"))
        if live:  # not as parameters, for which PostgreSQL's reused plan would expect few tokens
            tokens.add(f"state BETWEEN {live[0]} AND {live[-1]}")
        sql, *parameters = tokens.clause()
        where.add(f"r.id IN (SELECT record_id FROM {{token}} WHERE {sql})", *parameters)
    where.add(_FAILED_WITH.format("code"), chosen.get("code"))
    where.add(_FAILED_WITH.format("cause"), full_group(engine, chosen["group"]) if "group" in chosen else None)
    where.add("x.batch_id {in}", batch_numbers(engine, chosen["batch"]) if "batch" in chosen else None)
    where.add("x.id {in}", previews.unpack(chosen["previewed"]) if "previewed" in chosen else None)
    for name, value in chosen.get("where", {}).items():
        where.add("{has_variable}", str(name), _as_text(value))
    if timing:
        now = engine.clock.time()
        where.add(f"r.id IN ({_TIMED[timing]})", engine.catalog.names, *[now] * _TIMED[timing].count("?"))
    if live and not is_placed:
        test = _IN_STATE if by_token else f"EXISTS (SELECT 1 FROM {{token}} t WHERE t.id = r.id AND {_IN_STATE})"
        where.add(test, *[live[0], live[-1]] * 2)
    elif state and not live:
        where.add(f"r.outcome = '{state}'")
    return where


def of_records(engine: Engine, where: Where, column: str, selection: Mapping[str, Any]) -> Where:
    """Keeps the rows of another table whose record, in `column`, is selected."""
    if given(selection):
        sql, *parameters = narrowed(engine, Where(f"r.id = {column}"), selection).clause()
        where.add(f"EXISTS (SELECT 1 FROM {RECORDS} WHERE {sql})", *parameters)
    return where


def of_errors(engine: Engine, where: Where, selection: Mapping[str, Any]) -> Where:
    """Adds conditions on errors, called `e`. Each has its own process, step, code and group."""
    chosen = given(selection)
    where.add("e.process = ?", known_process(engine, chosen.pop("process", None)))
    where.add("e.step = ?", chosen.pop("step", None)).add("e.code = ?", chosen.pop("code", None))
    where.add("e.cause = ?", full_group(engine, chosen.pop("group")) if "group" in chosen else None)
    return of_records(engine, where, "e.record_id", chosen)


def known_process(engine: Engine, name: str | None) -> str | None:
    if name is not None and name not in engine.catalog.names:
        raise unknown("process", name, engine.catalog.names)
    return name


def full_group(engine: Engine, prefix: str) -> str:
    sql = "SELECT cause FROM {error} WHERE resolution IS NULL AND cause > ? AND cause < ? ORDER BY cause LIMIT 1"
    prefix = prefix.strip().lower()
    first = select(engine, sql.replace(">", ">="), prefix, prefix + "g")
    if not first or not prefix:
        raise NotFound(f"no open errors are in a group that starts with '{prefix[:80]}'")
    if select(engine, sql, first[0][0], prefix + "g"):
        raise UsageError(f"'{prefix}' is the start of several groups; give more of it")
    return str(first[0][0])


def batch_numbers(engine: Engine, name: str) -> list[int]:
    with engine.database.read() as link:
        named = link.column("SELECT id FROM {batch} WHERE name = ?", name)
        candidates = engine.ids.candidates(name, link.highest_number()) if len(name) >= 8 else []
        if found := named or link.column("SELECT id FROM {batch} WHERE id {in}", candidates):
            return found
    raise NotFound(f"no batch has the name or id '{name[:80]}'; see `odf batches`")


def _as_text(value: Any) -> str:
    return (
        str(value).lower() if isinstance(value, bool) else value.isoformat() if isinstance(value, date) else str(value)
    )


def listed(names: Sequence[str]) -> list[str]:
    """One name by itself is not a list of its letters."""
    return [names] if isinstance(names, str) else list(names)
