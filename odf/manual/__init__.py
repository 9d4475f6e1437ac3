"""Work for people. `ManualTask` steps, `Escalate` and BPMN user tasks all use it."""

from odf.core import ManualTask
from odf.manual.inbox import UNANSWERED, TaskListener, ask
from odf.manual.question import InvalidAnswer, Question, Reply, Reviewing
from odf.manual.request import PRIORITIES, Request

__all__ = [
    "PRIORITIES",
    "UNANSWERED",
    "InvalidAnswer",
    "ManualTask",
    "Question",
    "Reply",
    "Request",
    "Reviewing",
    "TaskListener",
    "ask",
]
