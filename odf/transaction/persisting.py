"""The error-handling module that keeps a failed record at its step, and lets the others go on."""

from typing import ClassVar

from injector import provider, singleton

from odf.core import BotTask, ErrorHandlingLogic, FailFastErrorHandling, OdfModule, TaskOutput
from odf.core.failure import RecordedError, text_of
from odf.core.tasks import task_name
from odf.core.transaction import TransactionStatus
from odf.engine import current_attempt
from odf.transaction.marks import Mark


class AbstractPersistingErrorHandling(ErrorHandlingLogic):
    """Stores the error and marks the transaction, its parent and its siblings. Without a transaction it fails fast."""

    status: ClassVar[str | None] = TransactionStatus.FAILED
    """What the transaction shows until the error is closed. `None` leaves its status."""
    _hold: ClassVar[str] = "wait"

    def handle_exception(self, error: BaseException, task: BotTask) -> TaskOutput:
        if current_attempt().token.record.txn.standing:
            return FailFastErrorHandling().handle_exception(error, task)
        self.report(error, task)
        return Mark(self.status and str(self.status), self._hold)

    def report(self, error: BaseException, task: BotTask) -> None:
        """Log the failure. Override it to tell someone else."""
        engine = current_attempt().engine
        kind = error.code if isinstance(error, RecordedError) else type(error).__name__
        reason = text_of(error, 300, engine.mask)
        engine.log.warning("Error was raised inside ODF task. {}: {}: {}", task_name(task), kind, reason)


class PersistingErrorHandlingModule(OdfModule):
    """The error-handling module `persisting`: a failed record waits for an operator, and others go on."""

    @singleton
    @provider
    def logic(self) -> ErrorHandlingLogic:
        """Provides `AbstractPersistingErrorHandling`."""
        return AbstractPersistingErrorHandling()
