"""Turns mailed attachments into invoices. A transaction passes Intake, Processing and Submission in turn."""

from odf.core import ManualTask, OdfModule, Process, hookimpl
from odf.multiprocess import (
    ErrorMonitorTask,
    FinalizeErrorHandlingTask,
    FinalizeIntakeTask,
    FinalizeProcessingTask,
    FinalizeSubmissionTask,
    ProcessingMonitorTask,
    SubmissionMonitorTask,
)

from .error_handling import ExceptionProcessorTask, Review
from .intake import EmailMonitorTask
from .processing import EmailToInvoiceConverterTask
from .sources import MailModule
from .submission import SubmitInvoiceTask


@hookimpl
def odf_processes() -> list[Process]:
    review = ManualTask("Review error", Review, description="A mail could not be processed. Say how it ends.")
    return [
        Process("Intake", [EmailMonitorTask, FinalizeIntakeTask]),
        Process("Processing", [ProcessingMonitorTask, EmailToInvoiceConverterTask, FinalizeProcessingTask]),
        Process("Submission", [SubmissionMonitorTask, SubmitInvoiceTask, FinalizeSubmissionTask], saves=300),
        Process("Error Handling", [ErrorMonitorTask, ExceptionProcessorTask, review, FinalizeErrorHandlingTask]),
    ]


@hookimpl
def odf_modules() -> list[OdfModule]:
    return [MailModule()]
