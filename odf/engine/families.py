"""How transactions end: completion, split children, holds and aborts."""

from typing import TYPE_CHECKING

from odf.core.transaction import FINAL
from odf.engine.rows import EXEMPT, HELD, READY, RUNNING, STANDING, Data, Token, Txn

if TYPE_CHECKING:
    from odf.engine.changes import Changes

ABORTING = "abort"
DRAINING = "drain"
"""A child is to be aborted, and steps of it may still be running."""
UNDO = "(undo)"
_SUBTREE = """
    WITH RECURSIVE below (id) AS (
        SELECT id FROM {txn} WHERE parent_id = ? UNION ALL SELECT x.id FROM {txn} x JOIN below ON x.parent_id = below.id
    ) SELECT id FROM below"""
_BUSY = f"""
    SELECT DISTINCT root_id FROM {{token}}
    WHERE root_id {{in}} AND (state = {RUNNING} OR state = {READY} AND (role = {EXEMPT} OR data LIKE ?))"""


def set_status(changes: "Changes", txn: Txn, status: str) -> bool:
    """Change the status without telling listeners. A final one never changes."""
    if status == txn.status or txn.status in FINAL:
        return False
    if not txn.standing:
        changes.tally[0, "status", txn.status] -= 1
        changes.tally[0, "status", status] += 1
    txn.status = status
    if status in FINAL:
        txn.ended, txn.stranded = changes.now, 0
    changes.changed_txns[txn.id] = txn
    return True


def enter_status(changes: "Changes", txn: Txn, status: str, token: Token | None) -> None:
    """Change the status as a step does, so that monitors fire."""
    if status == "ABORTED":
        abort(changes, txn)
    elif not txn.data.get("ending") and set_status(changes, txn, status):
        changes.log("status.changed", token, status=status)
        for listener in changes.engine.listeners:
            listener.status_changed(changes, txn, token)


def end_record(changes: "Changes", token: Token, outcome: str) -> None:
    record = token.record
    txn = record.txn
    if txn.data.get("ending") == "ABORTED" and token.role != EXEMPT:
        outcome = "aborted"
    record.outcome, record.ended = outcome, changes.now
    txn.live -= 1
    changes.changed_records[record.id], changes.changed_txns[txn.id] = record, txn
    if token.role == STANDING:
        return
    changes.count(outcome, record.process)
    changes.log_record(f"record.{outcome}", record)
    if not txn.live and not txn.data.get("ending"):
        for listener in changes.engine.listeners:
            listener.emptied(changes, token)
    if not txn.live and not txn.data.get("ending"):
        if not arrive(changes, txn):
            _close(changes, txn, joined=False)
        _tell_finished(changes, txn)


def _close(changes: "Changes", txn: Txn, joined: bool) -> None:
    if joined or txn.status in ("IN_PROGRESS", txn.data.get("inherited")):
        set_status(changes, txn, "COMPLETED")
    txn.stranded = int(txn.status not in FINAL)
    changes.changed_txns[txn.id] = txn
    if not txn.stranded and txn.data.pop("undos", None):
        changes.query("DELETE FROM {undo} WHERE root_id = ?", txn.id)


def _tell_finished(changes: "Changes", txn: Txn) -> None:
    for listener in changes.engine.listeners:
        listener.finished(changes, txn)


# Split children. The parent's token waits with `first_child` in its data, which tells one split from the next.


def _waiting_parent(changes: "Changes", child: Txn) -> Token | None:
    parent = changes.token(child.data["parent_token"]) if "parent_token" in child.data else None
    return parent if parent and parent.data.get("first_child", child.id + 1) <= child.id else None


def arrive(changes: "Changes", child: Txn) -> bool:
    """Count a child as there, once. False if no parent waits for it."""
    parent = _waiting_parent(changes, child)
    if parent and not child.data.get("arrived"):
        child.data["arrived"] = True
        parent.pending -= 1
        changes.save(child)
        changes.save(parent)
        if not parent.pending:
            changes.wake(parent)
    return parent is not None


def await_again(changes: "Changes", child: Txn) -> None:
    """A child that was counted as failed runs again. If its join has not been reached, the join waits for it."""
    parent = _waiting_parent(changes, child)
    if parent and parent.pending and child.data.pop("arrived", False):
        parent.pending += 1
        changes.save(child)
        changes.save(parent)


def close_children(changes: "Changes", token: Token, split: Data) -> None:
    sql = "SELECT id FROM {txn} WHERE parent_id = ? AND id BETWEEN ? AND ?"
    found = changes.query(sql, token.record.txn_id, split["first_child"], split["last_child"])
    for child in changes.txns([row[0] for row in found]):
        if not child.live and not child.data.get("ending"):
            _close(changes, child, split["joined"])


def members(changes: "Changes", txn: Txn) -> list[Txn]:
    """The transaction and all that were split from it."""
    below = changes.query(_SUBTREE, txn.id) if txn.data.get("split") else []
    return [txn, *changes.txns([row[0] for row in below])]


def _lone_token(changes: "Changes", txn: Txn) -> list[Token]:
    """Its token, if it has just one and the commit holds that. This spares a bulk action a query for each record."""
    token = changes.loaded(txn.id)
    return [token] if token and not token.pending and txn.live == 1 and not txn.data.get("split") else []


# Holds


def hold(changes: "Changes", root: Txn, reason: str) -> None:
    """Let running steps finish, and start no others."""
    if root.hold != ABORTING:
        root.hold = reason
        changes.save(root)
        changes.watched[root.id] = root


def lift(changes: "Changes", root: Txn) -> None:
    if "draining" in root.data:
        hold(changes, root, DRAINING)
        return
    root.hold = None
    changes.save(root)
    for token in _lone_token(changes, root) or changes.tokens("t.root_id = ? AND t.state = ?", root.id, HELD):
        if token.state == HELD:
            changes.ready(token)


def may_pass(token: Token) -> bool:
    """An operator's retry runs its one step even while other errors hold the family."""
    return "pass" in token.data and token.record.txn.root.hold != ABORTING


def look_at_watched(changes: "Changes") -> None:
    watched, changes.watched = changes.watched, {}
    roots = [txn.id for txn in watched.values() if txn.hold]
    busy = {row[0] for row in changes.query(_BUSY, roots, '%"pass":true%')} if roots else set()
    for txn in watched.values():
        if txn.id in busy:
            continue
        if "draining" in txn.data:
            _drained(changes, txn)
        elif txn.data.get("ending") == "ABORTED":
            _undo_then_abort(changes, txn)
        elif txn.hold:
            for listener in changes.engine.listeners:
                listener.quiet(changes, txn)


# Aborts


def abort(changes: "Changes", txn: Txn) -> None:
    """End a transaction and all below it: after running steps, and after undoing finished ones."""
    if txn.status in FINAL and not txn.live:
        return
    txn.data["ending"] = "ABORTED"
    changes.save(txn)
    root = txn.root
    if root is not txn and txn.live > 1:
        root.data.setdefault("draining", []).append(txn.id)
        changes.save(root)
        hold(changes, root, root.hold or DRAINING)
        return
    changes.watched[txn.id] = txn
    if root is txn:
        hold(changes, txn, ABORTING)


def _drained(changes: "Changes", root: Txn) -> None:
    children = changes.txns(root.data.pop("draining"))
    changes.save(root)
    if root.hold == DRAINING:
        lift(changes, root)
    changes.watched |= {txn.id: txn for txn in [*children, root] if txn is root or root.hold != ABORTING}


def _undo_then_abort(changes: "Changes", txn: Txn) -> None:
    if txn.data.get("undoing"):
        return
    undos = txn.root.data.get("undos") and txn.status not in FINAL
    own = (
        changes.tokens("t.id = t.record_id AND t.record_id IN (SELECT id FROM {record} WHERE txn_id = ?)", txn.id)
        if undos
        else []
    )
    carrier = next((token for token in own if token.parent_id is None), None)
    dismiss(changes, txn, "ABORTED", spare=carrier)
    if not undos:
        conclude(changes, txn, "ABORTED")
        return
    txn.data["undoing"] = True
    if carrier:
        changes.release(carrier, "aborted")
        carrier.role, carrier.pending = EXEMPT, 0
        changes.move(carrier, UNDO)
    else:
        last = changes.query(
            "SELECT definition, variables FROM {record} WHERE txn_id = ? ORDER BY id DESC LIMIT 1", txn.id
        )
        carrier = changes.start_record(txn, changes.engine.catalog.by_hash[last[0][0]], last[0][1], UNDO, EXEMPT)
    carrier.data["aborts"] = True
    changes.save(txn)


def dismiss(changes: "Changes", txn: Txn, status: str, spare: Token | None = None) -> None:
    """Cancel the tokens of a transaction and all below it. Independent children are aborted, each by itself."""
    family = []
    for member in members(changes, txn):
        if member.root is txn.root:
            member.data["ending"] = status
            family.append(member.id)
        elif member.root is member:
            abort(changes, member)
    of_family = "t.record_id IN (SELECT id FROM {record} WHERE txn_id {in})"
    for token in _lone_token(changes, txn) or changes.tokens(of_family, family):
        if token is not spare:
            changes.cancel(token, status.lower())


def conclude(changes: "Changes", txn: Txn, status: str, below_only: bool = False) -> None:
    """Give a dismissed transaction, and those below it, their final status."""
    for member in members(changes, txn):
        if member.root is not txn.root:
            continue
        for key in ("ending", "undoing", "marks", "before"):
            member.data.pop(key, None)
        changes.save(member)
        if member is not txn or not below_only:
            member.data["forget"] = txn.data.get("forget", False)
            set_status(changes, member, status)
            _tell_finished(changes, member)
    txn.hold = None
    if not txn.live and not arrive(changes, txn):
        _close(changes, txn, joined=False)
