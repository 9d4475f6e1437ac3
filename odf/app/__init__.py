"""Operating a use case: `Odf`, and what its methods return."""

from odf.app.api import Odf
from odf.app.models import (
    AttachedFile,
    Breaker,
    ErrorGroup,
    ErrorsAtStep,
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
from odf.app.queries.batches import Batch
from odf.app.queries.coverage import Coverage
from odf.app.queries.definitions import Outlook
from odf.app.queries.inbox import TaskFilters, TaskForm
from odf.app.queries.lookup import NotFound
from odf.app.queries.output import OutputLine, StepOutput
from odf.app.queries.selection import Filters, Selection
from odf.app.services.acted import Acted
from odf.app.services.answering import Answered
from odf.app.services.migrating import Migrated
from odf.app.services.operating import Which
from odf.app.services.purging import Purged
from odf.app.services.recovering import Replay
from odf.app.services.rerunning import Rerun
from odf.app.services.scheduling import ScheduleInfo
from odf.engine import Submission
from odf.insights import Report
from odf.loading.sign_ins import SignIn
from odf.manual import InvalidAnswer
from odf.restores.steps_to_check import StepToCheck

__all__ = [
    "Acted",
    "Answered",
    "AttachedFile",
    "Batch",
    "Breaker",
    "Coverage",
    "ErrorGroup",
    "ErrorsAtStep",
    "Filters",
    "Interval",
    "InvalidAnswer",
    "ManualTaskInfo",
    "Migrated",
    "NotFound",
    "Odf",
    "Outlook",
    "OutputLine",
    "Position",
    "ProcessStatus",
    "Purged",
    "QueueStatus",
    "Record",
    "RecordState",
    "Replay",
    "Report",
    "Rerun",
    "ScheduleInfo",
    "Selection",
    "Shape",
    "ShapeStep",
    "SignIn",
    "Status",
    "StepOutput",
    "StepToCheck",
    "Story",
    "Submission",
    "TaskFilters",
    "TaskForm",
    "Wait",
    "Which",
    "WorkerInfo",
]
