"""The ready-made first and last steps of the four processes."""

from typing import ClassVar

from odf.core import TaskInput, TaskVariable
from odf.transaction import HAS_ERROR, CurrentTransaction, Transaction, TransactionProcessorTask, TransactionStatus


class StatusMonitorTask(TransactionProcessorTask):
    """As a first step, starts its process each time a transaction enters the status `watches`."""

    watches: ClassVar[str]
    sets: ClassVar[str] = TransactionStatus.IN_PROGRESS

    def do_with_transaction(self, transaction: Transaction) -> None:
        transaction.status = self.sets


class ProcessingMonitorTask(StatusMonitorTask):
    watches = TransactionStatus.INTAKE_COMPLETED
    sets = TransactionStatus.PROCESSING_IN_PROGRESS


class SubmissionMonitorTask(StatusMonitorTask):
    watches = TransactionStatus.PROCESSING_COMPLETED
    sets = TransactionStatus.SUBMISSION_IN_PROGRESS


class ErrorMonitorTask(TransactionProcessorTask):
    """As a first step, starts its process for each family that failed under `multi-process`, once none of it runs."""

    def do_with_transaction(self, transaction: Transaction) -> None:
        """The commit that started this record has set `ERROR_IN_PROGRESS`."""


class FinalizeTask(TransactionProcessorTask):
    """Moves a transaction from the status `finishes`, or `IN_PROGRESS`, to `sets`."""

    finishes: ClassVar[str]
    sets: ClassVar[str]

    def should_process_transaction(self, current: CurrentTransaction) -> bool:
        return current.status in (self.finishes, TransactionStatus.IN_PROGRESS)

    def do_with_transaction(self, transaction: Transaction) -> None:
        transaction.status = self.sets


class FinalizeIntakeTask(FinalizeTask):
    finishes = TransactionStatus.INTAKE_IN_PROGRESS
    sets = TransactionStatus.INTAKE_COMPLETED


class FinalizeProcessingTask(FinalizeTask):
    finishes = TransactionStatus.PROCESSING_IN_PROGRESS
    sets = TransactionStatus.PROCESSING_COMPLETED


class FinalizeSubmissionTask(FinalizeTask):
    finishes = TransactionStatus.SUBMISSION_IN_PROGRESS
    sets = TransactionStatus.COMPLETED


class FinalizeErrorHandlingTask(TransactionProcessorTask):
    """Ends the failed family with `_sys_new_transaction_status`, by default `ABORTED`, and closes its errors."""

    def __init__(self, variables: TaskInput) -> None:
        self._variables = variables

    def should_process_transaction(self, current: CurrentTransaction) -> bool:
        failed_late = current.status == TransactionStatus.COMPLETED and current.get().error_status == HAS_ERROR
        return failed_late or TransactionStatus.ERROR_IN_PROGRESS.applies_to(current)

    def do_with_transaction(self, transaction: Transaction) -> None:
        # A step after the finalizer can fail too. `COMPLETED` never changes, so an abort only closes its errors.
        wanted = transaction.end_time is None and self._variables.get(TaskVariable.NEW_TRANSACTION_STATUS)
        transaction.status = wanted or TransactionStatus.ABORTED
