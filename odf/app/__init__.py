"""Loading and operating a use case."""

from odf.app.api import Odf
from odf.app.lookup import NotFound
from odf.app.models import (
    AttachedFile,
    Breaker,
    ErrorGroup,
    Interval,
    ManualTaskInfo,
    Position,
    ProcessStatus,
    QueueStatus,
    Record,
    RecordState,
    Shape,
    ShapeStep,
    Status,
    Story,
    Wait,
    WorkerInfo,
)
from odf.app.steps_to_check import StepToCheck
from odf.engine import Submission
from odf.manual import InvalidAnswer

__all__ = [
    "AttachedFile",
    "Breaker",
    "ErrorGroup",
    "Interval",
    "InvalidAnswer",
    "ManualTaskInfo",
    "NotFound",
    "Odf",
    "Position",
    "ProcessStatus",
    "QueueStatus",
    "Record",
    "RecordState",
    "Shape",
    "ShapeStep",
    "Status",
    "StepToCheck",
    "Story",
    "Submission",
    "Wait",
    "WorkerInfo",
]
