"""Transactions and their entities, their task types, the persisting module and the two behaviours."""

from typing import TYPE_CHECKING

from odf.core import ErrorEntity, ErrorType, TaskVariable
from odf.core.transaction import HAS_ERROR, Transaction, TransactionStatus
from odf.entities.repository import Repository
from odf.transaction.behaviors import LogAndForgetBehavior, RetryTransactionBehavior
from odf.transaction.current import CurrentTransaction
from odf.transaction.files import Files
from odf.transaction.monitor import InputMonitorTask
from odf.transaction.persisting import AbstractPersistingErrorHandling, PersistingErrorHandlingModule
from odf.transaction.polls import Input
from odf.transaction.split import Child, JoinTask, SplitTask
from odf.transaction.tasks import ErrorHandlingTask, InputConverterTask, TransactionProcessorTask

if TYPE_CHECKING:
    from odf.entities.model import TransactionalEntity
else:

    def __getattr__(name):
        """SQLAlchemy takes long to import, so only a use case with entities pays for it."""
        if name != "TransactionalEntity":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from odf.entities.model import TransactionalEntity

        return TransactionalEntity


__all__ = [
    "HAS_ERROR",
    "AbstractPersistingErrorHandling",
    "Child",
    "CurrentTransaction",
    "ErrorEntity",
    "ErrorHandlingTask",
    "ErrorType",
    "Files",
    "Input",
    "InputConverterTask",
    "InputMonitorTask",
    "JoinTask",
    "LogAndForgetBehavior",
    "PersistingErrorHandlingModule",
    "Repository",
    "RetryTransactionBehavior",
    "SplitTask",
    "TaskVariable",
    "Transaction",
    "TransactionProcessorTask",
    "TransactionStatus",
    "TransactionalEntity",
]
