"""Splitting a transaction into children, and joining them again."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

from odf.core import BotTask, ErrorEntity, Step, TaskOutput, TaskRunner, UsageError, values
from odf.core.errors import UnstorableValue
from odf.core.transaction import Transaction
from odf.engine import Attempt, Builder, Changes, Move, Node, Outcome, TaskNode, Token, current_attempt
from odf.engine.compiler import Exit
from odf.engine.moves import encode_rows
from odf.engine.reading import read_errors, read_transactions
from odf.engine.undo import KeepUndo

_CHILDREN = "x.parent_id = ? AND x.id >= ?"


@dataclass(frozen=True, eq=False)
class Child(Mapping[str, Any]):
    """One child as its join sees it. It reads like its variables. `errors` are its open ones."""

    variables: values.Variables
    transaction: Transaction
    errors: list[ErrorEntity]

    @property
    def error(self) -> ErrorEntity | None:
        return self.errors[0] if self.errors else None

    def __getitem__(self, name: str) -> Any:
        return self.variables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.variables)

    def __len__(self) -> int:
        return len(self.variables)


class SplitRunner(TaskRunner):
    def run(self, task: "SplitTask") -> TaskOutput:
        attempt = current_attempt()
        try:
            return _Split(encode_rows(attempt.resolve(task.split())), task.independent)
        except UnstorableValue as error:
            raise UnstorableValue(f"a row of step '{attempt.node.id}' can't be stored: {error}") from None


class SplitTask(BotTask, ABC):
    """Each row becomes a child transaction, which takes the steps up to the matching `JoinTask`."""

    runner = SplitRunner
    independent: ClassVar[bool] = False
    """If true, a child's error marks no other, and the join runs when each has finished or failed."""

    @abstractmethod
    def split(self) -> Iterable[Mapping[str, Any]]: ...


class JoinRunner(TaskRunner):
    def run(self, task: "JoinTask") -> TaskOutput | Awaitable[TaskOutput]:
        return task.join(_children(current_attempt()))


class JoinTask(BotTask, ABC):
    """Runs once, on the parent, with the children in the order of their rows."""

    runner = JoinRunner

    @abstractmethod
    def join(self, children: list[Child]) -> TaskOutput | Awaitable[TaskOutput]: ...


def _children(attempt: Attempt) -> list[Child]:
    if "last_child" not in attempt.data:
        return []
    engine, span = (
        attempt.engine,
        (attempt.token.record.txn_id, attempt.data["first_child"], attempt.data["last_child"]),
    )
    where = f"{_CHILDREN} AND x.id <= ?"
    with engine.database.read() as link:
        rows = link.column(
            f"SELECT variables FROM {{txn}} x JOIN {{record}} r ON r.id = x.id WHERE {where} ORDER BY x.id", *span
        )
        failed = link.all(
            f"SELECT e.id, x.id FROM {{txn}} x JOIN {{error}} e ON e.root_id = x.id WHERE {where} AND resolution IS NULL ORDER BY e.id",
            *span,
        )
    owners = {engine.ids.public(error): engine.ids.public(child) for error, child in failed}
    errors: dict[str, list[ErrorEntity]] = {}
    for error in read_errors(engine, "e.id {in} ORDER BY e.id", [row[0] for row in failed]) if failed else ():
        errors.setdefault(owners[error.id], []).append(error)
    transactions = read_transactions(engine, f"{where} ORDER BY x.id", *span)
    return [
        Child(values.decode(row), txn, errors.get(txn.uuid, [])) for row, txn in zip(rows, transactions, strict=True)
    ]


@dataclass(slots=True)
class _Split(Move):
    rows: list[str]
    independent: bool

    def apply(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        graph, txn = changes.graph(token), token.record.txn
        join, first_step = graph.next[token.node]
        assert join
        if any(getattr(node, "undoes", False) for node in graph.nodes.values()):
            KeepUndo(token.record.variables, scope="mark").apply(changes, token)
        changes.move(token, join)
        if not self.rows:
            return
        status = txn.data.get("before", txn.status)
        children = [changes.start_transaction(status, txn.reference, txn, self.independent) for _ in self.rows]
        txn.data["split"] = True
        changes.save(txn)
        token.pending = len(children)
        token.data |= {"first_child": children[0].id, "last_child": children[-1].id, "joined": graph.nodes[join].works}
        changes.delay(token, None, "children")
        for child, row in zip(children, self.rows, strict=True):
            child.data = {"parent_token": token.id, "inherited": status, "entry": first_step}
            started = changes.start_record(child, graph, row, first_step or join, token.role, token.priority)
            if first_step is None:
                changes.end(started)


class _SplitNode(TaskNode):
    """Its normal exit leads to the join, so a split that is skipped has no children."""

    kind = "split"


class _JoinNode(TaskNode):
    kind = "join"


class _Gather(Node):
    """Where a parent waits when no join follows. Its children have carried the work on, so it may end as it is."""

    kind = "join"

    def enter(self, changes: Changes, token: Token) -> None:
        txn = token.record.txn
        txn.data["inherited"] = txn.data.get("before", txn.status)
        changes.save(txn)
        self.proceed(changes, token)


def add_split(builder: Builder, step: Step, later: Iterator[Any]) -> tuple[str, list[Exit]]:
    split = builder.task(step, _SplitNode, exits=2)
    body, depth, join = [], 0, None
    for one in later:
        is_a = partial(issubclass, one.task if isinstance(one, Step) else object)
        if is_a(JoinTask) and not depth:
            join = one
            break
        depth += is_a(SplitTask) - is_a(JoinTask)
        body.append(one)
    builder.sequence(body, [(split.id, 1)])
    join_id = builder.task(join, _JoinNode).id if join else builder.add(_Gather(builder.unique(f"{split.id} (end)")))
    builder.connect([(split.id, 0)], join_id)
    return split.id, [(join_id, 0)]


def refuse_join(builder: Builder, step: Step, later: Iterator[Any]) -> tuple[str, list[Exit]]:
    raise UsageError(f"the join {step.task.__name__} has no SplitTask before it in the same list of steps")
