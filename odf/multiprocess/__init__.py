"""A use case as several processes that hand a transaction on by its status."""

from odf.multiprocess.error_handling import MultiProcessErrorHandling, MultiProcessErrorHandlingModule
from odf.multiprocess.tasks import (
    ErrorMonitorTask,
    FinalizeErrorHandlingTask,
    FinalizeIntakeTask,
    FinalizeProcessingTask,
    FinalizeSubmissionTask,
    FinalizeTask,
    ProcessingMonitorTask,
    StatusMonitorTask,
    SubmissionMonitorTask,
)
from odf.transaction import ErrorHandlingTask, InputConverterTask, InputMonitorTask

__all__ = [
    "ErrorHandlingTask",
    "ErrorMonitorTask",
    "FinalizeErrorHandlingTask",
    "FinalizeIntakeTask",
    "FinalizeProcessingTask",
    "FinalizeSubmissionTask",
    "FinalizeTask",
    "InputConverterTask",
    "InputMonitorTask",
    "MultiProcessErrorHandling",
    "MultiProcessErrorHandlingModule",
    "ProcessingMonitorTask",
    "StatusMonitorTask",
    "SubmissionMonitorTask",
]
