"""The exceptions that tasks raise and that the framework raises back."""

from enum import StrEnum
from typing import Any

from odf.core.clock import Duration, seconds

_UNKNOWN = "; its outcome is unknown"


class ErrorType(StrEnum):
    """Whether the data was wrong (`BUSINESS`) or something broke (`SYSTEM`)."""

    BUSINESS = "BUSINESS"
    SYSTEM = "SYSTEM"


class OdfException(Exception):
    """The base of the framework's exceptions."""


class OdfFrameworkException(OdfException):
    """The framework could not go on. In a step, it is handled like any other failure."""


class UsageError(OdfFrameworkException):
    """A mistake in settings, wiring, input or a command. Nothing was changed."""


class RetryRequiredException(OdfException):
    """Raise it to run this step again after `delay`. That is no failure, and uses no attempt."""

    def __init__(self, delay: Duration = 0) -> None:
        self.delay = seconds(delay)
        super().__init__(f"run again in {self.delay:g} s")


class TaskError(OdfException):
    """A failure with a code, which recovery rungs and BPMN catch events can match.

    `retry_after` is the least wait before a retry. With `retryable=False` the automatic rungs leave it alone unless
    they name it. Other keywords are stored with the error.
    """

    type = ErrorType.SYSTEM

    def __init__(
        self,
        code: str,
        message: str = "",
        *,
        retry_after: Duration | None = None,
        retryable: bool = True,
        **details: Any,
    ) -> None:
        super().__init__(message or code)
        self.code, self.message, self.retryable, self.details = code, message or code, retryable, details
        self.retry_after = None if retry_after is None else seconds(retry_after)


class BusinessError(TaskError):
    """The record breaks a business rule, so running it again would not help."""

    type = ErrorType.BUSINESS


class OutcomeUnknown(TaskError):
    """Raise it when an outside effect may or may not have happened. It leaves the step in doubt."""

    @property
    def reason(self) -> str:
        """The message, without the words that say that the outcome is unknown."""
        return self.message.removesuffix(_UNKNOWN)


class StepTimeout(OutcomeUnknown):
    """The step was stopped at its `timeout`."""

    def __init__(self, message: str) -> None:
        super().__init__("TIMEOUT", message + _UNKNOWN)


class WorkerLost(OutcomeUnknown):
    """The process that ran the step died."""

    def __init__(self, message: str) -> None:
        super().__init__("WorkerLost", message + _UNKNOWN)


class InDoubt(OutcomeUnknown):
    """A step with `repeatable = False` was cut off. It waits until its `reconcile` or a person settles it."""

    def __init__(self, message: str) -> None:
        super().__init__("IN_DOUBT", f"{message}{_UNKNOWN} and it is not repeatable", retryable=False)


class AlreadyDone(InDoubt):
    """A record has started over, and comes with other input to a step with `repeatable = False` that is done."""

    def __init__(self, message: str) -> None:
        OutcomeUnknown.__init__(self, "ALREADY_DONE", message, retryable=False)


class UnstorableValue(OdfFrameworkException):
    """A record can't hold this value."""

    retryable = False
