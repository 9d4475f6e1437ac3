"""A snapshot of a SQLite database, taken while workers go on writing to it."""

import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from odf.core import UsageError
from odf.store.marks import mark_backup
from odf.store.sqlite import DURABLE, Sqlite


def back_up(database: Sqlite, path: Path, now: float) -> None:
    """`path` appears whole, checked, marked and synced, or not at all. Only its owner can read it."""
    if os.path.lexists(path):
        raise UsageError(f"{path} exists already; give the backup a new name")
    if not database.path.exists():
        raise UsageError(f"there is no database at {database} to back up; check dataDir and databaseUrl")
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".odf-backup-") as folder:
            draft = Path(folder, "draft")
            draft.touch(0o600)
            _write(database, draft, now)
            draft.rename(path)
    except (OSError, sqlite3.Error) as error:
        raise UsageError(f"can't write the backup {path}: {getattr(error, 'strerror', error)}") from None


def _write(database: Sqlite, draft: Path, now: float) -> None:
    with closing(database.connect().raw) as source, closing(sqlite3.connect(draft)) as copy:
        copy.executescript(DURABLE)
        source.backup(copy)  # in one step, which is one read transaction and holds up no writer
        [(verdict,)] = copy.execute("PRAGMA integrity_check(1)")
        if verdict != "ok":
            raise UsageError(f"no backup was made, because {database} is damaged: {verdict}")
        mark_backup(copy, now)
