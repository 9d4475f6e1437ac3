"""Error Handling: a business error ends its transaction by itself, and any other error waits for a person."""

from typing import Literal

from pydantic import BaseModel, Field

from odf.core import ErrorEntity, ErrorType, Logger
from odf.transaction import ErrorHandlingTask, Transaction, TransactionStatus


class ExceptionProcessorTask(ErrorHandlingTask):
    read_only = True

    def __init__(self, logger: Logger) -> None:
        self.logger = logger

    def is_need_manual_error_handling(self, error: ErrorEntity) -> bool:
        return error.type is not ErrorType.BUSINESS

    def automation_handling(self, transaction: Transaction) -> None:
        self.logger.info("Handling error in transaction '{}' ({})", transaction.uuid, transaction.reference)

    def update_transaction_status(self) -> str:
        return TransactionStatus.ABORTED


class Review(BaseModel):
    status: Literal["ABORTED", "COMPLETED"] = Field(
        default="ABORTED",
        alias="_sys_new_transaction_status",
        title="Status",
        description="COMPLETED if you have dealt with the invoice yourself.",
    )
