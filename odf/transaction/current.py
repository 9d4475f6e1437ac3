"""The transaction of the step that is running."""

from dataclasses import dataclass, replace

from injector import singleton

from odf.core import OdfFrameworkException, SingleResult, values
from odf.core.failure import text_of
from odf.core.transaction import Transaction
from odf.engine import (
    EXEMPT,
    MAX_KEY,
    Attempt,
    Changes,
    Covered,
    Listener,
    Participant,
    Piece,
    Token,
    Write,
    current_attempt,
    effects,
    lifecycle,
    lookups,
    transaction_of,
)
from odf.transaction.marks import cover_status

_EDITABLE = ("status", "error_status", "reference")


@singleton
class CurrentTransaction:
    """Gives the transaction of the step that is running. It can be injected anywhere, a singleton included."""

    def get(self) -> Transaction:
        """The transaction. Changes to its status, error status and reference are saved with the step."""
        if not self.is_present:
            raise OdfFrameworkException("this step has no transaction: a monitor's poll comes before any")
        return current_attempt().part(_Loaded).transaction

    @property
    def is_present(self) -> bool:
        """Whether the step has a transaction. A monitor's poll has none."""
        return not current_attempt().token.record.txn.standing

    @property
    def status(self) -> str | None:
        """The transaction's status, or `None` if the step has no transaction."""
        return self.get().status if self.is_present else None

    def update_if_loaded(self) -> None:
        """Check the changes made so far. They are saved with the step whether or not this is called."""
        if loaded := current_attempt().parts.get(_Loaded):
            loaded.writes()

    def to_task_output(self) -> SingleResult:
        """An output that passes the record on as it came."""
        return SingleResult(values.decode(current_attempt().variables))


class _Loaded(Participant):
    def __init__(self, attempt: Attempt) -> None:
        txn = attempt.token.record.txn
        status = txn.status if attempt.token.role == EXEMPT else txn.own_status
        fields = (txn.reference, status, txn.error_status, txn.root.error_status, txn.started, txn.ended)
        self._before = transaction_of(attempt.engine, txn.id, txn.parent_id, *fields)
        self.transaction = replace(self._before)

    def writes(self) -> list[Write]:
        status = self.transaction.status
        if not isinstance(status, str) or not status:
            raise OdfFrameworkException(f"a transaction's status is a text, not {status!r}")
        edits = {
            name: None if value is None else text_of(value, MAX_KEY)
            for name in _EDITABLE
            if (value := getattr(self.transaction, name)) != getattr(self._before, name)
        }
        return [_Edit(edits)] if edits else []


class Finalizes:
    """Kept on a node whose status is for the whole process, so it waits for all the rows of a fan-out."""


@dataclass(slots=True)
class PutOff(Piece):
    """On a transaction: the status to set when its last record ends."""

    stored_as = "last status"
    status: str


@dataclass(slots=True)
class _Edit(Write):
    edits: dict[str, str | None]

    def apply(self, changes: Changes, token: Token) -> None:
        txn = token.record.txn
        txn.reference = self.edits.get("reference", txn.reference)
        txn.error_status = self.edits.get("error_status", txn.error_status)
        changes.save(txn)
        if status := self.edits.get("status"):
            txn.data.pop(PutOff)
            waits_for_rows = Finalizes in changes.node(token).parts and lookups.records.has_others_in_process(
                changes, token
            )
            if waits_for_rows or (status == "COMPLETED" and token.role != EXEMPT and effects.any_doubt(changes, token)):
                txn.data.put(PutOff(status))
            else:
                _change_status(changes, token, status)


def _change_status(changes: Changes, token: Token, status: str) -> None:
    """An error's status stays on show over the new one, unless it is the error's handler that makes the change."""
    txn = token.record.txn
    shown = txn.status if token.role != EXEMPT and txn.data.pop(Covered) else None
    lifecycle.enter_status(changes, txn, status, token)
    if shown:
        cover_status(changes, txn, shown)


class LastStatus(Listener):
    """Sets the status that was put off for other rows or for a doubt, if the last row ended without passing it."""

    def emptied(self, changes: Changes, token: Token) -> None:
        if put_off := token.record.txn.data.pop(PutOff):
            _change_status(changes, token, put_off.status)
