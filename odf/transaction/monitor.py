"""Input monitors: one transaction for each new thing that a source holds."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from hashlib import sha256
from itertools import islice
from typing import Any, ClassVar

from odf.core import BotTask, Duration, Failure, Step, TaskOutput, TaskRunner, TaskVariable, UsageError, values
from odf.core.clock import seconds
from odf.core.errors import UnstorableValue
from odf.core.failure import text_of
from odf.core.transaction import Transaction, TransactionStatus
from odf.engine import Attempt, Builder, Changes, Move, Outcome, TaskNode, Token, current_attempt
from odf.engine.compiler import Exit
from odf.engine.intake import MAX_KEY, seen_keys, take_keys
from odf.engine.moves import SKIP
from odf.engine.worker import POLL_KEY
from odf.transaction.current import CurrentTransaction

MAX_PER_POLL = 10_000


@dataclass(frozen=True)
class Input:
    """One thing in a source. Its `key` is taken once, ever. `variables` start its record."""

    key: str
    variables: Mapping[str, Any] = field(default_factory=dict)
    reference: str | None = None


class InputMonitorRunner(TaskRunner):
    def run(self, task: "InputMonitorTask") -> TaskOutput | Awaitable[TaskOutput]:
        attempt = current_attempt()
        if isinstance(attempt.node, _PollNode):
            return _Found(_new_inputs(attempt, attempt.resolve(task.poll())), str(task.status), seconds(task.interval))
        variables = values.decode(attempt.variables)
        key = attempt.token.record.txn.data.get("input_key")
        if key is None:
            return SKIP  # submitted by hand
        if isinstance(attempt.node, _AcknowledgeNode):
            return task.acknowledge(Input(key, variables))
        return task.take(Input(key, variables), CurrentTransaction().get())


class InputMonitorTask(BotTask, ABC):
    """The first step of a process that feeds itself. `poll` only lists, so a bad input fails in `take`, by itself."""

    runner = InputMonitorRunner
    interval: Duration = 5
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


_New = tuple[str, str, str, Failure | None]


def _scope(process: str) -> str:
    return f"{process}/(monitor)"


def _new_inputs(attempt: Attempt, listed: Iterable[Input | str]) -> list[_New]:
    items = (item if isinstance(item, Input) else Input(str(item)) for item in listed)
    new: dict[str, _New] = {}
    while len(new) < MAX_PER_POLL and (chunk := {_stored_key(item.key): item for item in islice(items, 1000)}):
        with attempt.engine.database.read() as link:
            seen = seen_keys(link, _scope(attempt.token.process), list(chunk))
        new |= {key: _prepare(key, item) for key, item in chunk.items() if key not in seen}
    return list(new.values())


def _stored_key(key: object) -> str:
    """A key as any database can index it: escaped, and with a digest for its tail if it is long."""
    text = text_of(key, 1_000_000)
    return text if len(text) <= MAX_KEY else f"{text[:400]}...{sha256(text.encode()).hexdigest()}"


def _prepare(key: str, item: Input) -> _New:
    reference = text_of(item.reference or key, MAX_KEY)
    try:
        return key, reference, values.encode({**item.variables, TaskVariable.INPUT_KEY: str(item.key)}), None
    except UnstorableValue as error:
        return key, reference, values.encode({TaskVariable.INPUT_KEY: key}), Failure.of(error)


@dataclass(slots=True)
class _Found(Move):
    inputs: list[_New]
    status: str
    interval: float
    event = None

    def apply(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        graph = changes.graph(token)
        fresh = (
            take_keys(changes.link, _scope(token.process), [one[0] for one in self.inputs]) if self.inputs else set()
        )
        for key, reference, variables, failure in self.inputs:
            if key in fresh:
                txn = changes.start_transaction(self.status, reference)
                txn.data["input_key"] = values.decode(variables)[TaskVariable.INPUT_KEY]
                started = changes.start_record(txn, graph, variables)
                if failure:
                    changes.fail(started, failure)
        changes.move(token, token.node)
        if not fresh:
            changes.delay(token, changes.now + max(self.interval, 0.01), POLL_KEY)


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

    def completed(self, changes: Changes, token: Token, patch: values.Variables, replace: bool) -> None:
        txn = token.record.txn
        txn.data["entry"] = changes.graph(token).next[self.id][0]  # starting over must not take the input twice
        changes.save(txn)
        super().completed(changes, token, patch, replace)


class _AcknowledgeNode(TaskNode):
    kind = "acknowledge"


def add_monitor(builder: Builder, step: Step, later: Iterator[Any]) -> tuple[str, list[Exit]]:
    if builder.nodes:
        raise UsageError(f"the monitor {step.task.__name__} must be its process's first step")
    take = last = builder.task(step, _TakeNode)
    aside = replace(step, repeatable=True)
    if step.task.acknowledge is not InputMonitorTask.acknowledge:  # type: ignore[attr-defined]
        last = builder.task(aside, _AcknowledgeNode, id=f"{take.id}.acknowledge")
        builder.connect([(take.id, 0)], last.id)
    poll = builder.task(aside, _PollNode, id=f"{take.id}.poll")
    builder.connect([(poll.id, 0)], take.id)
    builder.standing.append(poll.id)
    return take.id, [(last.id, 0)]
