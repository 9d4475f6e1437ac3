"""What the operations API returns."""

from datetime import datetime
from typing import Any, Literal

from odf.app.queries.output import StepOutput
from odf.core import ErrorEntity, ErrorType, Event
from odf.core.transaction import Transaction
from odf.core.view import View

RecordState = Literal["ready", "running", "waiting", "failed", "completed", "aborted"]
TransactionState = Literal[RecordState, "aborting", "stranded"]
Timing = Literal["at risk", "late"]


class Position(View):
    """Where a live record is. It may be in several places."""

    step: str
    state: RecordState
    waits_for: str | None
    due: datetime | None


class Record(View):
    """`status` is its transaction's, and `parent` the transaction that this was split from.

    A live record has a `timing` when it is near or past its `due`.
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
    """`form` is the answer's JSON Schema, by field name. `data` is what the person is shown.

    `in_doubt` is its error's. `barred` are those whom four eyes keep from it, in lower case. `show` names its
    documents. It is `refused` if the process did not take its answer; the task that asks again has the `refusal`.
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
    """The open errors of one cause. `example` is the newest, and gives `process` and `step`; `places` has them all."""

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
    id: str
    record: str
    step: str
    attempt: int
    name: str
    size: int
    time: datetime


class Story(View):
    """All about one record's transaction: every process it passed, its family, and what people did.

    `state` is the transaction's, and `current` the id of the record in which it stands or ended. It `follows` the
    transaction that it was recovered or run again from. `related` is what its family's history says that concerns it,
    and `family_errors` are the first 50 of the others' errors.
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
    """`records` counts by state."""

    name: str
    state: Literal["running", "paused", "stopped"]
    reason: str | None
    concurrency: int
    records: dict[RecordState, int]


class Breaker(View):
    name: str
    state: Literal["CLOSED", "OPEN", "HALF_OPEN"]
    failures: int
    waiting: int
    next_probe: datetime | None


class WorkerInfo(View):
    id: int
    host: str
    pid: int
    queues: list[str]
    started: datetime
    running: int


class QueueStatus(View):
    """`ready` steps wait on this queue, and `workers` live ones serve it."""

    ready: int
    workers: int


class Interval(View):
    """`failed` counts the errors that opened."""

    start: datetime
    completed: int
    aborted: int
    failed: int


class ShapeStep(View):
    """A `None` in `next` is the end of the process."""

    id: str
    name: str
    kind: str
    next: list[str | None]


class Shape(View):
    """One definition of a process. Where `format` is `bpmn`, `source` is its XML."""

    process: str
    definition: str
    format: str
    start: str | None
    steps: list[ShapeStep]
    source: str


class Wait(View):
    """Records that wait at one step for one kind of thing. `due` is the earliest that one goes on by itself,
    or for a `breaker`, fails.
    """

    process: str
    step: str
    waits_for: str
    count: int
    due: datetime | None


class Status(View):
    """`unattended_errors` are open with no manual task. `stranded` transactions ended in a status nobody watches.

    `errors_in_doubt` are the open errors that ask whether a step happened. `queues` has those with ready work.
    `at_risk` and `late` count live records by their `due`. `unrunnable` counts, by process, the ready steps that no
    worker has the code for.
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
