"""Transactions, their task types, the persisting module and the two behaviours."""

from odf.core import ErrorEntity, ErrorType, TaskVariable
from odf.core.transaction import HAS_ERROR, Transaction, TransactionStatus
from odf.transaction.behaviors import LogAndForgetBehavior, RetryTransactionBehavior
from odf.transaction.current import CurrentTransaction
from odf.transaction.files import Files
from odf.transaction.monitor import Input, InputMonitorTask
from odf.transaction.persisting import AbstractPersistingErrorHandling, PersistingErrorHandlingModule
from odf.transaction.split import Child, JoinTask, SplitTask
from odf.transaction.tasks import ErrorHandlingTask, InputConverterTask, TransactionProcessorTask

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
    "RetryTransactionBehavior",
    "SplitTask",
    "TaskVariable",
    "Transaction",
    "TransactionProcessorTask",
    "TransactionStatus",
]
