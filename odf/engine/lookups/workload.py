"""How much work is ready, running and waiting, and where."""

from collections.abc import Iterator

from odf.engine.commit.changes import Changes
from odf.engine.commit.rows import READY
from odf.store import Link

_READY = f"SELECT count(*) FROM (SELECT 1 FROM {{token}} WHERE state = {READY} AND process = ? AND queue = ? LIMIT ?) t"
_WAITING = """
    SELECT DISTINCT r.definition, t.node, t.wait_key FROM {token} t JOIN {record} r ON r.id = t.record_id
    WHERE t.wait_key >= ? AND t.wait_key < ?"""
_LIVE = "FROM {token} t JOIN {record} r ON r.id = t.record_id JOIN {txn} x ON x.id = r.txn_id WHERE x.standing = 0"


def count_ready(link: Link, process: str, queue: str, limit: int) -> int:
    """It stops counting at `limit`."""
    return int(link.value(_READY, process, queue, limit))


def busy_slots(link: Link) -> dict[str, int]:
    """How many concurrency slots each process uses now."""
    return dict(link.all("SELECT process, count(DISTINCT owner) FROM {token} WHERE owner > 0 GROUP BY process"))


def count_waiting(link: Link, key: str, other_key: str) -> int:
    """How many tokens wait for either key."""
    return int(link.value("SELECT count(*) FROM {token} WHERE wait_key IN (?, ?)", key, other_key))


def waited_for(changes: Changes, kind: str) -> list[tuple[str, str, str]]:
    """Each definition, step and key at which a token waits for a key that starts with `kind` and a colon."""
    return changes.query(_WAITING, f"{kind}:", f"{kind};")


def live_processes(link: Link) -> list[str]:
    """Those that have a live record. Monitors and other standing records don't count."""
    return link.column(f"SELECT DISTINCT t.process {_LIVE}")


def live_places(link: Link) -> Iterator[tuple[int, str, str, bool]]:
    """For each token of those records: the record, its definition, the step, and whether it has tokens below it."""
    return link.stream(f"SELECT t.record_id, r.definition, t.node, t.pending > 0 {_LIVE}")
