"""Splitting a transaction into children, and joining them again."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Awaitable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from pydantic import BaseModel

from odf.core import (
    BotTask,
    ErrorEntity,
    Failure,
    SingleResult,
    Step,
    TaskOutput,
    TaskRunner,
    TaskVariable,
    UsageError,
    values,
)
from odf.core.errors import UnstorableValue
from odf.core.failure import Mask, text_of
from odf.core.transaction import Transaction
from odf.engine import (
    MAX_KEY,
    Attempt,
    Builder,
    Changes,
    Exit,
    Gate,
    Node,
    Outcome,
    Result,
    TaskNode,
    Token,
    children,
    current_attempt,
    encode_rows,
    kin,
    lifecycle,
    lookups,
)


@dataclass(frozen=True, eq=False)
class Child(Mapping[str, Any]):
    """One child as its join sees it. It reads like its variables. `errors` are those that it did not get past."""

    variables: values.Variables
    transaction: Transaction
    errors: list[ErrorEntity]

    @property
    def error(self) -> ErrorEntity | None:
        """The first error that this child did not get past, or `None`."""
        return self.errors[0] if self.errors else None

    def __getitem__(self, name: str) -> Any:
        return self.variables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.variables)

    def __len__(self) -> int:
        return len(self.variables)


class SplitRunner(TaskRunner):
    def run(self, task: "SplitTask") -> TaskOutput:
        attempt, split = current_attempt(), _Split([], [], task.independent)
        rows = attempt.resolve(task.split())
        if isinstance(rows, Iterable) and not isinstance(rows, Mapping | str):
            rows = _noting(rows, split, attempt.engine.mask)
        try:
            split.rows = encode_rows(rows)
        except UnstorableValue as error:
            raise UnstorableValue(f"a row of step '{attempt.node.id}' can't be stored: {error}") from None
        return split


def _noting(rows: Iterable[Any], split: "_Split", mask: Mask) -> Iterator[Any]:
    for place, row in enumerate(rows):
        if isinstance(error := getattr(row, "error", None), Exception):
            split.failures.append((place, Failure.of(error, mask)))
        if isinstance(row, Mapping) and (reference := row.get(TaskVariable.REFERENCE)):
            split.references.append((place, text_of(reference, MAX_KEY, mask).strip()))
        yield row


class SplitTask(BotTask, ABC):
    """A step that makes a child transaction of each row. Those take the steps up to the matching `JoinTask`.

    A row's `_sys_reference`, if it has one, is its child's reference. A row with an exception in its attribute `error`
    starts as a child that has failed. If the class has the class method `recheck(row)`, a retry goes through that
    first: it returns the child's variables, or raises.
    """

    runner = SplitRunner
    independent: ClassVar[bool] = False
    """If true, a child's error holds up neither the other children nor the join."""

    @abstractmethod
    def split(self) -> Iterable[Mapping[str, Any] | BaseModel]:
        """The rows, each of which is one child's variables."""


class JoinRunner(TaskRunner):
    def run(self, task: "JoinTask") -> TaskOutput | Awaitable[TaskOutput]:
        return task.join(_children(current_attempt()))


class JoinTask(BotTask, ABC):
    """The step that ends a split. It runs once, on the parent, when all children have arrived."""

    runner = JoinRunner

    @abstractmethod
    def join(self, children: list[Child]) -> TaskOutput | Awaitable[TaskOutput]:
        """Return the parent's output. The children come in the order of their rows."""


def _span(token: Token) -> lookups.splits.Span | None:
    """The children of a token at a join, if it has any."""
    split = token.data.get(kin.Children)
    return (token.record.txn_id, split.first, split.last) if split else None


def _children(attempt: Attempt) -> list[Child]:
    engine, span = attempt.engine, _span(attempt.token)
    if span is None:
        return []
    transactions = lookups.splits.transactions(engine, span)
    with engine.database.read() as link:
        rows, owners = lookups.splits.variables(link, span), lookups.splits.independent_errors(link, span)
        if any(txn.status == "ABORTED" for txn in transactions):  # as `Handle` does to a child that is not independent
            owners |= lookups.splits.dependent_errors(link, span, attempt.token.root_id)
    errors = defaultdict(list)
    for error in lookups.errors.by_id(engine, list(owners)):
        errors[engine.ids.public(owners[engine.ids.number(error.id)])].append(error)
    return [Child(values.decode(row), txn, errors[txn.uuid]) for row, txn in zip(rows, transactions, strict=True)]


@dataclass(slots=True)
class _Split(Result):
    stored_as = "children of rows"
    rows: list[str]
    failures: list[tuple[int, Failure]]
    independent: bool
    references: list[tuple[int, str]] = field(default_factory=list)

    def starts(self) -> list[str]:
        return self.rows

    def apply(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        recheck = _recheck_id(token.node) if _recheck_id(token.node) in changes.graph(token).nodes else None
        terms = (self.independent, dict(self.failures), recheck, dict(self.references))
        children.start_split(changes, token, self.rows, *terms)


class _EarlierEnded(Gate):
    def admit(self, changes: Changes, token: Token) -> bool:
        return not children.waits_for_earlier(changes, token)


class _AllArrived(Gate):
    """An independent child that had arrived by failing may have been retried since. The join then waits for it."""

    def admit(self, changes: Changes, token: Token) -> bool:
        span = _span(token)
        at_work = lookups.splits.at_work(changes, span) if span else []
        for child in at_work:
            child.data[kin.SplitFrom].arrived = False
            changes.save(child)
        if at_work:
            children.wait_for(changes, token, len(at_work))
        return not at_work


class _SplitNode(TaskNode):
    """Its normal exit leads to the join, so a split that is skipped has no children."""

    kind = "split"


class _Recheck(TaskNode):
    """Where a row that came with an error stands, under its split's `recovery`. A skip leaves the row out."""

    kind = "recheck"

    def execute(self, attempt: Attempt) -> TaskOutput:
        return SingleResult(self.step.task.recheck(attempt.input()))  # type: ignore[attr-defined]

    def completed(self, changes: Changes, token: Token, patch: values.Variables, replace: bool) -> None:
        changes.set_variables(token.record, patch, replace)
        changes.move(token, changes.graph(token).next[self.id][1])


def _recheck_id(split: str) -> str:
    return f"{split}>(check row)"


class _JoinNode(TaskNode):
    kind = "join"


class _Gather(Node):
    """Where a parent waits when no join follows. Its children have carried the work on, so it may end as it is."""

    kind = "join"

    def enter(self, changes: Changes, token: Token) -> None:
        txn = token.record.txn
        txn.data.put(lifecycle.Inherits(txn.own_status))
        changes.save(txn)
        self.proceed(changes, token)


def add_split(builder: Builder, step: Step, later: Iterator[Any]) -> tuple[str, list[Exit]]:
    split = builder.task(step, _SplitNode, exits=2)
    if split.reconcile_after is not None:
        raise UsageError(f"the split {step.task.__name__} can't have a reconcile; make its call in a step before it")
    split.gates.insert(0, _EarlierEnded())
    body, join_step = _up_to_join(later)
    if body:
        builder.sequence(body, [(split.id, 1)])
    else:
        builder.connect([(split.id, 1)], builder.add(Node(builder.unique(f"{split.id} (row)"))))
    if hasattr(step.task, "recheck"):
        recheck = builder.task(step, _Recheck, exits=2, id=_recheck_id(split.id))
        recheck.set_aside(read_only=True)
        builder.connect([(recheck.id, 1)], builder.next[split.id][1])
    if join_step is None:
        join = builder.add(_Gather(builder.unique(f"{split.id} (end)")))
    else:
        join = builder.task(join_step, _JoinNode).id
        if step.task.independent:  # type: ignore[attr-defined]
            builder.nodes[join].gates.insert(0, _AllArrived())
    builder.connect([(split.id, 0)], join)
    return split.id, [(join, 0)]


def _up_to_join(steps: Iterator[Any]) -> tuple[list[Any], Step | None]:
    """The steps before the matching join, and that join."""
    body, depth = list[Any](), 0
    for step in steps:
        task = step.task if isinstance(step, Step) else object
        depth += issubclass(task, SplitTask) - issubclass(task, JoinTask)
        if depth < 0:
            return body, step
        body.append(step)
    return body, None


def refuse_join(builder: Builder, step: Step, later: Iterator[Any]) -> tuple[str, list[Exit]]:
    raise UsageError(f"the join {step.task.__name__} has no SplitTask before it in the same list of steps")
