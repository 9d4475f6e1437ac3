"""Work for people. `ManualTask` steps, `Escalate` and BPMN user tasks all use it."""

from odf.core import ManualTask
from odf.manual.inbox import PRIORITIES, UNANSWERED, Request, ask
from odf.manual.question import InvalidAnswer, Question

__all__ = ["PRIORITIES", "UNANSWERED", "InvalidAnswer", "ManualTask", "Question", "Request", "ask"]
