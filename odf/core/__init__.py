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
from odf.core.flow import Call, Parallel, Sleep, Switch, WaitFor, When, While, Within
from odf.core.hooks import hookimpl
from odf.core.logs import Logger
from odf.core.modules import DefaultErrorHandlingModule, OdfModule, resource
from odf.core.process import ManualTask, Process, Rate, Step
from odf.core.results import Decision, MultipleResults, SingleResult, TaskOutput
from odf.core.stored_error import ErrorEntity
from odf.core.tasks import BotTask, ErrorHandlingLogic, FailFastErrorHandling, TaskInput, TaskRunner, TaskVariable
from odf.core.typed import Input
from odf.core.usecase import UseCase

__all__ = [
    "BotTask",
    "BusinessError",
    "Call",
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
    "Input",
    "Logger",
    "ManualTask",
    "MultipleResults",
    "OdfException",
    "OdfFrameworkException",
    "OdfModule",
    "OutcomeUnknown",
    "Parallel",
    "Process",
    "Rate",
    "RetryRequiredException",
    "SingleResult",
    "Sleep",
    "Step",
    "StepTimeout",
    "Switch",
    "TaskError",
    "TaskInput",
    "TaskOutput",
    "TaskRunner",
    "TaskVariable",
    "UsageError",
    "UseCase",
    "WaitFor",
    "When",
    "While",
    "Within",
    "WorkerLost",
    "hookimpl",
    "resource",
]
