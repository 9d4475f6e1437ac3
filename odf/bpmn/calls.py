"""Call activities. The called process, BPMN or Python, runs as another record of the same transaction."""

import hashlib
from typing import Any

import orjson

from odf.bpmn.compensation import hand_up
from odf.bpmn.model import Element, ancestors
from odf.bpmn.throwing import throw_error
from odf.bpmn.variables import keep_results
from odf.core import Failure, TaskError
from odf.engine import Changes, Token

MAX_DEPTH = 20


class Call(Element):
    """The called record starts with a copy of the variables, and those that it changes come back."""

    kind = "call"
    process: str

    def enter(self, changes: Changes, token: Token) -> None:
        graph = changes.engine.catalog.graphs.get(self.process)
        if graph is None:
            self._fail(changes, token, "MISSING_PROCESS", f"the process '{self.process}' no longer exists")
        elif len({one.record_id for one in (token, *ancestors(changes, token))}) > MAX_DEPTH:
            self._fail(changes, token, "CALL_DEPTH", f"processes call one another more than {MAX_DEPTH} deep")
        else:
            variables = self.variables(token)
            token.data["given"] = {name: _digest(value) for name, value in orjson.loads(variables).items()}
            changes.wait(token)
            changes.start_record(token.record.txn, graph, variables, None, token.role, token.priority, token)

    def _fail(self, changes: Changes, token: Token, code: str, message: str) -> None:
        throw_error(changes, token, Failure.of(TaskError(code, message, retryable=False)), counts=True)

    def child_ended(self, changes: Changes, token: Token, child: Token) -> None:
        given, left = token.data["given"], orjson.loads(child.record.variables)
        results = {name: value for name, value in left.items() if given.get(name) != _digest(value)}
        keep_results(changes, token, results)
        if self.compensator:
            token.data["path"] = child.record_id
        elif token.record.txn.root.data.get("undos"):
            hand_up(changes, token, child.record_id, child.record_id)
        self.passed(changes, token)
        self.finish(changes, token, results)


def _digest(value: Any) -> str:
    return hashlib.blake2b(orjson.dumps(value), digest_size=8).hexdigest()
