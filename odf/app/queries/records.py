"""Lists of records and transactions."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, Unpack

from odf.app.models import Position, Record
from odf.app.queries.lookup import find, number_of
from odf.app.queries.selection import RECORDS, STATES, WAITS_FOR, Filters, Selection, given, known_process, narrowed
from odf.app.queries.sql import Where, mask, select
from odf.core import values
from odf.core.clock import moment
from odf.core.transaction import Transaction
from odf.engine import FAILED, WAITING, Engine, read_transactions
from odf.store.database import Row

_RECORDS = """
    SELECT r.id, r.process, outcome, variables, txn_id, standing, reference, status, r.started, r.ended, definition,
           x.parent_id, r.due, at_risk
    FROM {record} r JOIN {txn} x ON x.id = r.txn_id """
_SHOWN = f"(x.standing = 0 OR EXISTS (SELECT 1 FROM {{token}} s WHERE s.id = r.id AND s.state = {FAILED}))"
_RARER = 2  # a process that is this much rarer than a status is the cheaper place to start a search for both
_NOT_COMPLETED = "x.status <> 'COMPLETED'"  # lets the database use the index that leaves those out
_BY_TOKEN = "JOIN {token} t ON t.id = r.id"


def list_records(
    engine: Engine, process: str | None, limit: int | None, after: str | None, newest_first: bool,
    **filters: Unpack[Filters],
) -> list[Record]:  # fmt: skip
    chosen, state, status = given(filters), filters.get("state"), filters.get("status")
    live = state in STATES.values() and not chosen.keys() & {"step", "waits_for"}
    where = narrowed(engine, Where() if chosen.keys() & {"status", "waits_for"} else Where(_SHOWN), filters, live)
    where.add("x.started < ?", filters.get("until") if status else None)  # it follows, and saves later look-ups
    # The order names the table or index that narrows this search most, so that the database starts there.
    of_process = "r.process || '' = ?"  # not by its index
    if live or state == "aborted" or chosen.keys() & {"reference", "step", "waits_for", "timing", "code", "group"}:
        order = ["t.id" if live else "r.id"]
    elif "batch" in chosen:
        order = ["x.id", "r.id"]
    elif status not in (None, "COMPLETED"):
        order = ["x.id", "r.id"]
        if process and _total(engine, ["completed", "aborted"], process) * _RARER < _total(engine, ["status"], status):
            where.add("x.id IN (SELECT txn_id FROM {record} WHERE process = ?)", process)
        else:
            where.add(_NOT_COMPLETED)
    elif chosen.keys() & {"since", "until"}:
        order = ["r.started", "r.id"]
    else:
        order, of_process = ["r.id"], "r.process = ?"
    where.add(of_process, known_process(engine, process))
    page = where.page(_place(engine, after, order), newest_first, limit)
    return records_where(engine, *page, join=_BY_TOKEN if live else "")


def get_record(engine: Engine, id: object) -> Record:
    return records_where(engine, "r.id = ?", find(engine, id, "record").number)[0]


def references_of(engine: Engine, records: Iterable[str]) -> dict[str, str | None]:
    sql = "SELECT r.id, reference FROM {record} r JOIN {txn} x ON x.id = r.txn_id WHERE r.id {in}"
    rows = select(engine, sql, [number_of(engine, record) for record in records])
    return {engine.ids.public(number): mask(engine, reference) for number, reference in rows}


def list_transactions(
    engine: Engine, stranded: bool, limit: int | None, after: str | None, newest_first: bool,
    **selection: Unpack[Selection],
) -> list[Transaction]:  # fmt: skip
    status, reference = selection.pop("status", None), selection.pop("reference", None)
    where = Where("x.stranded = 1") if stranded else Where()
    where.add("x.status = ?", status).add("x.reference = ?", reference)
    if given(selection):
        sql, *parameters = narrowed(engine, Where(), selection).clause()
        where.add(f"x.id IN (SELECT x.id FROM {RECORDS} WHERE {sql})", *parameters)
    if status not in (None, "COMPLETED") and not (reference or stranded):
        where.add(_NOT_COMPLETED)
    page = where.page({"x.id": number_of(engine, after)}, newest_first, limit)
    return transactions_where(engine, *page)


def _total(engine: Engine, kinds: list[str], name: str | None) -> int:
    sql = "SELECT sum(amount) FROM {tally} WHERE minute = 0 AND kind {in} AND name = ?"
    return int(select(engine, sql, kinds, name)[0][0] or 0)


def transactions_where(engine: Engine, where: str, *parameters: Any) -> list[Transaction]:
    found = read_transactions(engine, where, *parameters)
    for transaction in found:
        transaction.reference = mask(engine, transaction.reference)
    return found


def _place(engine: Engine, after: str | None, order: list[str]) -> dict[str, Any]:
    number = number_of(engine, after)
    if number is None or len(order) == 1:
        return dict.fromkeys(order, number)
    [(txn, started)] = select(
        engine, "SELECT txn_id, started FROM {record} WHERE id = ?", find(engine, after, "record").number
    )
    return dict(zip(order, (started if "r.started" in order else txn, number), strict=True))


def records_where(engine: Engine, where: str, *parameters: Any, join: str = "") -> list[Record]:
    rows = select(engine, f"{_RECORDS} {join} WHERE {where}", *parameters)
    positions = _positions(engine, [row[0] for row in rows if row[2] is None])
    if ended := [row[0] for row in rows if row[2] is None and row[0] not in positions]:  # between the two reads
        again = {row[0]: row for row in select(engine, _RECORDS + "WHERE r.id {in}", ended)}
        rows = [again.get(row[0], row) for row in rows]
    return [_record(engine, row, positions[row[0]]) for row in rows]


def _record(engine: Engine, row: Row, positions: list[Position]) -> Record:
    number, process, outcome, variables, txn, standing, reference, status, started, ended, definition = row[:-3]
    (parent, due, at_risk), now = row[-3:], engine.clock.time()
    public = engine.ids.public
    return Record(
        id=public(number), process=process, state=outcome or positions[0].state,
        step=positions[0].step if positions else None, variables=mask(engine, values.decode(variables)),
        transaction=None if standing else public(txn), reference=mask(engine, reference),
        status=None if standing else status, started=moment(started), ended=ended and moment(ended),
        parent=parent and public(parent), positions=positions, definition=definition, due=due and moment(due),
        timing=None if outcome or due is None else "late" if due <= now else "at risk" if at_risk <= now else None,
    )  # fmt: skip


def _positions(engine: Engine, records: list[int]) -> dict[int, list[Position]]:
    sql = f"SELECT record_id, node, state, {WAITS_FOR}, due FROM {{token}} WHERE record_id {{in}}"
    positions = defaultdict(list)
    order = "ORDER BY state, pending, id DESC"  # an activity starts after its boundary events, and comes first
    for record, node, state, reason, due in select(engine, f"{sql} {order}", records):
        reason = reason if state >= WAITING else None
        position = Position(step=node, state=STATES[state], waits_for=reason, due=due and moment(due))
        positions[record].append(position)
    return positions
