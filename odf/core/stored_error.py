"""A failure as it is kept for operators and error-handling tasks."""

from datetime import datetime
from typing import Any

from odf.core.errors import ErrorType
from odf.core.view import View


class ErrorEntity(View):
    """A stored failure, with the step, its input and the trace.

    `resolution` is `None` while the error is open. With `in_doubt`, it asks whether the step happened. Errors of one
    cause share a `group`.
    """

    id: str
    record: str
    transaction: str | None
    reference: str | None
    process: str
    step: str
    task: str
    type: ErrorType
    code: str
    message: str
    trace: str
    place: str
    details: dict[str, str]
    input: dict[str, Any]
    attempts: int
    time: datetime
    group: str
    in_doubt: bool = False
    resolution: str | None = None
    resolved_by: str | None = None
    resolved_at: datetime | None = None
