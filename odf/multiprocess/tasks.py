"""The ready-made first and last steps of the four processes."""

from inspect import isroutine
from typing import Any, ClassVar

from odf.core import TaskInput, TaskVariable
from odf.transaction import HAS_ERROR, CurrentTransaction, Transaction, TransactionProcessorTask, TransactionStatus


class _StatusTask(TransactionProcessorTask):
    """It only sets a status. A subclass that brings methods of its own may do more, unless it says `read_only`."""

    read_only = True

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        own = [base for base in cls.__mro__ if base.__module__ != __name__ and base not in _StatusTask.__mro__]
        members = {name: value for base in own for name, value in vars(base).items()}
        acts = any(isroutine(value) for name, value in members.items() if not name.startswith("__"))
        if "read_only" not in members and (acts or not cls.repeatable):
            cls.read_only = False


class StatusMonitorTask(_StatusTask):
    """A first step that starts its process each time a transaction enters a status."""

    watches: ClassVar[str]
    """The status that starts the process."""
    sets: ClassVar[str] = TransactionStatus.IN_PROGRESS
    """The status that the transaction then gets."""

    def do_with_transaction(self, transaction: Transaction) -> None:
        transaction.status = self.sets


class ProcessingMonitorTask(StatusMonitorTask):
    """The first step of Processing. It takes `INTAKE_COMPLETED`, and sets `PROCESSING_IN_PROGRESS`."""

    watches = TransactionStatus.INTAKE_COMPLETED
    sets = TransactionStatus.PROCESSING_IN_PROGRESS


class SubmissionMonitorTask(StatusMonitorTask):
    """The first step of Submission. It takes `PROCESSING_COMPLETED`, and sets `SUBMISSION_IN_PROGRESS`."""

    watches = TransactionStatus.PROCESSING_COMPLETED
    sets = TransactionStatus.SUBMISSION_IN_PROGRESS


class ErrorMonitorTask(_StatusTask):
    """The first step of Error Handling. It takes each family that failed under `multi-process`, once that rests."""

    def do_with_transaction(self, transaction: Transaction) -> None:
        """Does nothing: the status is `ERROR_IN_PROGRESS` by the time that it runs."""


class FinalizeTask(_StatusTask):
    """A last step that hands a transaction on: it sets the status `sets`, if that is `finishes` or `IN_PROGRESS`."""

    finishes: ClassVar[str]
    sets: ClassVar[str]

    def should_process_transaction(self, current: CurrentTransaction) -> bool:
        return current.status in (self.finishes, TransactionStatus.IN_PROGRESS)

    def do_with_transaction(self, transaction: Transaction) -> None:
        transaction.status = self.sets


class FinalizeIntakeTask(FinalizeTask):
    """The last step of Intake. It sets `INTAKE_COMPLETED`, which starts Processing."""

    finishes = TransactionStatus.INTAKE_IN_PROGRESS
    sets = TransactionStatus.INTAKE_COMPLETED


class FinalizeProcessingTask(FinalizeTask):
    """The last step of Processing. It sets `PROCESSING_COMPLETED`, which starts Submission."""

    finishes = TransactionStatus.PROCESSING_IN_PROGRESS
    sets = TransactionStatus.PROCESSING_COMPLETED


class FinalizeSubmissionTask(FinalizeTask):
    """The last step of Submission. It sets `COMPLETED`."""

    finishes = TransactionStatus.SUBMISSION_IN_PROGRESS
    sets = TransactionStatus.COMPLETED


class FinalizeErrorHandlingTask(_StatusTask):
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
