"""Loading and operating a use case."""

from odf.app.api import Odf
from odf.app.lookup import NotFound
from odf.app.models import (
    AttachedFile,
    Breaker,
    ErrorGroup,
    ManualTaskInfo,
    Position,
    ProcessStatus,
    Record,
    Status,
    Story,
    Wait,
    WorkerInfo,
)
from odf.engine.intake import Submission

__all__ = [
    "AttachedFile",
    "Breaker",
    "ErrorGroup",
    "ManualTaskInfo",
    "NotFound",
    "Odf",
    "Position",
    "ProcessStatus",
    "Record",
    "Status",
    "Story",
    "Submission",
    "Wait",
    "WorkerInfo",
]
