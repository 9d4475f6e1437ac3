"""The life of a transaction: its status, its completion, its arrival at a join, and an end that is forced on it."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from odf.core.transaction import FINAL
from odf.engine.commit.rows import EXEMPT, GONE, STANDING, Token, Txn
from odf.engine.commit.state import Boxed, Lifetime, Piece, State
from odf.engine.family import kin, stopping, undo_log
from odf.engine.family.effects import UNDO, HasUndos, Revisits
from odf.engine.family.kin import Children, Ending, SplitFrom
from odf.engine.family.undo_log import Undoing
from odf.engine.seams import Sequel

if TYPE_CHECKING:
    from odf.engine.commit.changes import Changes

ABORTED = "ABORTED"
_TOPS = "t.record_id IN (SELECT id FROM {record} WHERE txn_id {in}) AND coalesce(t.parent_id, 0) = 0"


@dataclass(slots=True)
class Inherits(Piece):
    """On a transaction that completes if it ends in this status, since the status is a parent's or was handed on."""

    stored_as = "inherits"
    status: str


@dataclass(slots=True)
class Forgotten(Piece):
    """On a transaction that is aborted with its entities, never to be recovered."""

    stored_as = "forgotten"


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
        changes.ended[txn.id] = txn
    changes.changed_txns[txn.id] = txn
    return True


def enter_status(changes: "Changes", txn: Txn, status: str, token: Token) -> None:
    """Change the status as a step does, so that monitors fire."""
    listeners = changes.engine.listeners
    if status == ABORTED:
        changes.abort(txn)
    elif Ending not in txn.data and not any(one.takes_status(changes, txn, status, token) for one in listeners):
        _announce(changes, txn, status, token, token.record_id)


def _announce(changes: "Changes", txn: Txn, status: str, token: Token | None, record: int | None) -> None:
    if set_status(changes, txn, status):
        changes.log("status.changed", token, record=record, status=status)
        for listener in changes.engine.listeners:
            listener.status_changed(changes, txn, token)


# Completion


def end_record(changes: "Changes", token: Token, outcome: str) -> None:
    record = token.record
    txn = record.txn
    ending = txn.data.get(Ending)
    if ending and ending.status == ABORTED and token.role != EXEMPT:
        outcome = "aborted"
    record.outcome, record.ended = outcome, changes.now
    txn.live -= 1
    changes.changed_records[record.id], changes.changed_txns[txn.id] = record, txn
    if token.role == STANDING:
        return
    if txn.ended is not None:
        changes.ended[txn.id] = txn
    changes.count(outcome, record.process)
    changes.log_record(f"record.{outcome}", record)
    if not txn.live and not ending:
        for listener in changes.engine.listeners:
            listener.emptied(changes, token)
        if not txn.live and Ending not in txn.data:
            _finish(changes, txn)


def _finish(changes: "Changes", txn: Txn) -> None:
    """It has no record left. A dependent child stays open until its join has run."""
    is_awaited = arrive(changes, txn)
    if txn.root is txn or not is_awaited:
        _close(changes, txn, joined=is_awaited and txn.data[SplitFrom].joined)
    for listener in changes.engine.listeners:
        listener.finished(changes, txn)


def _close(changes: "Changes", txn: Txn, joined: bool) -> None:
    if joined or txn.status == "IN_PROGRESS" or txn.data.get(Inherits) == Inherits(txn.status):
        set_status(changes, txn, "COMPLETED")
    txn.stranded = int(txn.status not in FINAL)
    changes.changed_txns[txn.id] = txn
    if txn.data and txn.root is txn and not txn.stranded:
        undo_log.finalize(changes, txn)


# Joins


def _waiting_parent(changes: "Changes", child: Txn) -> Token | None:
    parent = changes.token(child.data[SplitFrom].parent_token) if SplitFrom in child.data else None
    return parent if parent and Children in parent.data and parent.data[Children].first <= child.id else None


def arrive(changes: "Changes", child: Txn) -> bool:
    """Count a child as there, once. False if no parent waits for it."""
    parent = _waiting_parent(changes, child)
    if parent and stopping.Stopped in parent.data and Ending in child.data:
        return True  # a join that is being stopped waits until its children are aborted
    if parent and not (split := child.data[SplitFrom]).arrived:
        split.arrived = True
        parent.pending -= 1
        changes.save(child)
        changes.save(parent)
        if not parent.pending:
            changes.wake(parent)
    return parent is not None


def await_again(changes: "Changes", child: Txn) -> None:
    """A child that was counted as failed runs again. If its join has not been reached, the join waits for it."""
    parent = _waiting_parent(changes, child)
    if parent and parent.pending and (split := child.data[SplitFrom]).arrived:
        split.arrived = False
        parent.pending += 1
        changes.save(child)
        changes.save(parent)


def close_children(changes: "Changes", token: Token) -> None:
    """The token leaves its join."""
    for child in kin.children_of(changes, token):
        if not child.live and Ending not in child.data:
            _close(changes, child, child.data[SplitFrom].joined)


# A forced end


def end(changes: "Changes", txn: Txn, status: str, handler: Token | None = None) -> None:
    """Stop all work in a transaction and below it, but for the `handler`'s, and then give it this status.

    For `ABORTED`, all that stands is undone first. An abort that is under way is joined.
    """
    ending = txn.data.get(Ending)
    if (ending and ending.status == ABORTED) or not (kin.is_open(txn) or kin.HasChildren in txn.data):
        return
    ending = txn.data.put(Ending(status, txn.id, changes.by, spared=handler.id if handler else None))
    changes.save(txn)
    changes.later.append(partial(_dismiss, changes, txn, ending))
    changes.notes.setdefault(_Tops, _Tops()).expect(txn)


def abort_and_wait(changes: "Changes", token: Token, txns: list[Txn]) -> bool:
    """Abort these independent transactions. If there are any, the token is put off until one of them has ended."""
    for txn in txns:
        changes.abort(txn)
    if txns:
        changes.delay(token, None, _children_key(txns[0]))
    return bool(txns)


def _children_key(txn: Txn) -> str:
    return f"{stopping.WAIT_KEY}:{txn.id}"


class _Tops:
    """The topmost tokens of all the childless transactions that one commit ends, found by one query."""

    def __init__(self) -> None:
        self._expected: list[int] = []
        self._found = defaultdict[int, list[Token]](list)

    def expect(self, txn: Txn) -> None:
        if kin.HasChildren not in txn.data:
            self._expected.append(txn.id)

    def of(self, changes: "Changes", txn: Txn) -> list[Token]:
        """None, unless there is one for each of its live records."""
        expected, self._expected = self._expected, []
        for token in changes.tokens(_TOPS, expected) if expected else ():
            self._found[token.record.txn_id].append(token)
        tokens = [token for token in dict.fromkeys(self._found.pop(txn.id, ())) if token.state != GONE]
        return tokens if len(tokens) == txn.live and kin.HasChildren not in txn.data else []


def _dismiss(changes: "Changes", txn: Txn, ending: Ending) -> None:
    if txn.data.get(Ending) is not ending:
        return  # an abort above it has taken over
    takes_all, family = ending.status == ABORTED and txn.status not in FINAL, [txn]
    for member in kin.members(changes, txn)[1:]:
        if member.root is txn.root or (takes_all and kin.is_open(member.root)):
            status = ending.status if ending.status in FINAL else ABORTED
            member.data.put(Ending(status, txn.id, ending.operator))
            changes.save(member)
            family.append(member)
        elif member.root is member and kin.is_open(member):
            changes.abort(member)
    outcome = "completed" if ending.status == "COMPLETED" else "aborted"
    tops = kin.lone_token(changes, txn) or changes.notes[_Tops].of(changes, txn)
    for token in tops or changes.tokens(_TOPS, [member.id for member in family]):
        if token.id == ending.spared:
            continue
        if stopping.halt(changes, token, outcome, whole=True):
            _retire(changes, txn, token, outcome)
        else:
            token.data[stopping.Stopped].then = Boxed.of(_AtRest(txn.id))
            ending.waiting += 1
    changes.save(txn)
    if not ending.waiting:
        _wind_up(changes, txn)


@dataclass(slots=True)
class _AtRest(Sequel):
    stored_as = "at rest"
    ended: int

    def follow(self, changes: "Changes", token: Token) -> None:
        txn = changes.txn(self.ended)
        _retire(changes, txn, token, token.data[stopping.Stopped].outcome)
        txn.data[Ending].waiting -= 1
        changes.save(txn)
        if not txn.data[Ending].waiting:
            _wind_up(changes, txn)


def _retire(changes: "Changes", txn: Txn, token: Token, outcome: str) -> None:
    """An aborted transaction keeps one token of its own, which shows where the abort is."""
    ending = txn.data[Ending]
    if ending.status == ABORTED and ending.spared is None and token.record.txn is txn:
        token.data.pop(Children)
        changes.move(token, UNDO)
        ending.spared, token.data, token.role = token.id, State(), EXEMPT
        changes.wait(token, stopping.WAIT_KEY)
    else:
        changes.remove(token, outcome)


def _wind_up(changes: "Changes", txn: Txn) -> None:
    """All has come to rest."""
    ending = txn.data[Ending]
    if ending.status != ABORTED:
        conclude(changes, txn)
        return
    carrier = changes.token(ending.spared) if ending.spared else None
    undone = [one for one in kin.members(changes, txn) if undo_log.is_undone_with(one, txn)]
    roots = {one.root_id for one in undone if HasUndos in one.root.data}
    if not roots or txn.status in FINAL:
        if carrier:
            changes.remove(carrier)
        conclude(changes, txn)
        return
    if txn.root is txn and (others := sorted(roots - {txn.id})):
        undo_log.gather(changes, txn, others)
    if not carrier:
        sql = "SELECT definition, variables FROM {record} WHERE txn_id = ? ORDER BY id DESC LIMIT 1"
        [(definition, variables)] = changes.query(sql, txn.id)
        carrier = changes.start_record(txn, changes.engine.catalog.by_hash[definition], variables, UNDO, EXEMPT)
    changes.move(carrier, UNDO, Undoing(aborts=True))


def conclude(changes: "Changes", txn: Txn) -> None:
    """Give a transaction that was ended, and those below it, their status."""
    ending = txn.data[Ending]
    for member in kin.members(changes, txn)[::-1]:
        own = member.data.get(Ending)
        if not own or own.by != txn.id:
            continue
        member.data, member.hold = member.data.without(Lifetime.FAILURE), None
        changes.save(member)
        if Forgotten in txn.data and member.root is txn.root:
            member.data.put(Forgotten())
        if member is not txn:
            set_status(changes, member, own.status)
            for listener in changes.engine.listeners:
                listener.finished(changes, member)
        if member.root is member and (member.parent_id or Revisits in member.data):  # a row, or one's successor
            changes.signal(_children_key(member), 1_000_000)
    if ending.status == ABORTED:
        set_status(changes, txn, ABORTED)
    else:
        txn.error_status = txn.error_status if ending.status == "COMPLETED" else None
        _announce(changes, txn, ending.status, changes.token(ending.spared or 0), ending.spared)
    if not txn.live:
        _finish(changes, txn)
