"""Who belongs to a family, and the state that says so."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from typing import TYPE_CHECKING

from odf.core.transaction import FINAL
from odf.engine.commit.rows import Token, Txn
from odf.engine.commit.state import Lifetime, Piece

if TYPE_CHECKING:
    from odf.engine.commit.changes import Changes

_SUBTREE = """
    WITH RECURSIVE below (id) AS (
        SELECT id FROM {txn} WHERE parent_id = ? UNION ALL SELECT x.id FROM {txn} x JOIN below ON x.parent_id = below.id
    ) SELECT id FROM below"""
_SPLIT_FROM = """
    WITH RECURSIVE below (id) AS (
        SELECT id FROM {txn} WHERE origin {in} UNION ALL SELECT x.id FROM {txn} x JOIN below ON x.parent_id = below.id
    ) SELECT id FROM below"""
_CALLED = """
    WITH RECURSIVE below (id) AS (
        SELECT id FROM {record} WHERE caller = ? UNION ALL SELECT r.id FROM {record} r JOIN below ON r.caller = below.id
    ) SELECT id FROM below"""


@dataclass(slots=True)
class HasChildren(Piece):
    """On a transaction that has been split."""

    stored_as = "split"


@dataclass(slots=True)
class SplitFrom(Piece):
    """On a child. `top` is its oldest ancestor, and `mark` its split's row among the effects."""

    stored_as = "child"
    parent_token: int
    top: int
    mark: int
    joined: bool
    """Whether a join follows, so that it ends there whatever its status."""
    arrived: bool = False
    record: int | None = None
    """That of `parent_token`, unless the two are one."""

    @property
    def parent_record(self) -> int:
        return self.record or self.parent_token


@dataclass(slots=True)
class Children(Piece):
    """On a token at a join: the ids of the first and last child of its split."""

    stored_as = "children"
    first: int
    last: int


@dataclass(slots=True)
class Row(Piece):
    """On a record that came of the `MultipleResults` of `step`. Its own effects are those after the row `mark`."""

    stored_as = "row"
    steps = ("step",)
    lifetime = Lifetime.BRANCH
    step: str
    mark: int
    seed: str
    """The one that its record began with."""
    has_siblings: bool


@dataclass(slots=True)
class Ending(Piece):
    """A piece on each transaction that is being ended. Only that of the transaction `by` has all fields set."""

    stored_as = "ending"
    lifetime = Lifetime.FAILURE
    status: str
    by: int
    operator: str | None = None
    waiting: int = 0
    """Records that have yet to come to rest."""
    spared: int | None = None
    """The token that outlives the others: it walks the undos, or is the handler that gave the status."""


@dataclass(slots=True)
class Recovered(Piece):
    """On an aborted transaction whose business, and effects, another has taken over."""

    stored_as = "recovered"
    successor: int


def top_of(txn: Txn) -> int:
    return txn.data[SplitFrom].top if SplitFrom in txn.data else txn.id


def members(changes: "Changes", txn: Txn) -> list[Txn]:
    """The transaction and all that were split from it."""
    below = changes.query(_SUBTREE, txn.id) if HasChildren in txn.data else []
    return [txn, *changes.txns([row[0] for row in below])]


def below(changes: "Changes", token: Token) -> list[Txn]:
    """All that were split from the token's record, or from one that it has called."""
    if HasChildren not in token.record.txn.data:
        return []
    return changes.txns(sorted(row[0] for row in changes.query(_SPLIT_FROM, called_by(changes, token))))


def called_by(changes: "Changes", token: Token) -> list[int]:
    """The token's record, and all that it has called."""
    return [token.record_id, *(row[0] for row in changes.query(_CALLED, token.record_id))]


def records_under(changes: "Changes", token: Token, independent: bool = False) -> list[int]:
    """The same, and those of its split children."""
    children = [one for one in below(changes, token) if independent or one.root_id == token.root_id]
    return called_by(changes, token) + (records_of(changes, children) if children else [])


def children_of(changes: "Changes", token: Token) -> list[Txn]:
    """Those that a token at a join waits for, or has waited for."""
    if not (split := token.data.get(Children)):
        return []
    sql = "SELECT id FROM {txn} WHERE parent_id = ? AND id BETWEEN ? AND ?"
    return changes.txns([row[0] for row in changes.query(sql, token.record.txn_id, split.first, split.last)])


def is_open(txn: Txn) -> bool:
    return bool(txn.live) or txn.status not in FINAL


def records_of(changes: "Changes", txns: list[Txn]) -> list[int]:
    return [row[0] for row in changes.query("SELECT id FROM {record} WHERE txn_id {in}", [txn.id for txn in txns])]


def lone_token(changes: "Changes", txn: Txn) -> list[Token]:
    """Its token, if it has just one and the commit holds that. This spares a bulk action a query for each record."""
    token = changes.loaded(txn.id)
    return [token] if token and not token.pending and txn.live == 1 and HasChildren not in txn.data else []


def ancestors(changes: "Changes", token: Token) -> Iterator[Token]:
    """The tokens above this one, through calls too."""
    above = changes.parent(token)
    while above:
        yield above
        above = changes.parent(above)


def around(changes: "Changes", token: Token) -> list[Token]:
    """The tokens above this one in its own record, the nearest first."""
    return list(takewhile(lambda one: one.record_id == token.record_id, ancestors(changes, token)))


def main_of(changes: "Changes", token: Token) -> Token:
    return token if token.id == token.record_id else around(changes, token)[-1]


def is_apart(changes: "Changes", token: Token) -> bool:
    """Whether other records of its transaction go on beside its own: it is one of several rows, or was called."""
    row = token.data.get(Row)
    return main_of(changes, token).parent_id is not None or bool(row and row.has_siblings)
