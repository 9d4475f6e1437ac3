"""Two ready answers to a failure, for a task's `handle_exception`."""

from injector import singleton

from odf.core import Logger, OdfFrameworkException, TaskOutput
from odf.engine import Changes, Course, Move, Outcome, Token, current_attempt, lifecycle
from odf.transaction.current import CurrentTransaction
from odf.transaction.restart import SendBack, times_sent_back


@singleton
class LogAndForgetBehavior:
    """Gives a failed transaction up. Inject it, and return its answer from `handle_exception`."""

    def __init__(self, logger: Logger, current: CurrentTransaction) -> None:
        self._logger, self._current = logger, current

    def abort_transaction(self) -> TaskOutput:
        """Undo the transaction's finished steps, delete its entities, and set both its statuses to `ABORTED`."""
        self._logger.warning("Transaction {} was aborted", self._current.get().uuid)
        return _Forget()


class _Forget(Move):
    urgent = opens_error = True  # it counts towards `pause_after`, so that an outage doesn't forget every record
    course = Course.GIVES_UP
    is_final = True

    def apply(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        txn = token.record.txn
        txn.error_status = "ABORTED"
        txn.data.put(lifecycle.Forgotten())
        changes.wait(token)
        changes.abort(txn)


@singleton
class RetryTransactionBehavior:
    """Starts a failed transaction over. Inject it, and return its answer from `handle_exception`."""

    def __init__(self, logger: Logger, current: CurrentTransaction) -> None:
        self._logger, self._current = logger, current

    def retry_transaction(self, limit: int = 5) -> TaskOutput:
        """Send the transaction back to the start of this process. After `limit` times, delegate the failure instead."""
        attempt, uuid = current_attempt(), self._current.get().uuid
        if times_sent_back(attempt.token) < limit:
            self._logger.warning("Transaction {} will be retried", uuid)
            return SendBack()
        if attempt.delegate is None:
            raise OdfFrameworkException(f"transaction {uuid} was sent back {limit} times")
        return attempt.delegate()
