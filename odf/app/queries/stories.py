"""One transaction in full: where it stands, what happened to it, and what its family has to do with that."""

from odf.app.models import Record, Story, TransactionState
from odf.app.queries.entities import entities_of
from odf.app.queries.errors import errors_where
from odf.app.queries.files import files_where
from odf.app.queries.history import events_where
from odf.app.queries.inbox import tasks_where
from odf.app.queries.lookup import find
from odf.app.queries.output import read_output
from odf.app.queries.records import records_where, transactions_where
from odf.app.queries.sql import mask, select
from odf.core import ErrorEntity, Event
from odf.engine import STILL_OPEN, Engine, State, kin, succession

MAX_FAMILY = 200
_MAX_ERRORS = 50
_WORST_FIRST = ("failed", "running", "ready", "waiting")
_TXN = """
    SELECT x.id, parent_id, root_id, status, stranded, data FROM {record} r JOIN {txn} x ON x.id = txn_id
    WHERE r.id = ?"""
_SIBLINGS = "SELECT id FROM {txn} WHERE parent_id = ? AND root_id = ? AND id <> ? ORDER BY id LIMIT ?"
_FAILS_BELOW = f"""
    SELECT 1 FROM {{error}} WHERE root_id = ? AND {STILL_OPEN} AND txn_id <> ?
    AND (root_id = ? OR txn_id {{in}}) LIMIT 1"""
_OF_TXNS = "record_id IN (SELECT id FROM {record} WHERE txn_id {in}) AND notable = 1"


def show(engine: Engine, id: object) -> Story:
    public = engine.ids.public
    number = find(engine, id, "record", "error", "manual").record
    [(txn, parent, root, status, stranded, text)] = select(engine, _TXN, number)
    records, data = records_where(engine, "txn_id = ? ORDER BY r.id", txn), State(text)
    numbers = [engine.ids.number(record.id) for record in records]
    relatives = "(x.id = ? OR x.parent_id {in}) AND x.id <> ? ORDER BY x.id LIMIT ?"
    family = transactions_where(engine, relatives, parent or txn, [txn, parent or txn], txn, MAX_FAMILY)
    children = [engine.ids.number(one.uuid) for one in family if one.parent_uuid == public(txn)]
    family_errors = _family_errors(engine, txn, [root, *children]) if family else []
    history = events_where(engine, "record_id {in} ORDER BY id", numbers)
    current, ending = _current(engine, records, txn), data.get(kin.Ending)
    fails_below = bool(children and select(engine, _FAILS_BELOW, root, txn, txn, children))
    is_aborting = bool(ending and ending.status == "ABORTED")
    above = [one for one in dict.fromkeys((parent, root)) if one not in (None, txn)]
    origins = (event.detail.get("aborted") or event.detail.get("of") for event in history if _is_sequel(event))
    of_records = "root_id = ? AND record_id {in}"
    return Story(
        state=_state(current, status, bool(stranded), fails_below, is_aborting),
        current=current.id,
        record=records[numbers.index(number)],
        transaction=next(iter(transactions_where(engine, "x.id = ?", txn)), None),
        records=records,
        family=family,
        follows=next(origins, None),
        followed_by=public(data[kin.Recovered].successor) if kin.Recovered in data else None,
        recoverable=_is_recoverable(engine, txn),
        history=history,
        related=_related(engine, records, children, family_errors, above, root) if family else [],
        output=read_output(engine, numbers),
        errors=errors_where(engine, f"e.{of_records} ORDER BY e.id", root, numbers),
        family_errors=family_errors,
        tasks=tasks_where(engine, f"m.{of_records} ORDER BY m.id", root, numbers),
        files=files_where(engine, "record_id {in} ORDER BY id", numbers),
        entities=mask(engine, entities_of(engine, public(txn))),
    )


def _current(engine: Engine, records: list[Record], txn: int) -> Record:
    """The live record that most needs a look, the innermost call first; or else the one that the work ended in."""
    if live := [record for record in reversed(records) if record.state in _WORST_FIRST]:
        return min(live, key=lambda record: _WORST_FIRST.index(record.state))
    sql = "SELECT id FROM {record} WHERE txn_id = ? AND caller IS NOT NULL"
    called = {engine.ids.public(row[0]) for row in select(engine, sql, txn)} if records[1:] else set()
    own = [record for record in records if record.id not in called] or records
    aborted = [record for record in own if record.state == "aborted" and record.status == "ABORTED"]
    return (aborted or own[-1:])[0]


def _family_errors(engine: Engine, txn: int, roots: list[int]) -> list[ErrorEntity]:
    """The open ones first."""
    chosen = "SELECT id FROM {error} WHERE root_id {in} AND txn_id <> ? ORDER BY resolution IS NOT NULL, id LIMIT ?"
    return errors_where(engine, f"e.id IN ({chosen}) ORDER BY resolution IS NOT NULL, e.id", roots, txn, _MAX_ERRORS)


def _related(
    engine: Engine, records: list[Record], children: list[int], errors: list[ErrorEntity], above: list[int], root: int
) -> list[Event]:
    """Its children's errors and what operators did about them, any abort of the family, and undos of its steps."""
    ids = engine.ids
    failed = [ids.number(error.transaction) for error in errors if error.transaction]
    below = children if above else [*children, *failed]
    sql = f"{_OF_TXNS} AND (actor IS NOT NULL OR kind = 'error.opened') ORDER BY id LIMIT {MAX_FAMILY}"
    events = events_where(engine, sql, below) if below else []
    if above:
        aborts = f"{_OF_TXNS} AND kind = 'operator.abort' ORDER BY id LIMIT 1"
        siblings = [row[0] for row in select(engine, _SIBLINGS, above[0], root, ids.number(records[0].id), MAX_FAMILY)]
        events += events_where(engine, aborts, [one for one in (*above, *failed, *siblings) if one not in below])
        for record in records:
            undos = f"{_OF_TXNS} AND kind = 'step.undone' AND detail LIKE ? ORDER BY id"
            events += events_where(engine, undos, above, f'%"of":"{record.id}"%')
    return sorted(events, key=lambda event: event.id or 0)


def _is_recoverable(engine: Engine, txn: int) -> bool:
    with engine.database.read() as link:
        return succession.why_not_recoverable(link, engine.ids, txn) is None


def _is_sequel(event: Event) -> bool:
    return event.kind in ("operator.recover", "operator.rerun")


def _state(current: Record, status: str, stranded: bool, fails_below: bool, is_aborting: bool) -> TransactionState:
    is_live = current.state in _WORST_FIRST
    if not current.transaction:  # a monitor's
        return current.state
    if status == "ABORTED" and not is_live:
        return "aborted"
    if is_live and (current.state == "failed" or fails_below):
        return "failed"
    if is_aborting:
        return "aborting"
    if is_live:
        return current.state
    return "completed" if status == "COMPLETED" else "stranded" if stranded else "waiting"
