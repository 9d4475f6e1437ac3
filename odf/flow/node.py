"""What the nodes of this package have in common."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, field

from odf.core import values
from odf.engine import Attempt, Changes, Node, Sequel, Token, undo_log

Test = Callable[[Attempt], bool]
"""A condition: a user's function, or a script."""
_NO_DETAIL = (None, None, None, None, 0)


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
