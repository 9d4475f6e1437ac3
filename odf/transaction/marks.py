"""A failure marks its family. The mark is written once, on the root, and is lifted when the last error closes."""

from dataclasses import dataclass

from odf.core.transaction import FINAL, HAS_ERROR
from odf.engine import (
    EXEMPT,
    Changes,
    Course,
    Covered,
    Ending,
    Lifetime,
    Listener,
    Move,
    Outcome,
    Piece,
    Token,
    Txn,
    errors,
    holds,
    lifecycle,
)


@dataclass(slots=True)
class ErrorMarks(Piece):
    """How many open errors mark a transaction. On a token, it says that its error is one of them."""

    stored_as = "marks"
    lifetime = Lifetime.FAILURE
    count: int = 0


@dataclass(slots=True)
class Mark(Move):
    """Keep the error, leave the record at its step, and hold the family for the reason `hold`."""

    status: str | None
    hold: str
    opens_error = True
    course = Course.ASKS

    def apply(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        assert outcome.failure
        errors.open_error(changes, token, outcome.failure)
        txn = token.record.txn
        if token.role == EXEMPT or Ending in txn.root.data:
            return
        token.data.put(ErrorMarks(1))
        for marked in dict.fromkeys([txn, txn.root]):
            marked.data.need(ErrorMarks).count += 1
            marked.error_status = HAS_ERROR
            changes.save(marked)
            if self.status:
                cover_status(changes, marked, self.status)
        holds.hold(changes, txn.root, self.hold)
        lifecycle.arrive(changes, txn.root)  # an independent child that failed has arrived


def cover_status(changes: Changes, txn: Txn, status: str) -> None:
    """Show `status` while the error lasts. No monitor fires for it, nor for the way back."""
    if txn.status not in FINAL:
        txn.data.put(Covered(txn.own_status))
        lifecycle.set_status(changes, txn, status)


def uncover_status(changes: Changes, txn: Txn) -> None:
    if covered := txn.data.pop(Covered):
        lifecycle.set_status(changes, txn, covered.status)
    changes.save(txn)


class Unmarking(Listener):
    def error_closed(self, changes: Changes, token: Token) -> None:
        txn = token.record.txn
        if not token.data.pop(ErrorMarks) or Ending in txn.root.data:
            return
        for marked in dict.fromkeys([txn, txn.root]):
            marked.data[ErrorMarks].count -= 1
            changes.save(marked)
            if not marked.data[ErrorMarks].count:
                marked.error_status = None
                uncover_status(changes, marked)
        if not txn.root.data[ErrorMarks].count:
            holds.lift(changes, txn.root)
            lifecycle.await_again(changes, txn.root)
