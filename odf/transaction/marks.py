"""A failure marks its family. The mark is written once, on the root, and is lifted when the last error closes."""

from dataclasses import dataclass

from odf.core.transaction import FINAL, HAS_ERROR
from odf.engine import Changes, Listener, Move, Outcome, Token, Txn, errors, families
from odf.engine.rows import EXEMPT


@dataclass(slots=True)
class Mark(Move):
    """Keep the error, leave the record at its step, and hold the family for the reason `hold`."""

    status: str | None
    hold: str
    opens_error = True

    def apply(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        assert outcome.failure
        errors.open_error(changes, token, outcome.failure)
        txn = token.record.txn
        if token.role == EXEMPT or txn.root.data.get("ending"):
            return
        token.data["marks"] = True
        for marked in {txn, txn.root}:
            marked.data["marks"] = marked.data.get("marks", 0) + 1
            marked.error_status = HAS_ERROR
            changes.save(marked)
            if self.status:
                cover_status(changes, marked, self.status)
        families.hold(changes, txn.root, self.hold)
        families.arrive(changes, txn.root)  # an independent child that failed has arrived


def cover_status(changes: Changes, txn: Txn, status: str) -> None:
    """Show `status` while the error lasts. No monitor fires for it, nor for the way back."""
    if txn.status not in FINAL:
        txn.data.setdefault("before", txn.status)
        families.set_status(changes, txn, status)


def uncover_status(changes: Changes, txn: Txn) -> None:
    families.set_status(changes, txn, txn.data.pop("before", txn.status))
    changes.save(txn)


class Unmarking(Listener):
    def error_closed(self, changes: Changes, token: Token) -> None:
        txn = token.record.txn
        if not token.data.pop("marks", None) or txn.root.data.get("ending"):
            return
        for marked in {txn, txn.root}:
            marked.data["marks"] -= 1
            changes.save(marked)
            if not marked.data["marks"]:
                marked.error_status = None
                uncover_status(changes, marked)
        if not txn.root.data["marks"]:
            families.lift(changes, txn.root)
            families.await_again(changes, txn.root)
