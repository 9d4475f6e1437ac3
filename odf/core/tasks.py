"""Bot tasks and the chain of responsibility: runner, task, error handling logic."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

from odf.core.clock import Duration
from odf.core.errors import OdfFrameworkException, RetryRequiredException
from odf.core.failure import MAX_MESSAGE, qualified, text_of
from odf.core.results import TaskOutput

if TYPE_CHECKING:
    from odf.core.process import Rate
    from odf.core.rung import Rung


class TaskVariable(StrEnum):
    """The variables that the framework itself reads or writes."""

    TRANSACTION_ID = "_sys_transaction_id"
    NEW_TRANSACTION_STATUS = "_sys_new_transaction_status"
    NEEDS_MANUAL_HANDLING = "_sys_needs_manual_handling"
    INPUT_KEY = "_sys_input_key"
    REFERENCE = "_sys_reference"
    ERROR = "_sys_error"
    SERVED_BY = "_sys_served_by"
    FRESHNESS = "_sys_freshness"
    ANSWERED_BY = "_sys_answered_by"


class TaskInput(Mapping[str, Any]):
    """The record's variables, read-only, with the number of this attempt (from 1)."""

    __slots__ = ("_ids", "_variables", "attempt")

    def __init__(self, variables: Mapping[str, Any], attempt: int, ids: Callable[[], tuple[str, str | None]]) -> None:
        self._variables, self.attempt, self._ids = variables, attempt, ids

    @property
    def idempotency_key(self) -> str:
        """The same for every run of this step on this data. Pass it to outside systems."""
        return self._ids()[0]

    def __getitem__(self, name: str) -> Any:
        try:
            return self._variables[name]
        except KeyError:
            if name == TaskVariable.TRANSACTION_ID and (uuid := self._ids()[1]):
                return uuid
            raise

    def __iter__(self) -> Iterator[str]:
        return iter(self._variables)

    def __len__(self) -> int:
        return len(self._variables)

    def __repr__(self) -> str:
        return f"TaskInput({self._variables!r})"


class ErrorHandlingLogic(ABC):
    """Decides about a failure that no task or rung has dealt with. An error-handling module provides one."""

    @abstractmethod
    def handle_exception(self, error: BaseException, task: "BotTask") -> TaskOutput:
        """Return the failed task's output, or raise to stop the process."""


class TaskRunner:
    """Runs one type of task, and is the first to see its exceptions."""

    def run(self, task: Any) -> TaskOutput | Awaitable[TaskOutput]:
        """Call the task's work, and return its output."""
        output: TaskOutput = task.run()
        return output

    def handle_exception(self, task: "BotTask", logic: ErrorHandlingLogic, error: BaseException) -> TaskOutput:
        """Override it to handle the failures of all tasks with this runner. By default it asks the task."""
        return task.handle_exception(logic, error)


class BotTask:
    """The work of one step. Subclass it, and write `run`.

    It is built anew for each attempt, and its constructor's arguments are injected by type. The class attributes are
    its options, which a `Step` can override for one place.
    """

    runner: ClassVar[type[TaskRunner]] = TaskRunner
    """What calls the task. Task types with other methods than `run` name their own."""
    recovery: ClassVar["Sequence[Rung] | None"] = None
    """The rungs to try, in order, when it fails, such as `(Retry(), Escalate())`. By default the process's."""
    timeout: ClassVar[Duration | None] = None
    """How long an attempt may take. It then runs in a child process, which is killed at that time."""
    isolated: ClassVar[bool] = True
    """If false, an `async` task is cancelled in place at its `timeout`, and needs no process of its own."""
    repeatable: ClassVar[bool] = True
    """Set it to false if a second run could do harm. After a crash or a lost reply, the step then waits in doubt."""
    read_only: ClassVar[bool] = False
    """Set it if the task changes nothing outside. A timeout or a crash then leaves no doubt."""
    reconcile_after: ClassVar[Duration] = 300
    """How long after an attempt a request may still arrive, and so before `None` from `reconcile` counts."""
    concurrency: ClassVar[int | None] = None
    """How many runs of this task may go on at once, over all workers."""
    rate: ClassVar["Rate | None"] = None
    """How often this task may start, over all workers."""
    queue: ClassVar[str] = "default"
    """The task runs only on workers that serve this queue."""

    def run(self) -> TaskOutput | Awaitable[TaskOutput]:
        """Do the work, and return `None`, or a dict or model to merge into the record. It may be `async`."""
        raise NotImplementedError(f"{type(self).__name__} has no run method")

    def should_run(self) -> bool:
        """Override it to skip the step for some records."""
        return True

    def reconcile(self) -> TaskOutput | Awaitable[TaskOutput]:
        """Override to find out whether a step that is in doubt happened: return its result, or `None` if it did not."""
        return None

    def compensate(self, result: Any) -> Awaitable[None] | None:
        """Override to undo this step's outside effect. `result` is what `run` returned."""
        return None

    def handle_exception(self, logic: ErrorHandlingLogic, error: BaseException) -> TaskOutput:
        """Override it to deal with a failed attempt. What it returns is the step's output.

        By default it asks `logic`, which tries the step's `recovery` and then the error-handling module.
        """
        return logic.handle_exception(error, self)

    def cancel_and_retry_after(self, delay: Duration) -> NoReturn:
        """End this attempt without a failure, drop its writes, and run the step again after `delay`."""
        raise RetryRequiredException(delay)


class StandIn(BotTask):
    """Takes the task's place in the chain when the step has none, or its task could not be built."""

    def __init__(self, name: str) -> None:
        self.name = name


def task_name(task: BotTask) -> str:
    return task.name if isinstance(task, StandIn) else qualified(type(task))


class ProcessStopped(OdfFrameworkException):
    """A failure stopped a process, which waits for `odf resume`."""


class FailFastErrorHandling(ErrorHandlingLogic):
    """Stops the process at its first failure."""

    def handle_exception(self, error: BaseException, task: BotTask) -> NoReturn:
        reason = text_of(error, MAX_MESSAGE)
        raise ProcessStopped(f"Exception was thrown inside ODF task '{task_name(task)}': {reason}") from error
