"""Call activities. The called process, BPMN or Python, runs as another record of the same transaction."""

import hashlib
from typing import Any

import orjson

from odf.bpmn.compensation import hand_up
from odf.bpmn.model import Element
from odf.bpmn.state import Calling
from odf.bpmn.throwing import throw_error
from odf.bpmn.variables import keep_results
from odf.core import Failure, TaskError
from odf.engine import Changes, Token, effects, kin, seeds, undo_log

MAX_DEPTH = 20


class Call(Element):
    """The called record starts with a copy of the variables, and those that it changes come back."""

    kind = "call"
    process: str

    def enter(self, changes: Changes, token: Token) -> None:
        graph = changes.engine.catalog.graphs.get(self.process)
        if graph is None:
            self._fail(changes, token, "MISSING_PROCESS", f"the process '{self.process}' no longer exists")
        elif len({one.record_id for one in (token, *kin.ancestors(changes, token))}) > MAX_DEPTH:
            self._fail(changes, token, "CALL_DEPTH", f"processes call one another more than {MAX_DEPTH} deep")
        else:
            variables = self.variables(token)
            given = {name: _digest(value) for name, value in orjson.loads(variables).items()}
            seed = seeds.derive(changes.seed_below(token), token.process, self.id)
            changes.wait(token)
            terms = (token.role, token.priority, token, seed)
            token.data.put(Calling(given, changes.start_record(token.record.txn, graph, variables, None, *terms).id))

    def _fail(self, changes: Changes, token: Token, code: str, message: str) -> None:
        throw_error(changes, token, Failure.of(TaskError(code, message, retryable=False)), counts=True)

    def child_ended(self, changes: Changes, token: Token, child: Token) -> None:
        """After a `MultipleResults` it waits for every row, and the first one's variables come back."""
        call, has_undos = token.data[Calling], effects.HasUndos in token.record.txn.root.data
        if child.record_id == call.record:
            left = orjson.loads(child.record.variables)
            call.results = {name: value for name, value in left.items() if call.given.get(name) != _digest(value)}
        if has_undos and changes.graph(child).format != "bpmn":
            undo_log.move_record(changes, child, f"{call.record}/")
        if token.pending:
            return
        keep_results(changes, token, call.results)
        if has_undos and not self.compensator:
            hand_up(changes, token, call.record, call.record)
        self.passed(changes, token)
        self.finish(changes, token, call.results)


def _digest(value: Any) -> str:
    return hashlib.blake2b(orjson.dumps(value), digest_size=8).hexdigest()
