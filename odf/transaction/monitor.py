"""Input monitors: one transaction for each new thing that a source holds."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from odf.core import (
    BotTask,
    Duration,
    Step,
    TaskOutput,
    TaskRunner,
    TaskVariable,
    UsageError,
    values,
)
from odf.core.clock import seconds
from odf.core.transaction import Transaction, TransactionStatus
from odf.engine import (
    POLL_KEY,
    SKIP,
    Attempt,
    Builder,
    Changes,
    Exit,
    Finish,
    Move,
    Outcome,
    Piece,
    Result,
    TaskNode,
    Token,
    children,
    current_attempt,
    lookups,
    restart,
)
from odf.transaction.current import CurrentTransaction
from odf.transaction.monitor_keys import scope_of
from odf.transaction.polls import Found, Input, sort_out
from odf.transaction.restart import InputKey


class InputMonitorRunner(TaskRunner):
    def run(self, task: "InputMonitorTask") -> TaskOutput | Awaitable[TaskOutput]:
        attempt = current_attempt()
        if isinstance(attempt.node, _PollNode):
            with attempt.engine.database.read() as link:
                line = lookups.history.last_line(link)
                scope = scope_of(attempt.engine, link, attempt.token.process, attempt.node)
            found = Found(scope, [], {}, [], str(task.status), seconds(task.interval))
            sort_out(attempt, attempt.resolve(task.poll()), line, found)
            return found
        txn = attempt.token.record.txn
        if InputKey not in txn.data:
            return SKIP  # submitted by hand
        item = Input(txn.data[InputKey].key, values.decode(attempt.variables), txn.reference)
        if isinstance(attempt.node, _AcknowledgeNode):
            return task.acknowledge(item if TaskVariable.INPUT_KEY in item.variables else _as_polled(attempt, item))
        return task.take(item, CurrentTransaction().get())


def _as_polled(attempt: Attempt, item: Input) -> Input:
    """`take` has replaced the record's variables, which the source needs to find the input."""
    with attempt.engine.database.read() as link:
        return replace(item, variables=lookups.history.first_input(link, attempt.token.record.txn_id))


class InputMonitorTask(BotTask, ABC):
    """A first step that starts a transaction for each new thing in an outside source.

    Keep `poll` to listing, and read each input in `take`, so that a bad one fails by itself.
    """

    runner = InputMonitorRunner
    interval: Duration = 5
    """The time between polls."""
    status: ClassVar[str] = TransactionStatus.IN_PROGRESS
    """The status that new transactions start in."""

    @abstractmethod
    def poll(self) -> Iterable[Input | str]:
        """What the source holds now. Keys that were taken before are passed over."""

    def take(self, item: Input, transaction: Transaction) -> TaskOutput | Awaitable[TaskOutput]:
        """Read one input, in its own transaction."""
        return None

    def acknowledge(self, item: Input) -> Awaitable[None] | None:
        """Tell the source, after `take` has been committed. It may be called more than once."""
        return None


class _PollNode(TaskNode):
    kind = "poll"

    def proceed(self, changes: Changes, token: Token) -> None:
        changes.move(token, self.id)
        changes.delay(token, changes.now + seconds(InputMonitorTask.interval), POLL_KEY)

    def rouse(self, changes: Changes, token: Token) -> None:
        if token.wait_key == POLL_KEY:
            changes.wake(token)


class _TakeNode(TaskNode):
    kind = "take"

    def execute(self, attempt: Attempt) -> Move:
        move = attempt.move_for(super().execute(attempt))
        return _AcknowledgeAndEnd() if isinstance(move, Finish) and _acknowledges(self.step) else move

    def completed(self, changes: Changes, token: Token, patch: values.Variables, replace: bool) -> None:
        """Remember where, and with what, to start over without taking the input twice."""
        record = token.record
        record.txn.data.put(children.Entry(changes.graph(token).next[self.id][0]))
        changes.save(record.txn)
        if patch or replace:
            changes.set_variables(record, patch, replace)
            line = (
                changes.now,
                restart.TAKEN,
                token.process,
                self.id,
                record.id,
                None,
                None,
                None,
                record.variables,
                0,
            )
            changes.history.append(line)
        self.proceed(changes, token)


@dataclass(slots=True)
class _Last(Piece):
    """The record ends once its input is acknowledged."""

    stored_as = "last step"


@dataclass(slots=True)
class _AcknowledgeAndEnd(Result):
    stored_as = "acknowledge and end"

    def apply(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        changes.move(token, changes.graph(token).next[token.node][0], _Last())


class _AcknowledgeNode(TaskNode):
    kind = "acknowledge"

    def proceed(self, changes: Changes, token: Token) -> None:
        changes.move(token, None if _Last in token.data else changes.graph(token).next[self.id][0])


def _acknowledges(step: Step) -> bool:
    return step.task.acknowledge is not InputMonitorTask.acknowledge  # type: ignore[attr-defined]


def add_monitor(builder: Builder, step: Step, later: Iterator[Any]) -> tuple[str, list[Exit]]:
    if builder.nodes:
        raise UsageError(f"the monitor {step.task.__name__} must be its process's first step")
    take = last = builder.task(step, _TakeNode)
    if _acknowledges(step):
        last = builder.task(step, _AcknowledgeNode, id=f"{take.id}.acknowledge")
        last.set_aside(read_only=False)
        builder.connect([(take.id, 0)], last.id)
    poll = builder.task(step, _PollNode, id=f"{take.id}.poll")
    poll.set_aside(read_only=True)
    builder.connect([(poll.id, 0)], take.id)
    builder.standing.append(poll.id)
    return take.id, [(last.id, 0)]
