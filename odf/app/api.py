"""`Odf`: the one operations API. The CLI, the console and tests all call it.

Each method forwards to a module of `queries` or `services`. The docstrings here are the user's reference.
"""

import math
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar, Unpack, overload
from zoneinfo import ZoneInfo

from pydantic import BaseModel

from odf.app.models import (
    AttachedFile,
    ErrorGroup,
    Interval,
    ManualTaskInfo,
    ProcessStatus,
    Record,
    RecordState,
    Shape,
    Status,
    Story,
    Wait,
)
from odf.app.queries import (
    batches,
    cells,
    coverage,
    definitions,
    entities,
    errors,
    files,
    history,
    inbox,
    overview,
    records,
    shapes,
    stories,
)
from odf.app.queries.batches import Batch
from odf.app.queries.coverage import Coverage
from odf.app.queries.definitions import Outlook
from odf.app.queries.inbox import TaskFilters, TaskForm
from odf.app.queries.records import references_of
from odf.app.queries.selection import Filters, Selection, listed
from odf.app.services import (
    answering,
    copying,
    messaging,
    migrating,
    operating,
    plugin_state,
    purging,
    recovering,
    rerunning,
    scheduling,
    working,
)
from odf.app.services.acted import Acted
from odf.app.services.answering import Answered
from odf.app.services.chunks import Progress
from odf.app.services.messaging import Payload
from odf.app.services.migrating import Migrated
from odf.app.services.operating import Which
from odf.app.services.purging import Purged
from odf.app.services.recovering import Replay
from odf.app.services.rerunning import Rerun
from odf.app.services.scheduling import ScheduleInfo
from odf.core import Clock, Duration, ErrorEntity, Event, Process, UseCase
from odf.core.clock import seconds
from odf.core.transaction import Transaction
from odf.engine import Engine, Shift, Submission, Worker
from odf.engine import errors as engine_errors
from odf.entities.repository import Repository
from odf.insights import Report
from odf.insights.report import report
from odf.loading.sign_ins import SignIn, try_sign_ins
from odf.loading.wiring import Recipe, assemble
from odf.restores.steps_to_check import StepToCheck

if TYPE_CHECKING:
    from odf.transaction import TransactionalEntity

T = TypeVar("T")
E = TypeVar("E", bound="TransactionalEntity")
R = TypeVar("R", bound=Repository[Any])


class Odf:
    """A loaded use case and its database: submit work to it, run it, look at it and put it right.

    Open one with `Odf.load` or `Odf.of`, in a `with` block. It is safe to share between threads.

    An id may be cut short, as long as it stays unique. Each action is kept in the history, under the name in `by`, or
    else that of the user who runs the program. A mistake in a call raises `UsageError`.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        try:
            engine.open()
        except BaseException:
            engine.close()
            raise
        self._worker = Worker(engine)

    @classmethod
    def load(
        cls, usecase: str | Path = ".", /, *, clock: Clock | None = None, bindings: Mapping[Any, Any] | None = None,
        **settings: Any,
    ) -> Self:  # fmt: skip
        """Open a use case: a folder, a properties file or an installed name. Keywords are settings, as with `-D`.

        `bindings` replace what tasks are given, by type, and `clock` replaces the real time. Both are for tests.
        """
        return cls(assemble(Recipe(usecase, settings, bindings or {}), clock))

    @classmethod
    def of(
        cls, *processes: Process, clock: Clock | None = None, bindings: Mapping[Any, Any] | None = None, **settings: Any
    ) -> Self:
        """Open a use case that is just these processes, with no folder. The other arguments are those of `load`."""
        return cls(assemble(Recipe(None, settings, bindings or {}, processes), clock))

    @staticmethod
    def check(usecase: str | Path = ".", /, **settings: Any) -> dict[str, list[str]]:
        """Check settings, wiring and models, without a database. Returns each process's warnings, or raises."""
        engine = assemble(Recipe(usecase, settings))
        engine.close()
        return {name: graph.warnings for name, graph in engine.catalog.graphs.items()}

    @staticmethod
    def check_against_data(usecase: str | Path = ".", /, **settings: Any) -> dict[str, Outlook]:
        """The same as `check_live`, for use before a deploy: it stores nothing, not even this code's definitions."""
        with closing(assemble(Recipe(usecase, settings))) as engine:
            if not engine.look():
                return {}
            entities.look_at_tables(engine)
            return definitions.check_live(engine)

    @staticmethod
    def check_sign_ins(usecase: str | Path = ".", /, **settings: Any) -> dict[str, SignIn]:
        """Sign in to each server that the settings name, without a database and changing nothing there."""
        with closing(assemble(Recipe(usecase, settings))) as engine:
            return try_sign_ins(engine)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop the worker, and close the use case's resources and its database. A `with` block does it for you."""
        try:
            self._worker.close()
        finally:
            self._engine.close()

    @property
    def usecase(self) -> UseCase:
        """The use case's code, name, version and data folder."""
        return self.get(UseCase)

    def get(self, kind: type[T]) -> T:
        """The object that a task would be given if its constructor asked for the type `kind`."""
        return self._engine.container.get(kind)

    @overload
    def repository(self, kind: type[E]) -> Repository[E]: ...
    @overload
    def repository(self, kind: type[R]) -> R: ...
    def repository(self, kind: Any) -> Any:
        """The repository of an entity class, or your subclass of `Repository`. Each write is committed at once."""
        return entities.repository_of(self._engine, kind)

    # Working

    def submit(
        self, process: str, rows: Iterable[Mapping[str, Any] | BaseModel], *, key: str | Sequence[str] | None = None,
        batch: str | None = None, reference: str | None = None, order_by: str | None = None, priority: int = 0,
        not_before: datetime | Duration | None = None, source: str | None = None, by: str | None = None,
    ) -> Submission:  # fmt: skip
        """Start a record and a transaction for each row, all or none.

        `key`, `reference` and `order_by` name columns. A key that was seen before, within `batch` if one is named, is
        not taken again, unless it was aborted and nothing of it stands. Without a name, the batch is called after its
        `source`. Rows with one `order_by` value run one after another. A higher `priority` goes first.
        No record starts before `not_before`, which is a time, or a duration from now.
        """
        return working.submit(
            self._engine, process, rows, key, batch, reference, order_by, priority, not_before, source, by
        )

    def run_until_idle(
        self, wait: Duration = 0, *, rolling: bool = False, queues: Sequence[str] = ("default",),
        slots: int | None = None, stop: threading.Event | None = None, limit: float = math.inf, poll: bool = True,
    ) -> None:  # fmt: skip
        """Work until nothing is ready, or due within `wait` seconds of this call (with `rolling`, of the present).

        Raises `OdfFrameworkException` at the end if a process is stopped. Setting `stop`, or the passing of `limit`
        real seconds, lets running steps finish and returns. Only steps on `queues` run, and `slots` caps how many run
        at once.
        """
        shift = Shift(seconds(wait), rolling, limit, listed(queues), slots, stop, poll)
        working.work(self._engine, self._worker, shift)
        working.raise_if_stopped(self._engine)

    def serve(
        self, *, queues: Sequence[str] = ("default",), slots: int | None = None, stop: threading.Event | None = None,
        one_of: int = 1,
    ) -> None:  # fmt: skip
        """Work until `stop` is set, then let running steps finish.

        As `one_of` several workers that are started together, it takes only its share of each process's concurrency.
        """
        shift = Shift(queues=listed(queues), slots=slots, stop=stop, shares=max(one_of, 1))
        working.work(self._engine, self._worker, shift)

    # Acting on errors

    def retry(
        self, *ids: object, set: Mapping[str, Any] | None = None, at: str | None = None, **which: Unpack[Which]
    ) -> Acted:
        """Run failed steps again, and return how many.

        Each of `ids` is the id of an error, or of a failed record or transaction; its start is enough. Instead of ids,
        give filters such as `process=` or `group=`, or `all=True`. `dry_run=True` only counts, and `by` names who acts.

        `set` corrects variables first, and `at` moves the record to that step of today's definition. Retrying a
        non-repeatable step that is in doubt, by its own id, says that it did not happen. In bulk, no doubt is answered.
        """
        return operating.retry(self._engine, ids, set, at, **which)

    def skip(self, *ids: object, **which: Unpack[Which]) -> Acted:
        """Go on after failed steps as if they had succeeded. Errors are chosen as for `retry`.

        Skipping a step that is in doubt, by its own id, says that it happened. In bulk, no doubt is answered.
        """
        return operating.skip(self._engine, ids, **which)

    def abort(self, *ids: object, **which: Unpack[Which]) -> Acted:
        """End transactions as `ABORTED`, with their split children. They are chosen as for `retry`, but need no error.

        Running steps are waited for, and what was done is undone, so a worker may still have to finish the abort.
        """
        return operating.abort(self._engine, ids, **which)

    def settle(
        self, *ids: object, happened: bool, result: Mapping[str, Any] | None = None, **which: Unpack[Which]
    ) -> Acted:
        """Say whether steps that are in doubt happened, so that their records can go on.

        `result` stands for what the step would have returned, and goes with one id. Errors are chosen as for `retry`.
        """
        return operating.settle(self._engine, ids, happened, result, **which)

    def recover(self, id: object, *, by: str | None = None) -> str:
        """Start a new transaction that takes over an aborted one's entities and work, and return its uuid."""
        return operating.recover(self._engine, id, by)

    def rerun(
        self, *ids: object, step: str | None = None, again: Sequence[str] = (), dry_run: bool = False,
        progress: Progress | None = None, by: str | None = None, **selection: Any,
    ) -> Rerun:  # fmt: skip
        """Run finished transactions again, chosen by id or by filters. Each gets a new, linked transaction.

        It starts with the first input or, from a later `step`, with the final variables. A step that is done keeps its
        idempotency key, and does not run again if it is not repeatable. Only the steps in `again` get new keys.
        """
        return rerunning.rerun_all(self._engine, ids, step, again, dry_run, progress, by, **selection)

    def replay(self, id: object, on_error: Callable[[BaseException], None] | None = None) -> Replay:
        """Run a failed step here and now on its stored input, to debug it.

        Nothing is committed, but what the step does to other systems is real. `on_error` is called with the step's
        exception while its resources are still open, which is the moment for a debugger.
        """
        return recovering.replay_error(self._engine, id, on_error)

    # Controlling processes

    def pause(self, *processes: str, by: str | None = None) -> None:
        """Start no more steps of these processes, or of all if none is named. Running steps finish."""
        operating.pause(self._engine, processes, by)

    def resume(self, *processes: str, by: str | None = None) -> None:
        """Go on with these processes, or with all if none is named. The steps that stopped them are tried again."""
        operating.resume(self._engine, processes, by)

    def open_breaker(self, name: str, *, by: str | None = None) -> None:
        """Open a circuit breaker by hand. No step calls its service, not even as a probe, until `close_breaker`."""
        recovering.open_breaker(self._engine, name, by)

    def close_breaker(self, name: str, *, by: str | None = None) -> None:
        """Close a circuit breaker by hand, so that the steps that wait for it go on."""
        recovering.close_breaker(self._engine, name, by)

    def trigger(self, process: str, *, by: str | None = None) -> str:
        """Start a run of a scheduled process now, apart from its timetable, and return its record's id."""
        return scheduling.trigger(self._engine, process, by)

    def send_message(
        self, name: str, variables: Payload = None, *, reference: str | None = None, key: str | None = None,
        by: str | None = None,
    ) -> list[str]:  # fmt: skip
        """Deliver a message to one record, and return the ids of the records that it reached or started.

        It goes to the transaction with this `reference`, or else to the oldest record that waits for it. A referenced
        record that is not waiting yet gets it when it does. Failing that, a BPMN message start event starts a record.
        With no receiver at all, this raises `UsageError`.

        `variables` are merged into the receiver's. A message with the name, reference and `key` of an earlier one is a
        duplicate: it reaches nobody, and the list is empty.
        """
        return messaging.send_message(self._engine, name, variables, reference, key, by)

    def send_signal(self, name: str, variables: Payload = None, *, by: str | None = None) -> list[str]:
        """Deliver a signal to every record that waits for it now, and start each process that starts with it.

        `variables` are merged into each of those records, and their ids are returned.
        """
        return messaging.send_signal(self._engine, name, variables, by)

    def check_live(self) -> dict[str, Outlook]:
        """Compare this code with the live records: by process, how many finish unchanged, miss a step or are held."""
        return definitions.check_live(self._engine)

    def migrate(
        self, process: str, mapping: Mapping[str, str] | None = None, *, dry_run: bool = False,
        patience: float = 5, progress: Progress | None = None, by: str | None = None, **filters: Unpack[Filters],
    ) -> Migrated:  # fmt: skip
        """Move a process's live records to today's definition, with their timers, manual tasks, undos and keys.

        `mapping` gives the new name of each renamed step that odf can't tell by itself. Workers may go on meanwhile;
        a running step is waited for, `patience` seconds at most. To resume a migration that was cut off, call it again.
        """
        return migrating.migrate(self._engine, process, mapping, dry_run, patience, progress, by, **filters)

    # Manual tasks

    def tasks(
        self, *, limit: int | None = None, offset: int = 0, after: object = None, **filters: Unpack[TaskFilters]
    ) -> list[ManualTaskInfo]:
        """The open manual tasks that meet the filters, the most urgent first.

        `after` is the id of a task, open or not, behind which the page starts.
        """
        return inbox.list_tasks(self._engine, limit, offset, after, **filters)

    def count_tasks(self, **filters: Unpack[TaskFilters]) -> int:
        """How many tasks `tasks` would list with these filters."""
        return inbox.count_tasks(self._engine, **filters)

    def tasks_by_id(self, ids: Sequence[str]) -> dict[str, ManualTaskInfo]:
        """Many manual tasks at once, open or closed. Whatever is not a task's full id is left out."""
        return inbox.tasks_by_id(self._engine, ids)

    def task(self, id: object) -> ManualTaskInfo:
        """One manual task, open or closed, by its id or the start of it."""
        return inbox.get_task(self._engine, id)

    def teams(self) -> list[str]:
        """The teams that have open manual tasks."""
        return inbox.list_teams(self._engine)

    def task_form(self, id: object) -> TaskForm:
        """What a form for this task starts with: its values, what must be answered anew, and who may not answer."""
        return inbox.task_form(self._engine, id)

    def task_files(self, id: object) -> list[AttachedFile]:
        """The files of a task's record. Those that the task's `show` names come first."""
        return inbox.task_files(self._engine, id)

    def complete(
        self, id: object, answer: Mapping[str, Any] | None = None, *, dry_run: bool = False, by: str | None = None
    ) -> None:
        """Answer a manual task, so that its record goes on. An answer that doesn't fit the form raises `InvalidAnswer`.

        `by` names the person. Without it the program answers, under the name of the user who runs it: then an assignee
        is no obstacle, and `_sys_answered_by` gets no entry. `not_by` holds either way.
        A `dry_run` raises what the answer would, and changes nothing.
        """
        answering.complete(self._engine, id, answer, dry_run, by)

    def complete_all(
        self, ids: Iterable[object], answer: Mapping[str, Any] | None = None, *, dry_run: bool = False,
        by: str | None = None,
    ) -> Answered:  # fmt: skip
        """Give one answer to many tasks of one step, as `complete` does. The result says which refused it, and why.

        Each task is checked by itself, and keeps its own values for the fields that the answer leaves out.
        """
        return answering.complete_all(self._engine, ids, answer, dry_run, by)

    def assign(
        self, id: object, *, teams: Sequence[str] | None = None, user: str | None = None, by: str | None = None
    ) -> None:
        """Hand a manual task on to other `teams`, to one `user`, or to both. Without a user, it has no assignee."""
        answering.assign(self._engine, id, teams, user, by)

    def claim(self, id: object, *, by: str | None = None) -> None:
        """Make the person `by` a manual task's assignee, so that nobody else works on it."""
        answering.claim(self._engine, id, by)

    def release(self, id: object, *, by: str | None = None) -> None:
        """Give a manual task that `by` has claimed back to its teams."""
        answering.release(self._engine, id, by)

    # Records and transactions

    def records(
        self, process: str | None = None, *, limit: int | None = None, after: str | None = None,
        newest_first: bool = False, **filters: Unpack[Filters],
    ) -> list[Record]:  # fmt: skip
        """The records that meet the filters, oldest first. `after` is the last id of the page before."""
        return records.list_records(self._engine, process, limit, after, newest_first, **filters)

    def record(self, id: object) -> Record:
        """One record, by its id, the start of that, or its transaction's reference. `NotFound` if there is none."""
        return records.get_record(self._engine, id)

    def references(self, records: Iterable[str]) -> dict[str, str | None]:
        """The business reference of each of these records, by its full id."""
        return references_of(self._engine, records)

    def transactions(
        self, *, stranded: bool = False, limit: int | None = None, after: str | None = None,
        newest_first: bool = False, **selection: Unpack[Selection],
    ) -> list[Transaction]:  # fmt: skip
        """The transactions that have a record which meets the filters, oldest first.

        `stranded` keeps those that ended in a status which no process watches. `after` is the last uuid of the page
        before.
        """
        return records.list_transactions(self._engine, stranded, limit, after, newest_first, **selection)

    def show(self, id: object) -> Story:
        """Everything about one transaction: its state, records, history, errors, tasks, files and entities.

        `id` is that of the transaction, or of one of its records, errors or manual tasks.
        """
        return stories.show(self._engine, id)

    def file(self, id: object) -> tuple[AttachedFile, bytes]:
        """A file that a step attached: its description, and its content."""
        return files.get_file(self._engine, id)

    def batches(self, process: str | None = None, *, limit: int | None = 50, after: str | None = None) -> list[Batch]:
        """The submissions with their progress, newest first. `after` is the last id of the page before."""
        return batches.list_batches(self._engine, process, limit, after)

    def batch_name(self, batch: str) -> str:
        """The name of the batch with this name or id."""
        return batches.batch_name(self._engine, batch)

    # Errors and history

    def errors(
        self, process: str | None = None, *, records: Sequence[str] | None = None, in_doubt: bool = False,
        include_closed: bool = False, limit: int | None = None, after: str | None = None, newest_first: bool = False,
        **filters: Unpack[Filters],
    ) -> list[ErrorEntity]:  # fmt: skip
        """The open errors that meet the filters, oldest first.

        `records` keeps those of these records, by full id. `in_doubt` keeps those that ask whether a step happened.
        `after` is the last id of the page before.
        """
        return errors.list_errors(
            self._engine, process, records, in_doubt, include_closed, limit, after, newest_first, **filters
        )

    def errors_by_id(self, ids: Sequence[str]) -> dict[str, ErrorEntity]:
        """Many errors at once, open or closed. Whatever is not an error's full id is left out."""
        return errors.errors_by_id(self._engine, ids)

    def error(self, id: object) -> ErrorEntity:
        """One error, open or closed, by its id or the start of it."""
        return errors.get_error(self._engine, id)

    def error_groups(
        self, limit: int | None = None, offset: int = 0, process: str | None = None, *, in_doubt: bool = False,
        **filters: Unpack[Filters],
    ) -> list[ErrorGroup]:  # fmt: skip
        """The open errors grouped by cause, the largest group first. Processes that share a task may share a group."""
        return errors.error_groups(self._engine, limit, offset, process, in_doubt, **filters)

    def error_group(self, group: str) -> ErrorGroup:
        """One group of open errors, by its id or the start of it."""
        return errors.error_group(self._engine, group)

    def coverage(
        self, ids: Sequence[object] | None = None, *, group: str | None = None, in_doubt: bool = False,
        families: bool = False,
    ) -> Coverage:  # fmt: skip
        """How many open errors an action would take, and at which steps: those with these ids, of this group, or all.

        With `families`, it also counts the records that aborting them would end.
        """
        return coverage.coverage(self._engine, ids, group, in_doubt, families)

    def family_size(self, record: object) -> int:
        """How many records end if this one is aborted: it takes its parent and all split children along."""
        return coverage.family_size(self._engine, record)

    def refusals(self, errors: Sequence[str]) -> dict[str, set[str]]:
        """For each of these open errors, by its full id: which of `"skip"` and `"abort"` it would refuse."""
        return coverage.refusals(self._engine, errors)

    def events(
        self, *, audit: bool = False, kind: str | None = None, process: str | None = None, by: str | None = None,
        record: str | None = None, since: datetime | None = None, until: datetime | None = None, limit: int = 100,
        before: int | None = None,
    ) -> list[Event]:  # fmt: skip
        """The newest lines of history, without routine ones such as a completed step. With `audit`, what operators did.

        `kind` is a kind or its start, such as `alert.`. `by` is a name in any letter case. `record` is a reference or
        an id, also of a record that was purged. `before` is the last id of the page before.
        """
        return history.list_events(self._engine, audit, kind, process, by, record, since, until, limit, before)

    def actors(self) -> list[str]:
        """The names of all who appear in the audit trail."""
        return history.actors(self._engine)

    # The use case at a glance

    def status(self) -> Status:
        """Counts of transactions, errors and manual tasks, and the state of each process, breaker, worker and queue."""
        return overview.get_status(self._engine)

    def process_status(self, process: str) -> ProcessStatus:
        """One process's part of `status`: whether it runs, and its records by state."""
        return overview.process_status(self._engine, process)

    def processes(self) -> list[str]:
        """The names of today's processes, then of those that only the database remembers."""
        return overview.process_names(self._engine)

    def halted(self) -> dict[str, engine_errors.Halt]:
        """The processes that are paused or stopped, each with its `state` and `reason`."""
        return overview.halted(self._engine)

    def count_transactions(self) -> dict[str, int]:
        """How many transactions have each status."""
        return overview.count_transactions(self._engine)

    def count_errors(self) -> int:
        """How many errors are open."""
        return overview.count_errors(self._engine)

    def count_doubts(self, *processes: str) -> int:
        """How many open errors ask whether a step happened, in these processes or in all."""
        return overview.count_doubts(self._engine, processes)

    def waits(self, process: str | None = None) -> list[Wait]:
        """How many records wait at each step, and for what, such as a retry, a timer or a person."""
        return overview.list_waits(self._engine, process)

    def steps(self, process: str) -> dict[str, dict[RecordState, int]]:
        """How many records are at each step of a process now, by state. Steps with none are left out."""
        return shapes.count_at_steps(self._engine, process)

    def throughput(self, since: datetime, *, minutes: int = 1, process: str | None = None) -> list[Interval]:
        """How many records completed or were aborted, and how many errors opened, in each interval since `since`."""
        return shapes.throughput(self._engine, since, minutes, process)

    def report(
        self, first: date | str | None = None, last: date | str | None = None, *, days: int | None = None,
        tz: str | ZoneInfo | None = None, process: str | None = None,
    ) -> Report:  # fmt: skip
        """How the work went from the day `first` to the day `last`, both included, or in as many `days`.

        By default those are the 30 days up to today, in this machine's time zone. The figures outlive a purge.
        """
        return report(self._engine, first, last, days, tz, process)

    def shape(self, process: str, definition: str | None = None) -> Shape:
        """A process's steps and the ways between them, for drawing it: as of today, or in a record's `definition`."""
        return shapes.shape(self._engine, process, definition)

    def input_model(self, process: str) -> type[BaseModel] | None:
        """The pydantic model that a process checks its input with, or `None` if it has none."""
        return shapes.input_model(self._engine, process)

    def schedules(self) -> list[ScheduleInfo]:
        """Each scheduled process, with its timetable and its last and next run."""
        return scheduling.schedules(self._engine)

    # The database

    def purge(
        self, older_than: Duration | str, *, entities: bool = False, dry_run: bool = False, by: str | None = None
    ) -> Purged:
        """Delete the transactions that finished at least this long ago, such as `"90d"`, with their history.

        Nothing open is touched. Their input keys stay seen, and their entities stay unless `entities` is set.
        `dry_run` only counts.
        """
        return purging.purge(self._engine, older_than, entities, dry_run, by)

    def backup(self, path: str | Path) -> Path:
        """Write a checked snapshot of the SQLite database to a new file, and return its path. Workers may be running.

        The file carries a mark, so that its processes start paused when it is restored.
        """
        return copying.backup(self._engine, path)

    def copy(self, url: str) -> dict[str, int]:
        """Copy everything from SQLite to the PostgreSQL database at `url`, and return the count of rows by table.

        The copy is read back to check it, and arrives whole or not at all. No worker may be running. Afterwards the
        source can only be read.
        """
        return copying.copy(self._engine, url)

    def take_back(self, *, by: str | None = None) -> None:
        """Give up a move by `copy`, and use this database again. As after a restore, its processes start paused."""
        copying.take_back(self._engine, by)

    def steps_to_check(self) -> list[StepToCheck]:
        """After a restore: the steps that may have happened since the backup, and would do harm if they ran again.

        These are the steps that are not repeatable or have an undo, and that records are at or may still come to.
        """
        return copying.list_steps_to_check(self._engine)

    def plugin_state(self, name: str) -> dict[str, Any]:
        """The JSON object that a plugin keeps under `name`, shared by all who open the database. It starts empty."""
        return cells.plugin_state(self._engine, name)

    def change_plugin_state(
        self, name: str, change: Callable[[dict[str, Any]], dict[str, Any]], *, action: str | None = None,
        by: str | None = None, **detail: Any,
    ) -> None:  # fmt: skip
        """Replace a plugin's state with what `change` makes of it.

        `change` runs under a lock, and perhaps more than once, so it must be quick and do nothing else. An `action`
        enters the audit trail in the same commit, with the `detail`.
        """
        plugin_state.change_plugin_state(self._engine, name, change, action, by, **detail)
