"""Tokens to change in a commit, oldest first. Loading a token locks its family."""

from odf.engine.commit.changes import Changes
from odf.engine.commit.rows import Token

_REFERENCED = "SELECT r.id FROM {txn} x JOIN {record} r ON r.txn_id = x.id WHERE x.reference = ? AND r.outcome IS NULL"
# IS TRUE keeps the database from starting at the key, for which very many may wait.
_ALSO_WAITS = "(t.wait_key = ?) IS TRUE"


def of_record(changes: Changes, record: int) -> list[Token]:
    return changes.tokens("t.record_id = ?", record)


def of_reference(changes: Changes, reference: str) -> list[Token]:
    """The main token of each live record whose transaction has this reference."""
    return changes.tokens(f"t.id IN ({_REFERENCED})", reference)


def waiting(changes: Changes, key: str) -> list[Token]:
    return changes.tokens("t.wait_key = ?", key)


def waiting_at(changes: Changes, key: str, step: str) -> list[Token]:
    return changes.tokens("t.wait_key = ? AND t.node = ?", key, step)


def waiting_with_reference(changes: Changes, key: str, reference: str) -> list[Token]:
    return changes.tokens(f"t.record_id IN ({_REFERENCED}) AND {_ALSO_WAITS}", reference, key)


def waiting_in_family(changes: Changes, key: str, root: int, limit: int) -> list[Token]:
    """The first of them. It stays quick when both the family and those who wait for the key are very many."""
    found = changes.query(f"SELECT id, root_id FROM {{token}} WHERE wait_key = ? LIMIT {limit}", key)
    if len(found) < limit:
        own = [number for number, its_root in found if its_root == root]
        return changes.tokens("t.id {in}", own) if own else []
    return changes.tokens(f"t.root_id = ? AND {_ALSO_WAITS}", root, key, tail=f"ORDER BY t.id LIMIT {limit}")
