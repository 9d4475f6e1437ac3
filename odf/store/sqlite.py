"""SQLite: one file, one writer at a time, synced at every commit."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from itertools import chain, compress
from pathlib import Path
from typing import Any, ClassVar

import orjson

from odf.core import UsageError
from odf.store.database import Contention, Database, Link, Outage, Presence, Row
from odf.store.sqlite_log import PRAGMAS, WriteAheadLog
from odf.system.shares import share_of

OLDEST = (3, 35, 5)
"""3.35 brought `RETURNING` and `DROP COLUMN`, and until this release the latter could damage the file."""
DURABLE = "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON"
"""Without the second, macOS leaves a commit in the drive's cache. Other systems ignore it."""
_WORTH_SHARING = 32
_OUTAGES = {sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY}
_BUSY = {sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL}


class SqliteLink(Link):
    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> Any:
        bound = [orjson.dumps(value).decode() if type(value) is list else value for value in parameters]
        return self.raw.execute(self.database.render(sql), bound)

    def insert(self, table: str, columns: tuple[str, ...], rows: Sequence[Row], conflict: str = "") -> None:
        for part in _parts(rows, (128, 32, 8, 4, 2, 1)):
            shared, values = _bind(part)
            self.raw.execute(self.database.render(_insert(table, columns, shared, len(part), conflict)), values)

    def update(self, table: str, columns: tuple[str, ...], rows: Sequence[Row]) -> None:
        for part in _parts(rows, (128, 32, 8, 1)):
            shared, values = _bind(part if len(part) > 1 else [(*part[0][1:], part[0][0])])  # a lone key goes last
            self.raw.execute(self.database.render(_update(table, columns, shared, len(part))), values)

    def family_versions(self, roots: list[int]) -> dict[int, int]:
        return dict(self.all("SELECT x.id, x.version FROM json_each(?) j CROSS JOIN {txn} x ON x.id = j.value", roots))

    def numbers(self, count: int) -> Sequence[int]:
        self.run("UPDATE {meta} SET number = number + ?", count)
        last = self.highest_number()
        return range(last - count + 1, last + 1)

    def highest_number(self) -> int:
        return int(self.value("SELECT number FROM {meta}"))

    def skip_numbers(self, highest: int) -> None:
        self.run("UPDATE {meta} SET number = ?", highest)


def _parts(rows: Sequence[Row], sizes: tuple[int, ...]) -> Iterator[Sequence[Row]]:
    """Many rows a statement, in few sizes. `executemany` would give up the GIL once per row, with the lock held."""
    start, count = 0, len(rows)
    for size in sizes:
        while count - start >= size:
            yield rows[start : start + size]
            start += size


def _bind(rows: Sequence[Row]) -> tuple[tuple[bool, ...], Row]:
    """Which columns are the same in all rows, and the values to bind: those once, and then the rest of each row."""
    if len(rows) < _WORTH_SHARING:
        return (), tuple(chain.from_iterable(rows))
    columns = list(zip(*rows, strict=True))
    shared = [one[0] == one[-1] and one.count(one[0]) == len(rows) for one in columns]
    shared[0] = False  # an update's key, and rows need one column at least
    own = zip(*(one for one, is_shared in zip(columns, shared, strict=True) if not is_shared), strict=True)
    return tuple(shared), (*compress(rows[0], shared), *chain.from_iterable(own))


def _terms(width: int, shared: tuple[bool, ...], count: int) -> tuple[list[str], str]:
    """What stands for each column, and the rows."""
    places = iter(range(1, width + 1))
    terms = ["?" if is_shared else f"new.column{next(places)}" for is_shared in shared or [False] * width]
    return terms, "VALUES " + ",".join([f"({','.join('?' * (width - sum(shared)))})"] * count)


@cache
def _insert(table: str, columns: tuple[str, ...], shared: tuple[bool, ...], count: int, conflict: str) -> str:
    terms, rows = _terms(len(columns), shared, count)
    source = f"SELECT {', '.join(terms)} FROM ({rows}) new WHERE true" if shared else rows
    return f"INSERT INTO {{{table}}} AS old ({', '.join(columns)}) {source} {conflict}"


@cache
def _update(table: str, columns: tuple[str, ...], shared: tuple[bool, ...], count: int) -> str:
    if count == 1:
        return f"UPDATE {{{table}}} SET {', '.join(f'{name} = ?' for name in columns[1:])} WHERE {columns[0]} = ?"
    terms, rows = _terms(len(columns), shared, count)
    changes = ", ".join(f"{name} = {term}" for name, term in zip(columns[1:], terms[1:], strict=True))
    return f"UPDATE {{{table}}} SET {changes} FROM ({rows}) new WHERE {columns[0]} = new.column1"


def _check_library() -> None:
    with closing(sqlite3.connect(":memory:")) as raw:
        try:
            raw.execute("SELECT * FROM json_each('[]')")
            lack = ""
        except sqlite3.DatabaseError:
            lack = " without them"
    if lack or sqlite3.sqlite_version_info < OLDEST:
        raise UsageError(
            f"odf needs SQLite {'.'.join(map(str, OLDEST))} or newer with its JSON functions, and this Python has"
            f" {sqlite3.sqlite_version}{lack}. Use a Python that brings its own SQLite, as those of uv and conda do,"
            " or set databaseUrl to a PostgreSQL server"
        )


class Sqlite(Database):
    name = "sqlite"
    words: ClassVar = {
        "in": "IN (SELECT value FROM json_each(?))",
        "key": "INTEGER PRIMARY KEY",
        "serial": "INTEGER PRIMARY KEY",
        "counter": "BIGINT NOT NULL",
        "text": "TEXT",
        "bytes": "BLOB",
        "shard": "0",
        "size": "length(CAST(r.variables AS BLOB))",
        "busy": "",
        "clustered": "WITHOUT ROWID",
        "skip_locked": "",
        "on_a_server": "SELECT 1 --",
        "gather": "json_group_array",
        "snapshot": "BEGIN",
        "has_variable": """EXISTS (
            SELECT 1 FROM json_each(r.variables) v WHERE v.key = ? AND ? = CASE
            WHEN v.type = 'object' THEN json_extract(v.value, '$."$odf"[1]')
            WHEN v.type IN ('true', 'false') THEN v.type ELSE CAST(v.value AS TEXT) END)""",
    }

    def __init__(self, path: Path, code: str) -> None:
        super().__init__(code)
        self.path = path
        self._writing = threading.Lock()  # threads queue here, since SQLite's own wait is a sleep
        self._log = WriteAheadLog(path, self._open)
        self._is_checked = False

    def __str__(self) -> str:
        return str(self.path)

    def connect(self) -> Link:
        if not self._is_checked:
            _check_library()
            self._refuse_share()
            self._is_checked = True
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(f"can't make the data folder {self.path.parent}: {error.strerror}; set dataDir") from None
        return SqliteLink(self, self._open())

    def _open(self) -> sqlite3.Connection:
        raw = sqlite3.connect(
            self.path, timeout=1, isolation_level=None, check_same_thread=False, cached_statements=512
        )
        try:
            raw.executescript(f"{DURABLE}; {PRAGMAS}; PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY")
        except BaseException:
            raw.close()
            raise
        return raw

    def _refuse_share(self) -> None:
        if share := share_of(self.path):
            raise UsageError(
                f"the database {self} is on a network share ({share}), where SQLite can lose commits. Set dataDir to a"
                f" folder on a local disk, and move any {self.path.name}* files there while nothing runs. For several"
                " machines, use PostgreSQL"
            )

    def prepare(self, link: Link) -> None:
        super().prepare(link)
        link.all("PRAGMA journal_mode = WAL")

    @contextmanager
    def transaction(self, link: Link) -> Iterator[None]:
        with self._writing:
            link.raw.execute("BEGIN IMMEDIATE")
            try:
                yield
                link.raw.commit()
            finally:
                link.raw.rollback()
            self._log.shorten(link.raw)

    def explain(self, error: Exception) -> Exception | None:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in _BUSY:
            return Contention(f"the database {self} is locked by another program")
        if code in _OUTAGES:
            return Outage(f"the database {self} can't be used: {error}")
        if code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
            return UsageError(f"{self} is not an odf database, or is damaged: {error}")
        return None

    def has_table(self, link: Link, name: str) -> bool:
        return bool(link.value("SELECT 1 FROM sqlite_master WHERE name = ?", name))

    def table_names(self, link: Link) -> list[str]:
        return link.column("SELECT name FROM sqlite_master WHERE type = 'table'")

    def presence(self) -> Presence:
        real = self.path.resolve()
        return LockFiles(real.with_name(f"{real.name}-workers") / self.code)


class LockFiles(Presence):
    """Tells which workers are alive, on SQLite.

    Each worker holds a lock on a file, which the operating system frees the moment the worker dies.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._held: Any = None

    def join(self, worker: int) -> None:
        self._held = self._lock(worker)
        self._held.acquire()

    def leave(self) -> None:
        self._drop(self._held)

    def dead(self, workers: list[int]) -> list[int]:
        return [worker for worker in workers if self._is_free(self._lock(worker))]

    def _lock(self, worker: int) -> Any:
        from filelock import FileLock

        self._folder.mkdir(parents=True, exist_ok=True)
        return FileLock(self._folder / f"{worker}.lock", thread_local=False)

    def _is_free(self, lock: Any) -> bool:
        try:
            lock.acquire(blocking=False)
        except OSError:  # filelock's Timeout is one
            return False
        self._drop(lock)
        return True

    def _drop(self, lock: Any) -> None:
        lock.release()
        with suppress(OSError):
            Path(lock.lock_file).unlink()
