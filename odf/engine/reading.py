"""Reads that tasks and operators share. They hold no lock."""

from typing import Any

from odf.core import ErrorEntity, values
from odf.core.clock import moment
from odf.core.transaction import HAS_ERROR, Transaction
from odf.engine.engine import Engine

_ERRORS = """
    SELECT e.id, record_id, txn_id, standing, reference, input, details, time, resolved_at, process, step, task, type,
           code, message, trace, place, attempts, cause, resolution, resolved_by, in_doubt
    FROM {error} e JOIN {txn} x ON x.id = e.txn_id WHERE """
_PLAIN = (
    "process",
    "step",
    "task",
    "type",
    "code",
    "message",
    "trace",
    "place",
    "attempts",
    "group",
    "resolution",
    "resolved_by",
    "in_doubt",
)
_TRANSACTIONS = """
    SELECT x.id, x.parent_id, x.reference, x.status, x.error_status, root.error_status, x.started, x.ended
    FROM {txn} x JOIN {txn} root ON root.id = x.root_id WHERE x.standing = 0 AND """


def read_errors(engine: Engine, where: str, *parameters: Any) -> list[ErrorEntity]:
    """The errors, called `e`, that meet a condition. Their transactions are called `x`."""
    public = engine.ids.public
    with engine.database.read() as link:
        rows = link.all(_ERRORS + where, *parameters)
    return [
        ErrorEntity(
            id=public(number), record=public(record), transaction=None if standing else public(txn),
            reference=reference, input=values.decode(variables), details=values.decode(details), time=moment(time),
            resolved_at=resolved and moment(resolved), **dict(zip(_PLAIN, plain, strict=True)),
        )
        for number, record, txn, standing, reference, variables, details, time, resolved, *plain in rows
    ]  # fmt: skip


def read_transactions(engine: Engine, where: str, *parameters: Any) -> list[Transaction]:
    """The transactions, called `x`, that meet a condition."""
    with engine.database.read() as link:
        return [transaction_of(engine, *row) for row in link.all(_TRANSACTIONS + where, *parameters)]


def transaction_of(
    engine: Engine, number: int, parent: int | None, reference: str | None, status: str, error_status: str | None,
    family_mark: str | None, started: float, ended: float | None,
) -> Transaction:  # fmt: skip
    """A stored row as a `Transaction`. A family's error mark is stored on its root, and shown on every member."""
    public = engine.ids.public
    mark = error_status or (HAS_ERROR if family_mark == HAS_ERROR else None)
    end = None if ended is None else moment(ended)
    return Transaction(
        public(number), public(parent) if parent else None, reference, status, mark, moment(started), end
    )
