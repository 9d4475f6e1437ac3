"""Tasks, results, the exception chain, process declarations and hooks. Nothing here does I/O."""

from odf.core.clock import Clock, Duration
from odf.core.errors import (
    BusinessError,
    ErrorType,
    InDoubt,
    OdfException,
    OdfFrameworkException,
    OutcomeUnknown,
    RetryRequiredException,
    StepTimeout,
    TaskError,
    UsageError,
    WorkerLost,
)
from odf.core.events import Event
from odf.core.failure import Failure
from odf.core.hooks import hookimpl
from odf.core.logs import Logger
from odf.core.modules import DefaultErrorHandlingModule, OdfModule, resource
from odf.core.process import ManualTask, Process, Rate, Step, When
from odf.core.results import Decision, MultipleResults, SingleResult, TaskOutput
from odf.core.stored_error import ErrorEntity
from odf.core.tasks import BotTask, ErrorHandlingLogic, FailFastErrorHandling, TaskInput, TaskRunner, TaskVariable
from odf.core.usecase import UseCase

__all__ = [
    "BotTask",
    "BusinessError",
    "Clock",
    "Decision",
    "DefaultErrorHandlingModule",
    "Duration",
    "ErrorEntity",
    "ErrorHandlingLogic",
    "ErrorType",
    "Event",
    "FailFastErrorHandling",
    "Failure",
    "InDoubt",
    "Logger",
    "ManualTask",
    "MultipleResults",
    "OdfException",
    "OdfFrameworkException",
    "OdfModule",
    "OutcomeUnknown",
    "Process",
    "Rate",
    "RetryRequiredException",
    "SingleResult",
    "Step",
    "StepTimeout",
    "TaskError",
    "TaskInput",
    "TaskOutput",
    "TaskRunner",
    "TaskVariable",
    "UsageError",
    "UseCase",
    "When",
    "WorkerLost",
    "hookimpl",
    "resource",
]
