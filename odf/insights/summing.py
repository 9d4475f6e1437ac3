"""Brings the figures up to date.

A commit only queues the ids of the transactions that it finished and the errors that it opened. They are summed later,
in bulk, by the commit that takes them off the queue. So each counts once, in whatever order commits come.
"""

from contextlib import suppress
from dataclasses import dataclass

import orjson

from odf.engine import Engine
from odf.insights import sums
from odf.insights.plain import add_plain
from odf.insights.reading import TooMuch, micros, rows, snapshot
from odf.insights.sums import ALL, Summary, Sums, quarter_of
from odf.insights.transactions import add_transactions
from odf.store import Link

CHUNK = 5000
"""About so many ids are summed at once."""
_ROWS = 1000
_LOCK = "figures"
_TAKE = "DELETE FROM {unsummed} WHERE id {in} RETURNING id, kind, size, ids"


@dataclass(frozen=True)
class _Chunk:
    """`left` are those of the queued transactions that were too much to sum with the others."""

    queued: list[tuple[int, str, int, str]]
    left: list[int]
    quarters: dict[int, Summary]
    is_last: bool


class _Overtaken(Exception):
    """Someone else has summed some of the chunk meanwhile."""


def catch_up(engine: Engine) -> None:
    """Sum all that was committed before this call."""
    while not engine.persist(lambda: sum_chunk(engine)):
        pass


def sum_chunk(engine: Engine) -> bool:
    """Sum the oldest chunk, with no lock held until its sums are stored. True if nothing else was queued."""
    with snapshot(engine.database) as link:
        chunk = _read(link)
    if not chunk.queued:
        return True
    with suppress(_Overtaken):
        with engine.database.write() as link:
            link.lock_name(_LOCK)
            _store(link, chunk)
        return chunk.is_last
    return False


def sum_in_commit(link: Link) -> bool:
    """The same as part of a commit, such as one that is about to delete finished work."""
    link.lock_name(_LOCK)
    if (chunk := _read(link)).queued:
        _store(link, chunk)
    return chunk.is_last


def _read(link: Link) -> _Chunk:
    first, total = link.all(f"SELECT id, size FROM {{unsummed}} ORDER BY id LIMIT {_ROWS + 1}"), 0
    wanted = [number for number, size in first[:_ROWS] if (total := total + size) - size < CHUNK]
    queued = link.all("SELECT id, kind, size, ids FROM {unsummed} WHERE id {in} ORDER BY id", wanted) if wanted else []
    ids: dict[str, list[int]] = {"txn": [], "error": []}
    for _, kind, _, text in queued:
        ids[kind] += orjson.loads(text)
    found, left = _sum_some(link, ids["txn"])
    if ids["error"]:
        _add_errors(link, ids["error"], found)
    return _Chunk(queued, left, found.by_quarter(), len(wanted) == len(first) and not left)


def _sum_some(link: Link, txns: list[int]) -> tuple[Sums, list[int]]:
    """Returns their sums, and those that are left."""
    count = len(txns)
    while True:
        found = Sums()
        with suppress(TooMuch):
            if count and (others := add_plain(link, txns[:count], found)):
                add_transactions(link, others, found)
            return found, txns[count:]
        count //= 2


def _add_errors(link: Link, ids: list[int], found: Sums) -> None:
    """Their messages are left out: those may hold data that a purge is meant to delete."""
    wanted = [micros("time"), "process", "step", "type", "code"]
    for time, process, *cause in rows(link, wanted, "{error} WHERE id {in}", ids):
        for key in ("errors", ALL), ("errors", process), ("cause", process, *cause):
            found.counts[quarter_of(time), key] += 1


def _store(link: Link, chunk: _Chunk) -> None:
    """Whole rows are compared, since SQLite gives a deleted row's id out again."""
    if sorted(link.all(_TAKE, [row[0] for row in chunk.queued])) != chunk.queued:
        raise _Overtaken
    sums.add(link, chunk.quarters)
    if left := [chunk.left[start : start + _ROWS] for start in range(0, len(chunk.left), _ROWS)]:
        link.insert(
            "unsummed", ("kind", "size", "ids"), [("txn", len(ids), orjson.dumps(ids).decode()) for ids in left]
        )
