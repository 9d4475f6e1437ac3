"""Task types that work on the current transaction, each with its runner."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Iterable
from typing import Any

from odf.core import BotTask, ErrorEntity, ErrorType, TaskOutput, TaskRunner, TaskVariable
from odf.core.transaction import Transaction, TransactionStatus
from odf.engine import SKIP, current_attempt, lookups
from odf.transaction.current import CurrentTransaction

REQUEUE_LIMIT = "REQUEUE_LIMIT"


class TransactionProcessorRunner(TaskRunner):
    def run(self, task: "TransactionProcessorTask") -> Any:
        current = CurrentTransaction()
        wanted = current_attempt().resolve(task.should_process_transaction(current))
        return task.do_with_transaction(current.get()) if wanted else SKIP


class TransactionProcessorTask(BotTask, ABC):
    """A task that is handed the current transaction. Write `do_with_transaction` in place of `run`."""

    runner = TransactionProcessorRunner

    def should_process_transaction(self, current: CurrentTransaction) -> bool:
        """Override it to skip the step for some transactions."""
        return True

    @abstractmethod
    def do_with_transaction(self, transaction: Transaction) -> TaskOutput:
        """Do the work, and return what `run` would."""


class InputConverterRunner(TaskRunner):
    def run(self, task: "InputConverterTask") -> Any:
        current, resolve = CurrentTransaction(), current_attempt().resolve
        if not resolve(task.should_process_transaction(current)):
            return SKIP
        for entity in resolve(task.find_input_entities(current.get())):
            if (converted := resolve(task.convert(entity))) is not None:
                resolve(task.save(converted))
        return None


class InputConverterTask(BotTask, ABC):
    """A task that converts each of the transaction's input entities, such as mails, to a business entity."""

    runner = InputConverterRunner

    def should_process_transaction(self, current: CurrentTransaction) -> bool:
        """Override it to skip the step for some transactions."""
        return True

    @abstractmethod
    def find_input_entities(self, transaction: Transaction) -> Iterable[Any]:
        """The entities to convert."""

    @abstractmethod
    def convert(self, entity: Any) -> Any:
        """The business entity for one input entity, or `None`."""

    @abstractmethod
    def save(self, entity: Any) -> object:
        """Store what `convert` has made."""


class ErrorHandlingRunner(TaskRunner):
    def run(self, task: "ErrorHandlingTask") -> TaskOutput:
        attempt = current_attempt()
        resolve = attempt.resolve
        failures = lookups.errors.open_in_family(attempt.engine, attempt.token.root_id)
        # Automatic handling may be what keeps the transaction going round.
        if any(one.code == REQUEUE_LIMIT or resolve(task.is_need_manual_error_handling(one)) for one in failures):
            return {TaskVariable.NEEDS_MANUAL_HANDLING: True}
        resolve(task.automation_handling(CurrentTransaction().get()))
        return {
            TaskVariable.NEEDS_MANUAL_HANDLING: False,
            TaskVariable.NEW_TRANSACTION_STATUS: resolve(task.update_transaction_status()),
        }


class ErrorHandlingTask(BotTask):
    """Decides whether a failed family needs a person. If none of its errors does, later manual tasks are skipped."""

    runner = ErrorHandlingRunner

    def is_need_manual_error_handling(self, error: ErrorEntity) -> bool:
        """Whether this error needs a person. By default, any but a business error does."""
        return error.type is not ErrorType.BUSINESS

    def automation_handling(self, transaction: Transaction) -> Awaitable[None] | None:
        """What to do instead of asking a person."""
        return None

    def update_transaction_status(self) -> str:
        """The status after automatic handling."""
        return TransactionStatus.ABORTED
