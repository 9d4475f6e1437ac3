"""Loading and operating a use case."""

from odf.app.answering import Answered
from odf.app.api import Odf
from odf.app.batches import Batch
from odf.app.changing import Migrated, Outlook
from odf.app.coverage import Coverage
from odf.app.inbox import TaskForm
from odf.app.lookup import NotFound
from odf.app.models import (
    AttachedFile,
    Breaker,
    ErrorGroup,
    Interval,
    ManualTaskInfo,
    Place,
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
from odf.app.output import OutputLine, StepOutput
from odf.app.rerunning import Rerun
from odf.app.steps_to_check import StepToCheck
from odf.engine import Submission
from odf.manual import InvalidAnswer

__all__ = [
    "Answered",
    "AttachedFile",
    "Batch",
    "Breaker",
    "Coverage",
    "ErrorGroup",
    "Interval",
    "InvalidAnswer",
    "ManualTaskInfo",
    "Migrated",
    "NotFound",
    "Odf",
    "Outlook",
    "OutputLine",
    "Place",
    "Position",
    "ProcessStatus",
    "QueueStatus",
    "Record",
    "RecordState",
    "Rerun",
    "Shape",
    "ShapeStep",
    "Status",
    "StepOutput",
    "StepToCheck",
    "Story",
    "Submission",
    "TaskForm",
    "Wait",
    "WorkerInfo",
]
