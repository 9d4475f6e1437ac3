"""Transactions that were on their way to an end. Format 1 held their family; format 2 stops each token."""

from odf.store.format1.pieces import waiting_parent
from odf.store.format1.rows import (
    EXEMPT,
    FINAL,
    HELD,
    READY,
    RUNNING,
    UNDO,
    WAITING,
    Data,
    Family,
    Record,
    Source,
    Token,
    Txn,
)

_STOPPING = "stopping"


def complete_children(family: Family) -> None:
    """An independent child that has finished no longer stays open for its join, so no abort can take it back."""
    for txn in family.txns.values():
        is_finished = txn.id == txn.root_id and not txn.live and txn.status not in FINAL and "ending" not in txn.old
        if not (is_finished and (parent := waiting_parent(family, txn))):
            continue
        if parent.old["joined"] or txn.status in ("IN_PROGRESS", txn.old.get("inherited")):
            family.statuses.update({txn.status: -1})
            family.statuses.update({"COMPLETED": 1})
            txn.status, txn.stranded = "COMPLETED", 0
            txn.ended = max(record.ended or 0 for record in txn.records)
            txn.new.pop("undos", None)
        else:
            txn.stranded = 1


def carry_on(source: Source, family: Family) -> None:
    aborted = {txn.id for txn in family.txns.values() if "ending" in txn.old}
    for txn in family.txns.values():
        if txn.id not in aborted or "ending" in txn.new:
            continue
        if carrier := next((token for token in _tokens([txn]) if "aborts" in token.old), None):
            _end(family, txn, [one for one in txn.members() if one.root_id == txn.root_id])["spared"] = carrier.id
        else:
            aborted |= {one.id for one in txn.members() if one.id == one.root_id and one.is_open}
            _stop_all(source, family, txn)
    lifted = {txn.id for txn in family.txns.values() if txn.hold in ("abort", "drain")}
    for number in lifted:
        family.txns[number].hold = None
    for token in family.tokens.values():
        if token.state == HELD and token.record.txn.root_id in lifted:
            token.state = READY


def _tokens(txns: list[Txn]) -> list[Token]:
    return [token for txn in txns for record in txn.records for token in record.tokens]


def _end(family: Family, txn: Txn, members: list[Txn]) -> Data:
    for member in members:
        operator = family.txns[txn.root_id].old.get("aborted_by")
        member.new["ending"] = {"status": "ABORTED", "by": txn.id, "operator": operator}
    ending: Data = txn.new["ending"]
    return ending


def _stop_all(source: Source, family: Family, txn: Txn) -> None:
    """The abort was waiting for running steps. Its undos begin when the last of its records has come to rest."""
    takes_all = txn.status not in FINAL
    members = [
        one for one in txn.members() if one.root_id == txn.root_id or (takes_all and family.txns[one.root_id].is_open)
    ]
    tops = [token for token in _tokens(members) if token.parent_id is None] or [_new_token(source, family, txn)]
    _end(family, txn, members)["waiting"] = len(tops)
    for token in tops:
        _stop(token)
        token.new["stopped"]["then"] = {"kind": "at rest", "fields": {"ended": txn.id}}


def _stop(token: Token) -> None:
    """A token with nothing below it gets a timer that is due, at which the engine sees to it."""
    token.new["stopped"] = {"outcome": "aborted"}
    if "undo" in token.old:
        return  # an undo that has begun is finished first
    token.new.pop("children", None)
    token.new.pop("delayed", None)
    token.pending = len(token.children)
    for child in token.children:
        _stop(child)
    if token.state != RUNNING:
        token.state, token.wait_key, token.due = WAITING, _STOPPING, None if token.children else 0.0


def _new_token(source: Source, family: Family, txn: Txn) -> Token:
    """Its own records have ended meanwhile, so the abort needs another to carry it."""
    last, number, link = txn.records[-1], source.number(), source.link
    link.run(
        "INSERT INTO {record} (id, process, definition, txn_id, started, variables)"
        " SELECT ?, process, definition, txn_id, ended, variables FROM {record} WHERE id = ?", number, last.id,
    )  # fmt: skip
    row = {
        "id": number, "process": last.process, "node": UNDO, "queue": "default", "state": WAITING, "version": 0,
        "attempt": 0, "number_seed": 0, "pending": 0, "role": EXEMPT, "record_id": number, "root_id": txn.root_id,
        "priority": 0,
    }  # fmt: skip
    link.insert("token", tuple(row), [tuple(row.values())])
    txn.live += 1
    record = Record(number, last.process, last.definition, None, txn, txn.seed)
    token = Token(number, last.process, UNDO, WAITING, None, None, 0, 0, 0, EXEMPT, None, txn.seed, {}, record)
    family.tokens[number] = token
    return token
