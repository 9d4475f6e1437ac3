"""A transaction: one piece of business, followed through every process that it passes."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any


class TransactionStatus(StrEnum):
    """The statuses that the framework knows. Any other text is a status too."""

    IN_PROGRESS = "IN_PROGRESS"
    INTAKE_IN_PROGRESS = "INTAKE_IN_PROGRESS"
    INTAKE_COMPLETED = "INTAKE_COMPLETED"
    PROCESSING_IN_PROGRESS = "PROCESSING_IN_PROGRESS"
    PROCESSING_COMPLETED = "PROCESSING_COMPLETED"
    SUBMISSION_IN_PROGRESS = "SUBMISSION_IN_PROGRESS"
    ERROR_IN_PROGRESS = "ERROR_IN_PROGRESS"
    FAILED = "FAILED"
    COMPLETED = "COMPLETED"
    ABORTED = "ABORTED"

    def applies_to(self, subject: Any) -> bool:
        """Whether a `Transaction`, or the one in a `CurrentTransaction`, has this status."""
        return bool(subject.status == self)


HAS_ERROR = "HAS_ERROR"
"""A transaction's `error_status` once a failure has marked its family."""
FINAL = frozenset({"COMPLETED", "ABORTED"})


@dataclass(slots=True)
class Transaction:
    """One piece of business, followed through every process that it passes.

    In a task, a change to `status`, `error_status` or `reference` is saved with the step.
    """

    uuid: str
    parent_uuid: str | None
    reference: str | None
    status: str
    error_status: str | None
    start_time: datetime
    end_time: datetime | None
