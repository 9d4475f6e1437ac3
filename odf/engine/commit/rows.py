"""The engine's rows as objects.

Each starts with the columns that change. `stored` has those as the database does, so an update writes what differs.
"""

from dataclasses import dataclass, field, fields
from typing import Any, Final

import orjson

from odf.core import Failure, values
from odf.engine.commit.state import Lifetime, Piece, State
from odf.engine.commit.views import BranchView
from odf.store.database import Row

# A token's state. A record shows the lowest among its tokens.
FAILED: Final = 0
"""The state of a token that has an open error."""
RUNNING: Final = 1
"""The state of a token that a worker has claimed."""
READY: Final = 2
"""The state of a token that a worker may claim."""
WAITING: Final = 3
"""The state of a token that waits for a time, a person, a message or its children."""
HELD: Final = 4
"""The state of a token that waits for its family's errors to be closed."""
GONE: Final = 5
"""The state of a token that has ended in this commit. It is never stored."""

NORMAL: Final = 0
EXEMPT: Final = 1
"""The role of a token that handles errors or undoes, and so runs while its family is held."""
STANDING: Final = 2
"""The role of a token that polls or keeps time, and never ends."""
PASSING: Final = 3
"""The role of a token that an operator has retried. It runs its one step although other errors hold its family."""

Data = dict[str, Any]
"""A JSON object, as a cell holds it."""


def data_text(data: Data) -> str | None:
    return orjson.dumps(data).decode() if data else None


def data_of(text: str | None) -> Data:
    """A stored JSON object as a dict, which is empty if nothing was stored."""
    return orjson.loads(text) if text else {}


@dataclass(slots=True)
class Locals(Piece):
    """A piece with a token's own variables, packed, which hide the record's of the same names."""

    stored_as = "locals"
    lifetime = Lifetime.BRANCH
    variables: values.Variables


@dataclass(slots=True)
class Routed(Piece):
    """A piece with a failure that no attempt raised. The next attempt sends it down the chain, from `stage` on."""

    stored_as = "routed"
    lifetime = Lifetime.FAILURE
    failure: Failure
    stage: str
    counts: bool


@dataclass(slots=True)
class Delayed(Piece):
    """The token waits before its node's work, and not for something that the node asked for."""

    stored_as = "delayed"
    lifetime = Lifetime.FAILURE
    not_before: float


@dataclass(slots=True)
class Covered(Piece):
    """A piece on a transaction that shows an error's status. It holds the status underneath."""

    stored_as = "covered"
    lifetime = Lifetime.FAILURE
    status: str


@dataclass(slots=True, eq=False)
class Txn:
    """A transaction. `live` counts its unfinished records; `hold` on a root keeps its family from starting steps."""

    id: int
    status: str
    error_status: str | None
    reference: str | None
    hold: str | None
    live: int
    stranded: int
    ended: float | None
    data: State
    root_id: int
    parent_id: int | None
    standing: int
    started: float
    version: int
    seed: str
    batch_id: int | None
    origin: int | None = None
    """The record that it was split from."""
    stored: Row = ()
    root: "Txn" = field(init=False, repr=False)

    @property
    def own_status(self) -> str:
        """The status that it has when no error covers it."""
        return self.data[Covered].status if Covered in self.data else self.status

    def changing(self) -> tuple[Any, ...]:
        data = self.data.text()
        return (
            self.id,
            self.status,
            self.error_status,
            self.reference,
            self.hold,
            self.live,
            self.stranded,
            self.ended,
            data,
        )

    def fixed(self) -> tuple[Any, ...]:
        place = (self.root_id, self.parent_id, self.standing)
        return *place, self.started, self.version, self.seed, self.batch_id, self.origin


@dataclass(slots=True, eq=False)
class Record:
    """One pass of a transaction through a process. `variables` is the stored text."""

    id: int
    outcome: str | None
    ended: float | None
    due: float | None
    variables: str
    process: str
    definition: str
    txn_id: int
    started: float
    txn: Txn
    stored: Row = ()

    def changing(self) -> tuple[Any, ...]:
        return self.id, self.outcome, self.ended, self.due, self.variables

    def fixed(self) -> tuple[Any, ...]:
        return self.process, self.definition, self.txn_id, self.started


@dataclass(slots=True, eq=False)
class Token:
    """A record's place in its process. The main token has the record's id; a scope is a token with children.

    `attempt` counts failures at this node and `version` counts claims. `seed` makes the idempotency key. `pending`
    counts children.
    """

    id: int
    process: str
    node: str
    queue: str
    state: int
    due: float | None
    wait_key: str | None
    owner: int | None
    version: int
    attempt: int
    seed: str
    pending: int
    role: int
    priority: int
    data: State
    record_id: int
    root_id: int
    parent_id: int | None
    record: Record
    stored: Row = ()

    @property
    def variables(self) -> str:
        """What a step sees here."""
        if not self.data:
            return self.record.variables
        return values.merge(self.record.variables, self.locals) if Locals in self.data else self.viewed

    @property
    def viewed(self) -> str:
        """The record's variables, with what the token's branch has set."""
        return self.data[BranchView].over(self.record.variables) if BranchView in self.data else self.record.variables

    @property
    def locals(self) -> values.Variables:
        return self.data[Locals].variables if Locals in self.data else {}

    def changing(self) -> tuple[Any, ...]:
        return (
            self.id, self.process, self.node, self.queue, self.state, self.due, self.wait_key, self.owner, self.version,
            self.attempt, self.seed, self.pending, self.role, self.priority, self.data.text(),
        )  # fmt: skip

    def fixed(self) -> tuple[Any, ...]:
        return self.record_id, self.root_id, self.parent_id


@dataclass(slots=True, eq=False)
class Cell:
    """Shared state by name. Change `value` or `due` in place; an empty cell is deleted."""

    name: str
    value: Data
    due: float | None
    saved: tuple[str | None, float | None] = (None, None)


def _columns(kind: Any, last: str) -> tuple[str, ...]:
    names = [one.name for one in fields(kind)]
    return tuple(names[: names.index(last) + 1])


COLUMNS = {
    "txn": _columns(Txn, "origin"),
    "record": _columns(Record, "started"),
    "token": _columns(Token, "parent_id"),
}
CHANGING = {"txn": _columns(Txn, "data"), "record": _columns(Record, "variables"), "token": _columns(Token, "data")}
HISTORY = ("time", "kind", "process", "step", "record_id", "attempt", "seconds", "actor", "detail", "notable")
"""The columns of a line of history, in the order of the tuples in `changes.history`."""
