"""What a report holds."""

from datetime import date

from pydantic import computed_field

from odf.core.view import View


class Counts(View):
    """Transactions that ended, split children included, and errors that opened.

    `unattended` ones completed with no manual task and no operator's help, and `attended` ones completed with either.
    """

    unattended: int
    attended: int
    aborted: int
    errors: int

    @computed_field  # type: ignore[prop-decorator]
    @property
    def transactions(self) -> int:
        """All that ended."""
        return self.unattended + self.attended + self.aborted

    @computed_field  # type: ignore[prop-decorator]
    @property
    def unattended_share(self) -> float | None:
        """The share of them, from 0 to 1, that completed with no person."""
        return self.unattended / self.transactions if self.transactions else None


class Day(Counts):
    """The counts of one day in the report's time zone."""

    day: date


class Times(View):
    """A summary of `count` durations, in seconds. Each figure is within 1% of the exact one; under 1 ms counts as 0."""

    count: int
    median: float | None
    p95: float | None
    total: float


class Elapsed(View):
    """Transactions from start to end (`overall`), and the four parts that make up that time.

    `other` is waiting for timers, retries, messages and split children. It and `people` count only those that waited.
    """

    overall: Times
    work: Times
    queueing: Times
    people: Times
    other: Times


class ProcessFigures(Counts):
    """The transactions that passed through one process, and its errors. `hours_saved` is `None` without a `saves`."""

    process: str
    overall: Times
    hours_saved: float | None


class StepFigures(View):
    """One step. `work` and `queueing` are of its attempts, and `people` of its manual tasks and cleared errors."""

    process: str
    step: str
    name: str
    failed_attempts: int
    work: Times
    queueing: Times
    people: Times


class Cause(View):
    """Errors of one code at one step. `days` has a count for each of the report's, and `before` the span before's."""

    process: str
    step: str
    name: str
    type: str
    code: str
    count: int
    before: int
    days: list[int]


class Deadlines(View):
    """Records and manual tasks that had a due time. `late_now` counts open records, which no other figure has."""

    records_met: int
    records_missed: int
    tasks_met: int
    tasks_missed: int
    late_now: int

    @computed_field  # type: ignore[prop-decorator]
    @property
    def met_share(self) -> float | None:
        """The share of records and tasks together, from 0 to 1, that were in time."""
        met = self.records_met + self.tasks_met
        due = met + self.records_missed + self.tasks_missed
        return met / due if due else None


class Report(View):
    """The transactions that ended and the errors that opened from the day `first` to the day `last`, both included.

    `before` has the counts of as many days before those. `causes` are the ten commonest.
    """

    first: date
    last: date
    zone: str
    process: str | None
    totals: Counts
    before: Counts
    hours_saved: float | None
    deadlines: Deadlines
    elapsed: Elapsed
    days: list[Day]
    processes: list[ProcessFigures]
    steps: list[StepFigures]
    causes: list[Cause]
