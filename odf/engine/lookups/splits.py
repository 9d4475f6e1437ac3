"""The children of one split, for its join."""

from odf.core.transaction import Transaction
from odf.engine.commit.changes import Changes
from odf.engine.commit.rows import Txn
from odf.engine.engine import Engine
from odf.engine.family.errors import STILL_OPEN
from odf.engine.reading import read_transactions
from odf.store import Link

Span = tuple[int, int, int]
"""The ids of the parent, and of the split's first and last child."""

_CHILDREN = "x.parent_id = ? AND x.id BETWEEN ? AND ?"
_VARIABLES = f"SELECT variables FROM {{txn}} x JOIN {{record}} r ON r.id = x.id WHERE {_CHILDREN} ORDER BY x.id"
_NOT_PASSED = "coalesce(resolution, '') NOT IN ('retried', 'skipped')"
_OWN_ERRORS = (
    f"SELECT e.id, x.id FROM {{txn}} x JOIN {{error}} e ON e.root_id = x.id WHERE {_CHILDREN} AND {_NOT_PASSED}"
)
_FAMILY_ERRORS = f"SELECT id, txn_id FROM {{error}} WHERE root_id = ? AND txn_id BETWEEN ? AND ? AND {_NOT_PASSED}"
_AT_WORK = f"""
    SELECT id FROM {{txn}} x WHERE {_CHILDREN} AND live > 0 AND hold IS NULL
    AND NOT EXISTS (SELECT 1 FROM {{error}} e WHERE e.root_id = x.id AND {STILL_OPEN})"""


def transactions(engine: Engine, span: Span) -> list[Transaction]:
    return read_transactions(engine, f"{_CHILDREN} ORDER BY x.id", *span)


def variables(link: Link, span: Span) -> list[str]:
    """Those of each child's first record, as they are stored, in the order of `transactions`."""
    return link.column(_VARIABLES, *span)


def independent_errors(link: Link, span: Span) -> dict[int, int]:
    """The child's id by the id of each error that was not retried or skipped, for children that are independent."""
    return dict(link.all(_OWN_ERRORS, *span))


def dependent_errors(link: Link, span: Span, root: int) -> dict[int, int]:
    """The same for children that belong to the family of `root`."""
    return dict(link.all(_FAMILY_ERRORS, root, *span[1:]))


def at_work(changes: Changes, span: Span) -> list[Txn]:
    """The children that have a live record, and that no error holds. They are locked."""
    return changes.txns([row[0] for row in changes.query(_AT_WORK, *span)])
