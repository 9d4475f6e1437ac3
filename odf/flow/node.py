"""What the nodes of this package have in common."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, field

import orjson

from odf.core import values
from odf.engine import Attempt, Changes, Node, Sequel, Token, undo_log

Test = Callable[[Attempt], bool]
"""A condition: a user's function, or a script."""
_NO_DETAIL = (None, None, None, None, 0)
_LEAVING = ("step.completed", "step.passed")


class FlowNode(Node):
    marks = True
    """Whether a record that starts over can come back to just before this node, if it starts work below itself."""

    def take(self, changes: Changes, token: Token, exits: list[int]) -> None:
        """Leave by these exits. In a Python process there is one."""
        changes.move(token, changes.graph(token).next[self.id][exits[0]])

    def finish(self, changes: Changes, token: Token, results: values.Variables | None = None) -> None:
        """The node has done its work, which an operator's skip doesn't claim."""
        self.proceed(changes, token)

    def stopped(self, changes: Changes, token: Token, payload: values.Variables) -> None:
        """The work that this node has stopped below `token` is over."""
        self.proceed(changes, token)

    def wait_for_children(self, changes: Changes, token: Token) -> None:
        if self.marks:
            undo_log.mark_scope(changes, token)
        changes.wait(token)

    def passed(self, changes: Changes, token: Token) -> None:
        """Note in the history that the token came this way."""
        changes.history.append((changes.now, "step.passed", token.process, self.id, token.record_id, *_NO_DETAIL))

    def went(self, changes: Changes, token: Token, ways: list[str]) -> None:
        """Note in the history by which ways the token leaves: on the step's own line, if that has just been added."""
        detail, history = orjson.dumps({"ways": ways}).decode(), changes.history
        if history and (line := history[-1])[3:5] == (self.id, token.record_id) and line[1] in _LEAVING and not line[8]:
            history[-1] = (*line[:8], detail, line[9])
        else:
            place = (token.process, self.id, token.record_id)
            history.append((changes.now, "step.left", *place, None, None, None, detail, 0))


@dataclass(slots=True)
class Then(Sequel):
    """Calls a node's `stopped`."""

    stored_as = "flow.then"
    node: str
    payload: values.Variables = field(default_factory=dict)

    def follow(self, changes: Changes, token: Token) -> None:
        node = changes.graph(token).nodes[self.node]
        assert isinstance(node, FlowNode)
        node.stopped(changes, token, self.payload)


def digest(token: Token) -> int:
    """Tells whether the record's variables have changed since something was evaluated."""
    return zlib.crc32(token.record.variables.encode())
