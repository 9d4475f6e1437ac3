"""Calling a process. It runs as another record of the same transaction."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import orjson

from odf.core import Failure, TaskError, UsageError, values
from odf.engine import Changes, Graph, Piece, Token, kin, names, seeds, unknown
from odf.flow.node import FlowNode
from odf.transaction.restart import Watches

MAX_DEPTH = 20


@dataclass(slots=True)
class Calling(Piece):
    """The state of a token that waits for the process that it called.

    `given` has a digest of each variable that the called `record` got, and `results` those that it changed.
    """

    stored_as = "flow.calling"
    given: dict[str, str]
    record: int
    results: values.Variables = field(default_factory=dict)


class Caller(FlowNode):
    """The called record starts with a copy of the variables, and those that it changes come back."""

    kind = "call"
    process: str

    def layout(self) -> object:
        return self.process

    def enter(self, changes: Changes, token: Token) -> None:
        graph = changes.engine.catalog.graphs.get(self.process)
        if graph is None:
            self.fail(changes, token, _failure("MISSING_PROCESS", f"the process '{self.process}' no longer exists"))
        elif len({one.record_id for one in (token, *kin.ancestors(changes, token))}) > MAX_DEPTH:
            self.fail(changes, token, _failure("CALL_DEPTH", f"processes call one another more than {MAX_DEPTH} deep"))
        else:
            variables = self.variables(token)
            given = {name: _digest(value) for name, value in orjson.loads(variables).items()}
            seed = seeds.derive(changes.seed_below(token), token.process, names.first_name(token, self.id))
            self.wait_for_children(changes, token)
            terms = (token.role, token.priority, token, seed)
            token.data.put(Calling(given, changes.start_record(token.record.txn, graph, variables, None, *terms).id))
            changes.save(token)

    def fail(self, changes: Changes, token: Token, failure: Failure) -> None:
        changes.fail(token, failure, "logic")

    def child_ended(self, changes: Changes, token: Token, child: Token) -> None:
        """After a `MultipleResults` it waits for every row, and the first one's variables come back."""
        call = token.data[Calling]
        if child.record_id == call.record:
            left = orjson.loads(child.record.variables)
            call.results = {name: value for name, value in left.items() if call.given.get(name) != _digest(value)}
            changes.save(token)
        if not token.pending:
            self.returned(changes, token, call)
            self.passed(changes, token)
            self.finish(changes, token, call.results)

    def returned(self, changes: Changes, token: Token, call: Calling) -> None:
        changes.assign(token, call.results)


def called_from(graph: Graph, known: dict[str, Graph]) -> Iterator[Graph]:
    """The graph, and all that it calls in turn."""
    reached = [graph]
    for one in reached:
        yield one
        called = dict.fromkeys(node.process for node in one.nodes.values() if isinstance(node, Caller))
        reached += [known[name] for name in called if name in known and known[name] not in reached]


def check_call(process: str, known: dict[str, Graph]) -> None:
    if (graph := known.get(process)) is None:
        raise unknown("process", process, list(known))
    has_monitor = any(graph.nodes[id].kind == "poll" for id in graph.standing)
    if has_monitor or (graph.start and Watches in graph.nodes[graph.start].parts):
        raise UsageError(f"'{process}' starts with a monitor, so it can't be called")


def _failure(code: str, message: str) -> Failure:
    return Failure.of(TaskError(code, message, retryable=False))


def _digest(value: Any) -> str:
    return hashlib.blake2b(orjson.dumps(value), digest_size=8).hexdigest()
