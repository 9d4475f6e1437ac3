"""The engine: what features register with, and the one way to commit."""

import traceback
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial, reduce
from typing import Any, TypeVar
from uuid import UUID

import loguru

from odf.core import BotTask, Clock, Event, Process, TaskInput, UsageError, values
from odf.core.clock import moment
from odf.core.failure import Mask, masked
from odf.core.typed import is_model, marked_in, read_model
from odf.engine.attempt.attempt import CURRENT, Attempt, Outcome, current_attempt
from odf.engine.attempt.chain import run_attempt
from odf.engine.attempt.container import Container, Plan
from odf.engine.commit.changes import Changes
from odf.engine.commit.rows import Cell
from odf.engine.definition.catalog import Catalog
from odf.engine.definition.compiler import Builder, StepKind, add_task, compile_process
from odf.engine.definition.graph import Graph, Node
from odf.engine.definition.restoring import restore_process
from odf.engine.definition.steps import TaskNode
from odf.engine.family.undo import UndoNode
from odf.engine.machine import Machine
from odf.engine.seams import Listener
from odf.store import Contention, Database, Outage
from odf.store.database import Row
from odf.store.ids import Ids
from odf.store.migrations import migrate, salt_of

T = TypeVar("T")
Runner = Callable[[Attempt], Outcome]
"""A function that runs an attempt. An interceptor wraps one."""
PATIENCE = 120.0


def _for_a_while(error: Exception, waited: float) -> bool:
    return isinstance(error, Contention) and waited < PATIENCE


class _Rehearsed(Exception):
    pass


class Engine:
    """One use case's kernel, with its clock, database, container and processes.

    Features fill its lists in `odf_setup`. Then it is compiled, then opened.
    """

    ids: Ids
    given: Mapping[Any, Any]
    """The bindings that the caller gave, beside the use case's own."""
    rebuild: Callable[[Mapping[Any, Any]], "Engine"]
    """Makes this engine's like, unopened, with other given bindings. It can be pickled, for a child process."""

    def __init__(
        self, database: Database, container: Container, clock: Clock, machine: Machine, concurrency: int
    ) -> None:
        self.machine = machine
        self.database, self.container, self.clock, self.concurrency = database, container, clock, concurrency
        self.catalog = Catalog(database, UndoNode())
        self.catalog.restorers["python"] = partial(restore_process, self)
        self.log = loguru.logger.patch(self.prepare_line)
        self.mask: Mask = str
        """Takes secrets out of a text that is about to be logged or stored."""
        self.step_kinds: dict[type, StepKind] = {BotTask: add_task}
        self.decorators: list[Callable[[Builder, TaskNode], None]] = []
        """Called for each bot task's node."""
        self.guards: list[Callable[[Builder, Node], None]] = []
        """Called for each other node of a Python process that can fail."""
        self.revivers: dict[str, Callable[[str, dict[str, Any]], Node | None]] = {}
        """By kind: makes a node that needs no user's code from its id and traits, for an earlier definition."""
        self.finishers: list[Callable[[Builder], None]] = []
        """Called for each Python process, once its steps are in."""
        self.sources: list[Callable[[], Iterable[Graph]]] = []
        """Give graphs other than Python processes."""
        self.on_compiled: list[Callable[[], None]] = []
        self.on_open: list[Callable[[], None]] = []
        self.on_close: list[Callable[[], None]] = []
        self.listeners: list[Listener] = []
        self.interceptors: list[Callable[[Runner, Attempt], Outcome]] = []
        """Wrap each attempt, the first outermost. They must not raise."""
        self.checks: list[Callable[[Attempt, Outcome], None]] = []
        """See what a step or its handler is about to store, and may raise to refuse it."""
        self.alarms: dict[str, Callable[[Changes, Cell], None]] = {}
        """By the part of a cell's name before `:`."""
        self.reviews: list[Callable[[Changes], None]] = []
        """Put right what a redeploy or a wrong clock has left. Workers call them at their start, and now and then."""
        self.chores: list[Callable[[], None]] = []
        """A worker's loop calls them twice a second, outside any commit. They must be brief, and must not raise."""
        self.subscribers: list[Callable[[Event], None]] = []
        """Get each history line after its commit."""
        self.on_news: list[Callable[[], None]] = []
        """Called after a commit that leaves work or a timer for a worker."""
        container.resolvers.append({TaskInput: Plan(_input, fleeting="TaskInput")}.get)
        container.resolvers.append(_typed_input)

    def compile(self, processes: Iterable[Process]) -> None:
        for process in processes:
            self.catalog.add(compile_process(self, process))
        for source in self.sources:
            for graph in source():
                self.catalog.add(graph)
        for check in self.on_compiled:
            check()

    def open(self) -> None:
        salt = UUID(int=self.machine.random.getrandbits(128), version=4)
        self.ids = Ids(self.persist(partial(migrate, self.database, str(salt))))
        while self.database.warnings:
            self.log.warning("{}", self.database.warnings.pop())
        for step in (self.catalog.register, *self.on_open):
            self.persist(step)

    def look(self) -> bool:
        """Open the database without changing it. False if it has no tables yet."""
        if salt := self.persist(partial(salt_of, self.database)):
            self.ids = Ids(salt)
            self.catalog.read_names()
        return bool(salt)

    def close(self) -> None:
        while self.on_close:
            self.on_close.pop()()
        self.database.close()

    def runner(self) -> Runner:
        return reduce(lambda inner, outer: partial(outer, inner), reversed(self.interceptors), run_attempt)

    def commit(
        self,
        work: Callable[[Changes], T],
        by: str | None = None,
        keep_trying: Callable[[Exception, float], bool] = _for_a_while,
    ) -> T:
        """Run `work` in one write transaction. It is run again if another writer is in the way."""

        def once() -> tuple[Changes, T]:
            with self.database.write() as link:
                changes = Changes(self, link, by)
                result = work(changes)
                changes.finish()
            return changes, result

        changes, result = self.persist(once, keep_trying)
        self.tell(changes.afterwards)
        self.publish(changes.history, changes.has_news())
        return result

    def rehearse(self, work: Callable[[Changes], T], by: str | None = None) -> T:
        """The same, but nothing is committed. So a preview is made by the very code of its action."""

        def once() -> T:
            with suppress(_Rehearsed), self.database.write() as link:
                result = work(Changes(self, link, by))
                raise _Rehearsed
            return result

        return self.persist(once)

    def persist(self, action: Callable[[], T], keep_trying: Callable[[Exception, float], bool] = _for_a_while) -> T:
        """Repeat `action` through contention, and through outages if `keep_trying` says so."""
        began, pause, told = self.machine.elapsed(), 0.002, False
        while True:
            try:
                return action()
            except (Contention, Outage) as error:
                waited = self.machine.elapsed() - began
                if not keep_trying(error, waited):
                    raise
                if waited > 3 and not told:
                    self.log.warning("Waiting: {}", error)
                    told = True
                self.machine.sleep(pause * self.machine.random.uniform(0.5, 1))
                pause = min(pause * 2, 0.5 if isinstance(error, Outage) else 0.05)

    def tell(self, afterwards: list[Callable[[], None]]) -> None:
        """The commit has gone through, so nothing that follows it can fail it."""
        for call in afterwards:
            try:
                call()
            except Exception as error:
                self.log.opt(exception=error).warning("A call after a commit failed")

    def publish(self, history: list[Row], news: bool) -> None:
        for wake in self.on_news if news else ():
            wake()
        for row in history if self.subscribers else ():
            event = self.event(row)
            for subscriber in self.subscribers:
                try:
                    subscriber(event)
                except (Exception, SystemExit) as error:
                    self.log.opt(exception=error).warning("An odf_event listener failed on {}", event.kind)

    def event(self, row: Row, number: int | None = None) -> Event:
        at, kind, process, step, record, attempt, took, actor, text = row[:9]
        detail = masked(values.decode(text), self.mask) if text else {}
        detail = {"input": detail} if kind == "record.started" else detail
        return Event(
            kind, moment(at), process, step, record and self.ids.public(record), attempt, took, actor, detail, number
        )

    def prepare_line(self, line: Any) -> None:
        if attempt := CURRENT.get():
            token = attempt.token
            line["extra"].update(
                process=token.process,
                step=token.node,
                transaction=attempt.transaction_uuid,
                reference=token.record.txn.reference,
            )
        if line["exception"]:
            # Formatted here, since a sink with `diagnose` on would print local variables.
            line["message"] += "\n" + "".join(traceback.format_exception(*line["exception"])).rstrip()
            line["exception"] = None
        line["message"], line["extra"] = self.mask(line["message"]), masked(line["extra"], self.mask)


def _input() -> TaskInput:
    return current_attempt().input()


def _typed_input(wanted: Any) -> Plan | None:
    if (model := marked_in(wanted)) is None:
        return None
    if not is_model(model):
        raise UsageError(f"Input takes a pydantic model, as in Input[Invoice], and not {model}")
    return Plan(lambda: read_model(model, _input()), fleeting="the record's variables")
