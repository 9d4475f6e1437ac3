"""Transactions that share an ordering key run one after another."""

from dataclasses import dataclass

from odf.engine.commit.changes import Changes
from odf.engine.commit.rows import Token, Txn
from odf.engine.commit.state import Piece
from odf.engine.seams import Listener


@dataclass(slots=True)
class Ordered(Piece):
    """On a transaction: the cell that says whose turn it is."""

    stored_as = "ordered"
    cell: str


@dataclass(slots=True)
class _Queued(Piece):
    """Within a key only the order counts, so a token's priority is put aside while it waits."""

    stored_as = "queued"
    priority: int


def queue_up(changes: Changes, token: Token, name: str, not_before: float = 0) -> None:
    cell, txn = changes.cell(name), token.record.txn
    txn.data.put(Ordered(name))
    if cell.value.setdefault("turn", txn.id) != txn.id:
        token.data.put(_Queued(token.priority))
        token.priority = 0
        changes.delay(token, None, name, not_before)


class Ordering(Listener):
    """The listener that lets the next transaction of an `order_by` value start when one has finished."""

    def finished(self, changes: Changes, txn: Txn) -> None:
        if not (ordered := txn.data.get(Ordered)):
            return
        cell = changes.cell(ordered.cell)
        if cell.value.get("turn") == txn.id:
            cell.value = {}
            for token in changes.waiting_for(cell.name, 1):
                cell.value["turn"], token.priority = token.record.txn_id, token.data[_Queued].priority
                changes.wake(token)

    def recovered(self, changes: Changes, aborted: Txn, successor: Txn) -> None:
        if (ordered := aborted.data.get(Ordered)) and (token := changes.token(successor.id)):
            queue_up(changes, token, ordered.cell)
