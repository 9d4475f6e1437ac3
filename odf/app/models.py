"""What the operations API returns."""

from datetime import datetime
from typing import Any, Literal

from odf.app.queries.output import StepOutput
from odf.core import ErrorEntity, ErrorType, Event
from odf.core.transaction import Transaction
from odf.core.view import View

RecordState = Literal["ready", "running", "waiting", "failed", "completed", "aborted"]
"""What a record is doing now, or how it ended."""
TransactionState = Literal[RecordState, "aborting", "stranded"]
Timing = Literal["at risk", "late"]


class Position(View):
    """One step at which a live record stands, and what it does there. With parallel branches a record has several."""

    step: str
    state: RecordState
    waits_for: str | None
    due: datetime | None


class Record(View):
    """One pass of a transaction through one process, with its variables.

    `status` is its transaction's, and `parent` is the uuid of the transaction that this was split from. A live record
    has a `timing` when it is near or past its `due`.
    """

    id: str
    process: str
    state: RecordState
    step: str | None
    variables: dict[str, Any]
    transaction: str | None
    parent: str | None
    reference: str | None
    status: str | None
    started: datetime
    ended: datetime | None
    positions: list[Position]
    definition: str
    due: datetime | None
    timing: Timing | None


class ManualTaskInfo(View):
    """A manual task: what a person is asked, who may answer, and the answer once it is given.

    `form` is the answer's JSON Schema. `data` is what the person is shown, and `show` names the documents beside it.
    `barred` has the people, in lower case, whom `not_by` keeps from answering. A task about a failure has that
    `error`'s id, and `in_doubt` says whether the failed step may have happened.

    The `state` is `refused` if the process did not accept the answer. A new task then asks again, with the reason in
    `refusal`.
    """

    id: str
    name: str
    step: str
    process: str
    record: str
    reference: str | None
    error: str | None
    in_doubt: bool
    description: str
    teams: list[str]
    assignee: str | None
    barred: list[str]
    show: list[str]
    refusal: str | None
    priority: str
    created: datetime
    due: datetime | None
    overdue: bool
    state: Literal["open", "completed", "withdrawn", "refused"]
    form: dict[str, Any] | None
    data: dict[str, Any]
    answer: dict[str, Any] | None
    closed_by: str | None
    closed_at: datetime | None

    @property
    def is_review(self) -> bool:
        """Whether an `Escalate` asks what to do about its error."""
        decision = (self.form or {}).get("properties", {}).get("decision", {})
        return self.error is not None and {"RETRY", "SKIP", "CANCEL"} <= set(decision.get("enum", ()))


class ErrorsAtStep(View):
    """How many errors are at one step."""

    process: str
    step: str
    count: int


class ErrorGroup(View):
    """The open errors that have one cause.

    `example` is the id of the newest, and `process` and `step` are where that one is. `places` counts the errors at
    each step.
    """

    group: str
    count: int
    first_seen: datetime
    last_seen: datetime
    process: str
    step: str
    task: str
    type: ErrorType
    code: str
    place: str
    message: str
    example: str
    places: list[ErrorsAtStep]
    in_doubt: bool


class AttachedFile(View):
    """A file that a step attached to its record. `size` is in bytes, and `Odf.file` gives the content."""

    id: str
    record: str
    step: str
    attempt: int
    name: str
    size: int
    time: datetime


class Story(View):
    """Everything about one transaction: its records in each process, its family, its history and what people did.

    `state` is the transaction's as a whole. `record` is the one that was asked for, and `current` is the id of the one
    in which the work stands or ended. `follows` is the transaction that this one was recovered or run again from, and
    `followed_by` is the reverse.

    `family` has its parent, siblings and children. `related` has the lines of their history that concern this
    transaction, and `family_errors` their first 50 errors.
    """

    state: TransactionState
    current: str
    record: Record
    transaction: Transaction | None
    records: list[Record]
    family: list[Transaction]
    follows: str | None
    followed_by: str | None
    recoverable: bool
    history: list[Event]
    related: list[Event]
    output: list[StepOutput]
    errors: list[ErrorEntity]
    family_errors: list[ErrorEntity]
    tasks: list[ManualTaskInfo]
    files: list[AttachedFile]
    entities: dict[str, list[dict[str, Any]]]


class ProcessStatus(View):
    """Whether a process is running, the `reason` if it is not, and how many `records` it has in each state."""

    name: str
    state: Literal["running", "paused", "stopped"]
    reason: str | None
    concurrency: int
    records: dict[RecordState, int]


class Breaker(View):
    """A circuit breaker's state. `waiting` counts the steps that it holds back until a probe succeeds."""

    name: str
    state: Literal["CLOSED", "OPEN", "HALF_OPEN"]
    failures: int
    waiting: int
    next_probe: datetime | None


class WorkerInfo(View):
    """A live worker. `running` counts the concurrency slots that it uses now."""

    id: int
    host: str
    pid: int
    queues: list[str]
    started: datetime
    running: int


class QueueStatus(View):
    """A queue's load: how many steps are `ready` on it, and how many live `workers` serve it."""

    ready: int
    workers: int


class Interval(View):
    """One span of `Odf.throughput`: the records that ended in it, and in `failed` the errors that opened."""

    start: datetime
    completed: int
    aborted: int
    failed: int


class ShapeStep(View):
    """One step of a `Shape`. `next` has the ids of the steps that may follow, and `None` for the end."""

    id: str
    name: str
    kind: str
    next: list[str | None]


class Shape(View):
    """A definition of a process: its steps, and the ways between them. If `format` is `bpmn`, `source` is its XML."""

    process: str
    definition: str
    format: str
    start: str | None
    steps: list[ShapeStep]
    source: str


class Wait(View):
    """The records that wait at one step for one kind of thing, such as a retry, a timer or a person.

    `due` is the earliest time at which one of them goes on by itself or, if it waits for a `breaker`, fails.
    """

    process: str
    step: str
    waits_for: str
    count: int
    due: datetime | None


class Status(View):
    """The use case at a glance, as `odf status` shows it.

    - `transactions` counts by status. `stranded` counts those that ended in a status which no process watches.
    - Of the `open_errors`, `errors_in_doubt` ask whether a step happened, and `unattended_errors` have no manual task.
    - `at_risk` and `late` count the live records that are near or past their `due`.
    - `unrunnable` counts, by process, the ready steps that no worker has the code for.
    - `queues` has only those with ready work.
    """

    usecase: str
    transactions: dict[str, int]
    open_errors: int
    errors_in_doubt: int
    unattended_errors: int
    open_tasks: int
    overdue_tasks: int
    at_risk: int
    late: int
    stranded: int
    unrunnable: dict[str, int]
    processes: dict[str, ProcessStatus]
    breakers: dict[str, Breaker]
    workers: list[WorkerInfo]
    queues: dict[str, QueueStatus]
