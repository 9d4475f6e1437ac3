"""The cells by which a database tells that it is a copy, or that its copy has taken over."""

import re
import sqlite3
from dataclasses import asdict, dataclass
from typing import Any

import orjson

from odf.store.database import Link

MOVED = "moved"
"""In a SQLite database that `odf copy` has moved: where `to`."""
BACKUP = "backup"
"""In a file that `odf backup` wrote, until it is first opened: when it was `taken`."""
HOME = "home"
"""On a server: the `Home` in which the use case was last opened."""

_REPLACE = "ON CONFLICT (name) DO UPDATE SET value = excluded.value"


@dataclass(frozen=True)
class Home:
    """Where on a server a use case's tables are. A restore changes one of these, and a failover only the timeline."""

    cluster: str | None
    """`None` where the user may not ask for it."""
    database: int
    table: int
    timeline: str

    def holds_the_tables_of(self, earlier: "Home") -> bool:
        is_same_cluster = not (self.cluster and earlier.cluster) or self.cluster == earlier.cluster
        return is_same_cluster and (self.database, self.table) == (earlier.database, earlier.table)


def read(link: Link, name: str) -> dict[str, Any]:
    mark: dict[str, Any] = orjson.loads(link.value("SELECT value FROM {cell} WHERE name = ?", name) or "{}")
    return mark


def write(link: Link, name: str, mark: dict[str, Any] | Home) -> None:
    text = orjson.dumps(asdict(mark) if isinstance(mark, Home) else mark).decode()
    link.insert("cell", ("name", "value"), [(name, text)], _REPLACE)


def erase(link: Link, name: str) -> None:
    link.run("DELETE FROM {cell} WHERE name = ?", name)


def mark_backup(copy: sqlite3.Connection, taken: float) -> None:
    """Mark each use case in the file, since all of them go back in time with it."""
    tables = {name for (name,) in copy.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
    codes = [found[1] for name in tables if (found := re.fullmatch("odf_([a-z0-9_]+)_meta", name))]
    with copy:
        for table in tables & {f"odf_{code}_cell" for code in codes}:
            sql = f"INSERT INTO {table} (name, value) VALUES (?, ?) {_REPLACE}"
            copy.execute(sql, (BACKUP, orjson.dumps({"taken": taken}).decode()))
