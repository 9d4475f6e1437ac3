"""Keeps SQLite's write-ahead log short, in place of SQLite's automatic checkpoints.

Those run beside other connections' commits. Before 3.51.3, a commit that restarts the log just as a checkpoint begins
can make a later checkpoint skip committed pages (https://sqlite.org/wal.html#walresetbug). Here a second connection
holds the write lock throughout each checkpoint, so no commit can come between. `wal_checkpoint(TRUNCATE)` would not do:
when it can't get that lock, it goes on without.
"""

import os
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

LIMIT = 4 << 20
"""Bytes. SQLite cuts the file back to this when it restarts the log, so a longer file means that it is time."""
PRAGMAS = f"PRAGMA wal_autocheckpoint = 0; PRAGMA journal_size_limit = {LIMIT}"
_LARGE = 2 * LIMIT
_PATIENCE, _PAUSE = 0.25, 0.01


class WriteAheadLog:
    def __init__(self, database: Path, connect: Callable[[], sqlite3.Connection]) -> None:
        self._file, self._connect = f"{os.path.realpath(database)}-wal", connect
        self._insist_above, self._resting_until = _LARGE, 0.0

    def size(self) -> int:
        try:
            return os.path.getsize(self._file)  # noqa: PTH202
        except OSError:
            return 0

    def shorten(self, writer: sqlite3.Connection) -> None:
        """Call it after a commit. That stands whatever happens here, and the next one tries again."""
        if (size := self.size()) <= LIMIT:
            self._insist_above = _LARGE
            return
        if time.monotonic() < self._resting_until:
            return
        insist = size > self._insist_above
        if insist:
            self._insist_above = 2 * size  # a reader that stays for hours must not slow every commit
        with suppress(sqlite3.Error), closing(self._connect()) as other:
            if not _checkpoint(writer, other, _PATIENCE if insist else 0):
                self._resting_until = time.monotonic() + _PAUSE
            elif size > _LARGE:
                time.sleep(_PAUSE if insist else 0)  # for readers who began during the checkpoint, and hold the log
                _restart(writer)


def _checkpoint(writer: sqlite3.Connection, other: sqlite3.Connection, patience: float) -> bool:
    """Copy the log into the database. False if a reader still needs the database as it was."""
    deadline = time.monotonic() + patience
    writer.execute("BEGIN IMMEDIATE")
    try:
        while True:
            [(busy, pages, copied)] = other.execute("PRAGMA wal_checkpoint(PASSIVE)")
            if (done := not busy and copied == pages) or time.monotonic() >= deadline:
                return bool(done)
            time.sleep(_PAUSE)
    finally:
        writer.rollback()


def _restart(writer: sqlite3.Connection) -> None:
    """The first commit after a whole checkpoint restarts the log. This one changes nothing."""
    writer.execute("BEGIN IMMEDIATE")
    with writer:
        [(version,)] = writer.execute("PRAGMA user_version")
        writer.execute(f"PRAGMA user_version = {version}")
