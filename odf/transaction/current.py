"""The transaction of the step that is running."""

from dataclasses import dataclass, replace

from injector import singleton

from odf.core import OdfFrameworkException, SingleResult, values
from odf.core.failure import text_of
from odf.core.transaction import Transaction
from odf.engine import Attempt, Changes, Participant, Token, Write, current_attempt, families
from odf.engine.intake import MAX_KEY
from odf.engine.reading import transaction_of
from odf.engine.rows import EXEMPT
from odf.transaction.marks import cover_status

_EDITABLE = ("status", "error_status", "reference")


@singleton
class CurrentTransaction:
    """Inject it anywhere: it always means the transaction of the step that calls it."""

    def get(self) -> Transaction:
        if not self.is_present:
            raise OdfFrameworkException("this step has no transaction: a monitor's poll comes before any")
        return current_attempt().part(_Loaded).transaction

    @property
    def is_present(self) -> bool:
        return not current_attempt().token.record.txn.standing

    @property
    def status(self) -> str | None:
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
        status = txn.status if attempt.token.role == EXEMPT else txn.data.get("before", txn.status)
        fields = (txn.reference, status, txn.error_status, txn.root.error_status, txn.started, txn.ended)
        self._before = transaction_of(attempt.engine, txn.id, txn.parent_id, *fields)
        self.transaction = replace(self._before)

    def writes(self) -> list[Write]:
        edits = {
            name: value
            for name in _EDITABLE
            if (value := getattr(self.transaction, name)) != getattr(self._before, name)
        }
        if not isinstance(edits.get("status", "-"), str) or edits.get("status") == "":
            raise OdfFrameworkException(f"a transaction's status is a text, not {edits['status']!r}")
        return (
            [_Edit({name: None if value is None else text_of(value, MAX_KEY) for name, value in edits.items()})]
            if edits
            else []
        )


@dataclass(slots=True)
class _Edit(Write):
    edits: dict[str, str | None]

    def apply(self, changes: Changes, token: Token) -> None:
        txn = token.record.txn
        txn.reference = self.edits.get("reference", txn.reference)
        txn.error_status = self.edits.get("error_status", txn.error_status)
        changes.save(txn)
        if status := self.edits.get("status"):
            covered = txn.status if token.role != EXEMPT and txn.data.pop("before", None) else None
            families.enter_status(changes, txn, status, token)
            if covered:
                cover_status(changes, txn, covered)
