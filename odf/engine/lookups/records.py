"""Records and transactions, read without locking them."""

from collections.abc import Iterator

from odf.engine.commit.changes import Changes
from odf.engine.commit.rows import Token, Txn
from odf.engine.commit.state import State
from odf.engine.family.errors import STILL_OPEN
from odf.store import Link

_OTHERS = """
    SELECT 1 FROM {token} t JOIN {record} r ON r.id = t.record_id
    WHERE t.root_id = ? AND r.txn_id = ? AND t.process = ? AND r.id <> ? LIMIT 1"""
_UNDER_WAY = f"""
    SELECT id FROM {{txn}} x WHERE id {{in}} AND live > 0
    AND NOT EXISTS (SELECT 1 FROM {{error}} e WHERE e.root_id = x.id AND {STILL_OPEN}) LIMIT 1"""


def variables(link: Link, record: int) -> str | None:
    """As they are stored."""
    text: str | None = link.value("SELECT variables FROM {record} WHERE id = ?", record)
    return text


def latest_variables(changes: Changes, txn: int) -> str:
    """Those of the transaction's newest record."""
    return str(changes.query("SELECT variables FROM {record} WHERE txn_id = ? ORDER BY id DESC LIMIT 1", txn)[0][0])


def latest_variables_in(changes: Changes, txns: list[int], process: str) -> str:
    """Those of the newest record that any of these transactions has in the process."""
    sql = "SELECT variables FROM {record} WHERE txn_id {in} AND process || '' = ? ORDER BY id DESC LIMIT 1"
    return str(changes.query(sql, txns, process)[0][0])


def definitions(link: Link, txn: int) -> list[tuple[int, str]]:
    """The id and the definition's hash of each of a transaction's records, oldest first."""
    return link.all("SELECT id, definition FROM {record} WHERE txn_id = ? ORDER BY id", txn)


def has_others_in_process(changes: Changes, token: Token) -> bool:
    """Whether the token's transaction has another live record in the same process."""
    txn = token.record.txn
    return txn.live > 1 and bool(changes.query(_OTHERS, txn.root_id, txn.id, token.process, token.record_id))


def started(link: Link, txn: int) -> float | None:
    """When the transaction began, or `None` if it does not exist."""
    time: float | None = link.value("SELECT started FROM {txn} WHERE id = ?", txn)
    return time


def one_under_way(link: Link, txns: list[int]) -> int | None:
    """One of these root transactions that has a live record and no open error."""
    found: int | None = link.value(_UNDER_WAY, txns) if txns else None
    return found


def parents_with_reference(changes: Changes, txn: Txn) -> Iterator[tuple[int, State]]:
    """The id and the state of each transaction above this one, as far as they share its reference."""
    above, sql = txn.parent_id, "SELECT parent_id, data FROM {txn} WHERE id = ? AND reference = ?"
    while above and (found := changes.query(sql, above, txn.reference)):
        yield above, State(found[0][1])
        above = found[0][0]
